"""What differs from another build, for the terminal, a pull request and the report's page."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kubeproof_reports import words
from kubeproof_reports.markdown import code, fenced
from kubeproof_reports.results import Against, Change, SpecResult

_MOST_ENTRIES, _MOST_LINES, _WIDEST = 30, 16, 300
_LONGEST_SUMMARY = 60_000  # GitHub takes 65,536 characters in a comment.
_OF_UPGRADES = "OP-31"


class Entry(NamedTuple):
    title: str
    lines: Sequence[str] = ()
    """Each starts with - or +."""


def sections_of(against: Against, specs: list[SpecResult]) -> Iterator[tuple[str, list[Entry]]]:
    """Those that have entries."""
    found = {each.id: each for spec in specs for each in spec.findings}
    new = [found[each] for each in against.new if each in found]
    told = {
        kind: [
            Entry(f"{x.id}: {x.title}", _lines(x.wanted.splitlines(), x.seen.splitlines()))
            for x in new
            if x.kind == kind
        ]
        for kind in ("finding", "advice")
    }
    sections = {
        "What no longer works": [Entry(against.broken)] if against.broken else [],
        "New findings": told["finding"],
        "New advice": told["advice"],
        "Findings that are gone": [*map(Entry, against.gone)],
        "What changed in the children": [*map(_entry, against.children)],
        "What an upgrade does": [*map(_entry, against.upgrade)],
        "What changed in the CRDs": [*map(_entry, against.definitions)],
        "Rights": [*map(_entry, against.rights)],
        "Findings and advice that both builds have": [
            Entry(f"{x}: {found[x].title}") for x in against.shared if x in found
        ],
    }
    return ((heading, entries) for heading, entries in sections.items() if entries)


def extent_of(against: Against, specs: list[SpecResult]) -> list[str]:
    """How much was compared, as a lack of differences says no more than that."""
    lines = ["No difference was seen."] * against.is_empty
    lines.append(f"The children of {against.compared} specs were compared.")
    if against.doubtful:
        lines.append(f"Those of {against.doubtful} more differed once, and there was no time to look again.")
    if not any(spec.id == _OF_UPGRADES and spec.cases and spec.cases.judged for spec in specs) and not against.upgrade:
        lines.append("The upgrade was not judged.")
    return lines


def text_of(against: Against, specs: list[SpecResult]) -> Iterator[tuple[str, list[str]]]:
    for heading, entries in sections_of(against, specs):
        shown = [line for each in entries[:_MOST_ENTRIES] for line in (each.title, *(f"  {x}" for x in each.lines))]
        yield heading, shown + _more(entries, _MOST_ENTRIES)
    yield f"Against {against.base}", extent_of(against, specs)


def markdown_of(against: Against, specs: list[SpecResult], verdict: str) -> str:
    parts = [
        f"## kubeproof: {words.spaced(verdict)}",
        f"Against {code(against.base)}. {' '.join(extent_of(against, specs))}",
    ]
    for heading, entries in sections_of(against, specs):
        parts.append(f"### {heading} ({len(entries)})")
        for each in entries[:_MOST_ENTRIES]:
            if sum(map(len, parts)) > _LONGEST_SUMMARY:
                return "\n\n".join([*parts, "The rest is in `report.html`."]) + "\n"
            parts += (
                [code(each.title), fenced("\n".join(each.lines), "diff")] if each.lines else [f"- {code(each.title)}"]
            )
        parts += _more(entries, _MOST_ENTRIES)
    return "\n\n".join(parts) + "\n"


def _entry(change: Change) -> Entry:
    return Entry(
        f"{change.spec}: {change.subject}" if change.spec else change.subject, _lines(change.removed, change.added)
    )


def _lines(removed: list[str], added: list[str]) -> list[str]:
    sides = (
        (sign, [*lines[:_MOST_LINES], *_more(lines, _MOST_LINES)]) for sign, lines in (("-", removed), ("+", added))
    )
    return [f"{sign} {words.cut(line, _WIDEST)}" for sign, lines in sides for line in lines]


def _more(items: Sequence[object], shown: int) -> list[str]:
    return [f"and {len(items) - shown} more"] if len(items) > shown else []
