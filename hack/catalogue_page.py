"""Print docs/reference/catalogue.md, from the committed catalogues."""

import re

from kubeproof_reports.certificate.catalogue import BUILT_IN, Catalogue

print("""# Catalogue

<!-- Written by `python hack/catalogue_page.py > docs/reference/catalogue.md`. -->

Every conformance spec. A target that claims a suite claims its core specs, and [names](targets.md#claims) the extended
features that it supports. [Certification](../guides/certification.md#the-catalogue) says how this list changes.""")

for catalogue in map(Catalogue.load, sorted(BUILT_IN.glob("*.yaml"))):
    core = sum(spec.level == "core" for spec in catalogue.certified.values())
    print(f"\n## {catalogue.suite}\n")
    if catalogue.suite == "operator":
        print("These are [the rules of `kubeproof check`](rules.md). No certificate covers them.", end=" ")
    else:
        print(f"A certificate covers {core} core and {len(catalogue.certified) - core} extended specs.", end=" ")
    print(f"The digest, since {catalogue.release}, is\n`{catalogue.digest}`.\n")
    if catalogue.suite == "operator":
        continue
    print("| Spec | Level | Feature | Requirement | Since |\n|---|---|---|---|---|")
    for spec in catalogue.specs:
        # Outside code, these would be read as markup.
        text = re.sub(r"(`[^`]*`)|[<*]", lambda found: found[1] or f"\\{found[0]}", spec.requirement)
        if spec.configurations:
            text += f" *Configuration: {' or '.join(f'`{name}`' for name in spec.configurations)}.*"
        if spec.real_containers:
            text += " *It needs real containers, so it is no part of a certificate.*"
        cells = [f"`{spec.id}`", spec.level, f"`{spec.feature}`", text.replace("|", "\\|"), spec.since]
        print(f"| {' | '.join(cells)} |")
