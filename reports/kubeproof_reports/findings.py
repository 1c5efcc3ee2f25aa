"""Findings as text: for the terminal, as a bug report, and in a run's summary."""

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from pydantic import ValidationError

from kubeproof_reports.markdown import fenced
from kubeproof_reports.results import Finding, SpecResult
from kubeproof_reports.screen import rows
from kubeproof_reports.words import cut, printable, some

REPORT = "report.md"
DATA = "finding.json"
_WIDEST = 300
_HEADINGS = {"finding": "Findings", "advice": "Advice", "accepted": "Accepted"}


def screen_of(finding: Finding, folder: str) -> str:
    others = [each for each in finding.instances if each != finding.id]
    lines = [f"{finding.id}: {finding.title}", *_comparison(finding)]
    lines += rows("Steps", *finding.steps) + rows("Also", some(others, 8))
    lines += rows("Requests", *finding.requests[-3:]) + rows("Log", *finding.log[-2:])
    return printable("\n".join([*(cut(line, _WIDEST) for line in lines), *rows("Report", f"{folder}/{REPORT}")]))


def markdown_of(finding: Finding, requirement: str | None) -> str:
    """Users' text stands only in code blocks."""
    sections = {
        "What happens": [f"{finding.id}: {finding.title}", "", *_comparison(finding)],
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
    suites = {spec.suite for spec in specs if spec.findings or spec.note or spec.children}
    return [spec for spec in specs if spec.suite in suites]


def summary_of(specs: list[SpecResult]) -> Iterator[tuple[str, list[str]]]:
    """Headings, each with its lines."""
    specs = rules_among(specs)
    for kind, heading in _HEADINGS.items():
        yield heading, [_line(each) for spec in specs for each in spec.findings if each.kind == kind]
    yield "Not judged", [f"{spec.id}: {spec.reason}" for spec in specs if spec.outcome == "skipped"]
    passed = [spec.id for spec in specs if spec.outcome == "passed"]
    yield "Passed", [", ".join(passed[start : start + 14]) for start in range(0, len(passed), 14)]
    yield "How far it got", [f"{spec.id}: {spec.note}" for spec in specs if spec.note]


def _comparison(finding: Finding) -> list[str]:
    return rows("Wanted", finding.wanted) + rows("Seen", finding.seen)


def _line(finding: Finding) -> str:
    more = f" and {len(finding.instances) - 1} more" if len(finding.instances) > 1 else ""
    return f"{finding.id}{more}: {finding.title}" + (f" ({finding.accepted})" if finding.accepted else "")
