"""The rights that one build's install grants and the other's does not."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from kubeproof.api import Object, namespace_of
from kubeproof.targets.rights import granted_by
from kubeproof_reports.results import Change, with_group


class Right(NamedTuple):
    account: str
    namespace: str
    """Empty for the whole cluster."""
    group: str
    resource: str
    name: str
    """Empty for any."""
    verb: str

    def covers(self, other: "Right") -> bool:
        is_wide_enough = self.namespace in ("", other.namespace) and self.name in ("", other.name)
        has_resource = self.resource in ("*", other.resource, f"*/{other.resource.partition('/')[2]}")
        has_verb = self.verb in ("*", other.verb) and self.group in ("*", other.group)
        return self.account == other.account and is_wide_enough and has_resource and has_verb


def rights_of(bindings: list[Object], roles: list[Object]) -> set[Right]:
    """Those of ServiceAccounts."""
    return {right for binding in bindings for right in _granted(binding, roles)}


def changes_of(base: set[Right], new: set[Right]) -> Iterator[Change]:
    removed, added = _beyond(base, new), _beyond(new, base)
    for account in sorted({each.account for each in removed | added}):
        yield Change(
            subject=f"ServiceAccount/{account}", removed=_lines(removed, account), added=_lines(added, account)
        )


def _granted(binding: Object, roles: list[Object]) -> Iterator[Right]:
    accounts = [each["name"] for each in binding.get("subjects") or [] if each["kind"] == "ServiceAccount"]
    for rule in granted_by(binding, roles):
        resources = rule.get("resources") or rule.get("nonResourceURLs") or []
        parts = rule.get("apiGroups") or [""], resources, rule.get("resourceNames") or [""], rule["verbs"]
        yield from (Right(*each) for each in product(accounts, [namespace_of(binding) or ""], *parts))


def _beyond(ours: set[Right], theirs: set[Right]) -> set[Right]:
    return {right for right in ours - theirs if not any(each.covers(right) for each in theirs)}


def _lines(rights: set[Right], account: str) -> list[str]:
    verbs = defaultdict[str, list[str]](list)
    for each in sorted(right for right in rights if right.account == account):
        named, place = f" named {each.name}" * bool(each.name), f" in {each.namespace}" * bool(each.namespace)
        verbs[f"{with_group(each.resource, each.group)}{named}{place}"].append(each.verb)
    return [f"{', '.join(each)} {what}" for what, each in verbs.items()]
