"""A failure as text. It must be redacted first: cutting a secret short would hide it from the redactor."""

from typing import NamedTuple

from kubeproof_reports.results import Failure, SpecResult

_MESSAGE_LINES = 24
_CAUSES = 3
_WIDEST = 400
LABEL_WIDTH = 14


class Line(NamedTuple):
    text: str
    differs: bool = False


def message_of(failure: Failure) -> list[Line]:
    if failure.traceback:
        return [Line(text, text.startswith("E ")) for text in failure.traceback.splitlines()]
    details = [Line(f"  {text}", one.as_wanted is False) for one in failure.details for text in one.text.splitlines()]
    return [*map(Line, failure.headline.splitlines()), *details, *map(Line, failure.ending.splitlines())]


def summary_of(failure: Failure) -> str:
    """In one line."""
    text = failure.headline if failure.traceback else " ".join(line.text.strip() for line in message_of(failure)[:2])
    return (f"{failure.step}: {text}" if failure.step else text)[:_WIDEST]


def has_own_failure(spec: SpecResult) -> bool:
    """As against one that has failed only by its findings."""
    return spec.outcome == "error" or (spec.outcome == "failed" and bool(spec.failure or not spec.findings))


def gist_of(spec: SpecResult) -> str:
    """What went wrong, in one line."""
    if spec.failure:
        return summary_of(spec.failure)
    lines = (spec.message or spec.reason or "").removeprefix(f"{spec.id}: {spec.requirement}\n").split("\n")
    said = [line.strip() for line in lines if line.strip() and not line.startswith(("Fault:", "Step:", "At:"))]
    return " ".join(said[:2])[:_WIDEST]


def place_of(failure: Failure) -> list[str]:
    return rows("Fault", *failure.faults) + rows("Step", failure.step) + rows("At", failure.location)


def screen_of(
    failure: Failure, title: str | None, causes: list[str], replay: str, dump: str | None = None, whole: bool = False
) -> str:
    """pytest's short summary shows the first line, so without a title that line says what went wrong."""
    lines, place = [line.text for line in message_of(failure)], place_of(failure)
    if dump and len(lines) > _MESSAGE_LINES:
        half = _MESSAGE_LINES // 2
        lines = [*lines[:half], f"  ... {len(lines) - 2 * half} more lines in summary.txt", *lines[-half:]]
    title = title or (failure.traceback and failure.headline)
    body = [title, *place, "", *lines, ""] if title else [*lines, "", *place]
    body += rows("Likely cause", *causes[: None if whole else _CAUSES])
    body += rows("Not dumped", *failure.not_dumped[: None if whole else 1])
    shown = [line if whole or len(line) <= _WIDEST else line[:_WIDEST] + " ..." for line in body]
    return "\n".join(shown + rows("Dump", dump) + rows("Replay", replay))


def rows(label: str, *values: str | None) -> list[str]:
    lines = [line for value in values if value for line in value.splitlines()]
    return [("" if number else f"{label}:").ljust(LABEL_WIDTH) + line for number, line in enumerate(lines)]
