"""A comparison in GitHub's Markdown, for a job's summary."""

import re
from collections.abc import Iterator

from kubeproof_reports import words
from kubeproof_reports.comparing import HEADINGS, Comparison, Finding

# GitHub drops a summary of more than 1 MiB.
_LISTED = 25
_EXPLAINED = 5
_LONGEST_PHRASE = 300
_LONGEST_MESSAGE = 4000


def summary_of(comparison: Comparison) -> str:
    lines = ["## kubeproof", "", "| Setup | Verdict | Specs | Faults | Took | Earlier runs |", "|---" * 6 + "|"]
    for series in comparison.series:
        run = series.latest
        verdict = "passed" if run.verdict == "passed" else f"**{words.label_of(run.verdict)}**"
        faults = words.faults_of(run)
        specs = words.counted(spec.outcome for spec in run.specs) or "none ran"
        cells = [code(series.title).replace("|", "\\|"), verdict, specs, faults, words.duration(run.seconds)]
        lines.append(f"| {' | '.join(cells)} | {len(series.runs) - 1} |")
    for series in comparison.series:
        if series.latest.reason:
            lines += ["", f"{code(series.title)}: {code(series.latest.reason)}"]
    for kind, findings in comparison.findings.items():
        lines += ["", f"### {HEADINGS[kind]} ({len(findings)})", ""]
        for number, finding in enumerate(findings[:_LISTED]):
            explained = kind in ("new", "failing", "error") and number < _EXPLAINED
            lines += _entry(finding, placed=len(comparison.series) > 1, explained=explained)
        if len(findings) > _LISTED:
            lines.append(f"- and {len(findings) - _LISTED} more")
    return "\n".join(lines)


def _entry(finding: Finding, *, placed: bool, explained: bool) -> Iterator[str]:
    place = f" with {code(finding.series.title)}" if placed else ""
    yield f"- {code(finding.spec.title)}{place}: {code(finding.note)}"
    if explained and finding.spec.message:
        yield from (f"  {line}" for line in fenced(words.cut(finding.spec.message, _LONGEST_MESSAGE)).splitlines())


def fenced(text: str, language: str = "text") -> str:
    fence = "```" + _ticks(text := words.printable(text).rstrip("\n"))
    return f"{fence}{language}\n{text}\n{fence}"


def code(text: str) -> str:
    """Only in code does GitHub leave addresses, @names and #numbers alone."""
    text = " ".join(words.printable(words.cut(text, _LONGEST_PHRASE)).split())
    ticks = "`" + _ticks(text)
    return f"{ticks} {text} {ticks}"


def _ticks(text: str) -> str:
    return max(re.findall("`+", text), default="")
