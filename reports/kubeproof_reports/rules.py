"""The reference entry of each rule of `kubeproof check`."""

from functools import cache
from importlib.resources import files

import yaml

from kubeproof_reports.results import SpecResult

SUITE = "operator"
PAGE = "docs/reference/rules.md"
FIX = "The usual fix"
_HEADINGS = {"done": "What is done", "waits": "How long it waits", "allowed": "What is let through", "fix": FIX}


@cache
def entries() -> dict[str, dict[str, str]]:
    """By a rule's id, and then by heading."""
    written = yaml.load((files(__package__) / "rules.yaml").read_bytes(), yaml.CSafeLoader)
    return {
        rule: {heading: entry.get(key, "Nothing.") for key, heading in _HEADINGS.items()}
        for rule, entry in written.items()
    }


def entry_of(spec: SpecResult) -> dict[str, str]:
    """Empty for a spec of any other suite."""
    return entries().get(spec.id, {}) if spec.suite == SUITE else {}


def address_of(rule: str) -> str:
    return f"{PAGE}#{rule.lower()}"
