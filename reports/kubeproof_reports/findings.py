"""Findings as text: for the terminal, as a bug report, and in a run's summary."""

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from pydantic import ValidationError

from kubeproof_reports import against, rules
from kubeproof_reports.markdown import fenced
from kubeproof_reports.results import Check, Finding, SpecResult
from kubeproof_reports.screen import rows
from kubeproof_reports.words import cut, extent_of, printable, reach_of, some

REPORT = "report.md"
DATA = "finding.json"
_WIDEST = 300
_HEADINGS = {
    "finding": "Findings",
    "advice": "Advice",
    "unconfirmed": "Seen once, or not confirmed",
    "accepted": "Accepted",
}


def headline_of(finding: Finding, more: str = "") -> str:
    return headline(finding.id, finding.title, more)


def headline(id: str, title: str, more: str = "") -> str:
    """The id of a second bug in one child ends with its title."""
    short, has_title, ending = id.partition(": ")
    return f"{short if has_title and title.startswith(ending) else id}{more}: {title}"


def screen_of(finding: Finding, folder: str) -> str:
    others = [each for each in finding.instances if each != finding.id]
    lines = [headline_of(finding), *_comparison(finding)]
    lines += rows("Steps", *finding.steps) + rows("Also", some(others, 8))
    lines += rows("Requests", *finding.requests[-3:]) + rows("Log", *finding.log[-2:])
    return printable("\n".join([*(cut(line, _WIDEST) for line in lines), *rows("Report", f"{folder}/{REPORT}")]))


def markdown_of(finding: Finding, requirement: str | None, rule: str | None = None) -> str:
    """Users' text stands only in code blocks. `rule` is the id of one of `check`'s."""
    sections = {
        "What happens": [headline_of(finding), "", *_comparison(finding)],
        "Operator": [finding.operator] if finding.operator else [],
        "Steps": finding.steps,
        "Everything that fails in this way": finding.instances if len(finding.instances) > 1 else [],
        "The operator's requests from that moment": finding.requests,
        "Its log from that moment": finding.log,
        "Replay": [finding.replay],
    }
    parts = [f"# {requirement or 'A finding'}", finding.why]
    for heading, lines in sections.items():
        if lines:
            parts += [f"## {heading}", fenced("\n".join(lines))]
    if rule in rules.entries():
        entry = f"kubeproof's `{rules.address_of(rule)}` says what the rule does and what it lets through."
        parts += [f"## {rules.FIX}", rules.entries()[rule][rules.FIX], entry]
    return "\n\n".join(filter(None, parts)) + "\n"


def attachments_of(findings: Iterable[Finding], out: Path) -> list[str]:
    files = (file for each in findings for file in sorted((out / each.folder).iterdir()))
    return [str(file.relative_to(out)) for file in files if file.name != DATA]


def stored_in(folder: Path) -> list[Finding]:
    """Those of a spec that did not end. The last may have been cut short."""
    found = []
    for file in sorted(folder.glob(f"*/{DATA}")):
        with contextlib.suppress(ValidationError):
            found.append(Finding.model_validate_json(file.read_bytes()))
    return found


def rules_among(specs: list[SpecResult]) -> list[SpecResult]:
    """The specs of the suites that report findings."""
    suites = {spec.suite for spec in specs if spec.findings or spec.note or spec.children or spec.cases}
    return [spec for spec in specs if spec.suite in suites]


def summary_of(specs: list[SpecResult], check: Check | None) -> Iterator[tuple[str, list[str]]]:
    """Headings, each with its lines."""
    specs, check = rules_among(specs), check or Check()
    shared = check.against.shared if check.against else []
    yield (
        "Not up",
        [f"{x.sample}: {x.why}" + (f" (accepted: {x.accepted})" if x.accepted else "") for x in check.not_up],
    )
    yield "Supplied for the sample", check.supplied
    for kind, heading in _HEADINGS.items():
        own = (each for spec in specs for each in spec.findings if each.kind == kind)
        yield heading, [_line(each) for each in own if each.id not in shared]
    unjudged = (spec for spec in specs if spec.outcome == "skipped" and not spec.findings)
    yield "Not judged", [f"{spec.id}: {spec.reason}" for spec in unjudged]
    judged = [(spec, spec.cases) for spec in specs if spec.cases and spec.cases.judged]
    yield "Barely tried", [_extent(spec) for spec, cases in judged if cases.is_barely_tried]
    partly = (spec for spec, cases in judged if cases.judged < cases.total and not cases.is_barely_tried)
    yield "Partly judged", [*map(_extent, partly)]
    passed = [spec.id for spec in specs if spec.outcome == "passed" and not (spec.cases and spec.cases.not_judged)]
    yield "Passed", [", ".join(passed[start : start + 14]) for start in range(0, len(passed), 14)]
    yield "How far it got", [*(f"{spec.id}: {spec.note}" for spec in specs if spec.note), *reach_of(check)]
    yield "Notes", check.notes
    yield from against.text_of(check.against, specs) if check.against else ()


def why_inconclusive(specs: list[SpecResult], check: Check | None, *, is_whole: bool = True) -> str | None:
    """Of a run with no finding. A minimum holds only for the whole run, and not for a shard."""
    check = check or Check()
    reasons = [
        f"{each.sample} is not up: {each.why}. To pass all the same, accept `not-up {each.sample}`"
        for each in check.not_up
        if not each.accepted
    ]
    grave = (each for spec in specs for each in spec.findings if each.keeps_from_passing)
    reasons += [f"{headline_of(each)}, but {each.doubt}" for each in grave]
    counts = {spec.id: spec.cases.judged for spec in specs if spec.cases}
    counts |= {"rules": sum(map(bool, counts.values())), "cases": sum(counts.values())}
    for what, least in check.minimum.items() if is_whole else ():
        if counts.get(what, least) < least:
            things = what if what in ("rules", "cases") else f"cases of {what}"
            reasons.append(f"only {counts[what]} {things} were judged, and the minimum is {least}")
    return "\n".join(reasons) or None


def comparison_of(wanted: str, seen: str) -> list[str]:
    return rows("Wanted", wanted) + rows("Seen", seen)


def _comparison(finding: Finding) -> list[str]:
    return comparison_of(finding.wanted, finding.seen) + rows("Doubt", finding.doubt)


def _extent(spec: SpecResult) -> str:
    reasons = [*spec.cases.not_judged.items()][:3] if spec.cases else []
    return f"{spec.id}: {extent_of(spec)} ({'; '.join(f'{count}: {cut(why, _WIDEST)}' for why, count in reasons)})"


def _line(finding: Finding) -> str:
    remark = finding.accepted or finding.doubt
    more = f" and {len(finding.instances) - 1} more" if len(finding.instances) > 1 else ""
    return headline_of(finding, more) + (f" ({remark})" if remark else "")
