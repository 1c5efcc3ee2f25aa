"""`kubeproof list`."""

import json
from argparse import Namespace

from kubeproof.cli.catalogue import introductions
from kubeproof.cli.collection import collect
from kubeproof.settings import Settings
from kubeproof.suites import registered_suites


def main(arguments: Namespace) -> int:
    suites = arguments.suites or [*registered_suites()]
    specs = [spec for spec in collect(suites, Settings.parsed(arguments).flags(prefix="kube-")) if spec.requirement]
    if arguments.json:
        since = {suite: introductions(suite) for suite in suites}
        entries = [spec.catalogue_entry() | {"since": since[spec.suite].get(spec.id)} for spec in specs]
        print(json.dumps(entries, indent=2))
    else:
        for spec in specs:
            print(f"{spec.id}  {spec.level:8}  {spec.feature:18}  {spec.requirement}")
    return 0
