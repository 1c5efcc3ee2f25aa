"""Joining what several shards have found of one rule, each with a share of its cases."""

from collections import Counter

from kubeproof_reports.results import WORST_FIRST, Cases, Check, Finding, Reach, SpecResult


def joined_rule(parts: list[SpecResult]) -> SpecResult:
    """A spec that only one shard has is left as it is."""
    if len(parts) == 1:
        return parts[0]
    findings = _joined_findings([each for part in parts for each in part.findings])
    worst = min(parts, key=lambda part: WORST_FIRST.index(part.outcome))
    if worst.outcome in ("passed", "known_failure") and any(each.kind == "unconfirmed" for each in findings):
        worst = next(part for part in parts if any(each.kind == "unconfirmed" for each in part.findings))
    counted = [part.cases for part in parts if part.cases]
    sums = {name: sum(getattr(each, name) for each in counted) for name in ("total", "tried", "judged")}
    reasons = sum((Counter(each.not_judged) for each in counted), Counter[str]())
    of_all = {
        "findings": findings,
        "cases": Cases(of=counted[0].of, not_judged=dict(reasons.most_common()), **sums) if counted else None,
        "seconds": sum(part.seconds for part in parts),
        "steps": [each for part in parts for each in part.steps],
        "attachments": [each for part in parts for each in part.attachments],
    }
    return worst.model_copy(update=of_all)


def joined_check(parts: list[Check]) -> Check | None:
    if not parts:
        return None
    not_up = {each.sample: each for part in parts for each in part.not_up}
    supplied = dict.fromkeys(each for part in parts for each in part.supplied)
    notes = dict.fromkeys(each for part in parts for each in part.notes)
    reach = _joined_reach([part.reach for part in parts if part.reach])
    return Check(not_up=[*not_up.values()], supplied=[*supplied], notes=[*notes], minimum=parts[0].minimum, reach=reach)


def _joined_reach(parts: list[Reach]) -> Reach | None:
    """Each shard counts all the fields, and has tried some."""
    if not parts:
        return None
    fields = set.intersection(*({*part.untried_fields} for part in parts))
    switches = set.intersection(*({*part.untried_switches} for part in parts))
    tried = sorted({name for part in parts for name in part.children})
    children = {name: sorted({each for part in parts for each in part.children.get(name, ())}) for name in tried}
    of_all = {"untried_fields": sorted(fields), "untried_switches": sorted(switches), "children": children}
    return parts[0].model_copy(update=of_all)


def _joined_findings(findings: list[Finding]) -> list[Finding]:
    """Those with one title are one bug."""
    joined: dict[object, Finding] = {}
    for each in findings:
        key = each.title, each.kind, each.accepted, each.id.rpartition(" of ")[2] if " of " in each.id else ""
        first = joined.setdefault(key, each)
        joined[key] = first.model_copy(update={"instances": [*dict.fromkeys([*first.instances, *each.instances])]})
    return [*joined.values()]
