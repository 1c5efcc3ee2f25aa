"""Print docs/reference/rules.md, from the rules and their entries in kubeproof_reports/rules.yaml."""

import textwrap

from kubeproof.check.rule import Need
from kubeproof.check.rules import RULES
from kubeproof_reports.rules import entries

_TOPICS = {
    "settling": "The reconcile is idempotent, and comes to rest.",
    "drift": "Others delete and edit children, and label the sample.",
    "deletion": "Finalizers, owner references and garbage collection.",
    "isolation": "A resource is not alone in its cluster.",
    "edits": "However a resource came to its spec, it ends as a fresh one with that spec does.",
    "inputs": "Odd values, errors, and the Secrets and ConfigMaps that a resource refers to.",
    "permissions": "The operator's RBAC.",
    "conventions": "What users and their tools expect of a status and its conditions.",
    "resilience": "Crashes, stale caches, leader election and upgrades.",
    "operands": "Scaling, failover and drains, with [a database that really runs](../guides/databases.md).",
}
_NEEDS = {
    Need.REQUESTS: "an operator that runs as a process or as local pods",
    Need.RESTARTS: "an operator that kubeproof can restart",
    Need.ACCOUNT: "a ServiceAccount of the operator's own",
    Need.REPLICAS: "an operator that runs as local pods",
    Need.NODES: "several nodes, in a cluster that ends with the run",
    Need.PREVIOUS: "`--upgrade-from` or `--against`",
}


def _item(heading: str, text: str) -> str:
    return textwrap.fill(f"- **{heading}:** {text}", 120, subsequent_indent="  ", break_on_hyphens=False)


print("""# The rules of `check`

<!-- Written by `python hack/rules_page.py > docs/reference/rules.md`. -->

```sh
kubeproof check --binary bin/manager --focus OP-04    # try one rule
```

A broken MUST is a finding, and a broken SHOULD is advice. The `patience` is 5 s unless the operator is seen to be
slower, and a resync gets 65 s. You can change both in [the dialect](../guides/check.md#accepting-a-finding).
[How the rules decide](../explanation/search.md#how-the-rules-decide) explains children, states and those waits.

| Rules | About |
|---|---|""")
for feature, topic in _TOPICS.items():
    print(f"| [{feature.title()}](#{feature}) | {topic} |")
for feature in _TOPICS:
    print(f"\n## {feature.title()}")
    for id, rule in sorted(RULES.items()):
        if rule.feature == feature:
            print(f"\n### {id}\n\n{textwrap.fill(f'**{rule.requirement}** {rule.why}', 120)}\n")
            for heading, text in entries()[id].items():
                print(_item(heading, text))
            if rule.needs:
                print(_item("What it needs", f"It takes {', and '.join(_NEEDS[each] for each in rule.needs)}."))
