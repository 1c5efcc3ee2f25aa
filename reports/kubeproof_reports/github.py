"""What a run tells GitHub Actions: a job summary, and an annotation for each failure."""

from collections.abc import Iterator

from kubeproof_reports import against, findings, words
from kubeproof_reports.comparing import compare
from kubeproof_reports.markdown import fenced, summary_of
from kubeproof_reports.results import Results, SpecResult
from kubeproof_reports.screen import gist_of, has_own_failure

_OF_A_LEVEL = 10  # GitHub shows no more for one step.
_LONGEST_MESSAGE = 3000
_LONGEST_SECTION = 20_000


def job_summary(results: Results) -> str:
    if summary := against_summary(results):
        return summary
    parts = [summary_of(compare([results], [])), *([fenced(words.headline(results))] if results.check else [])]
    for heading, lines in findings.summary_of(results.specs, results.check):
        if lines:
            parts += [f"### {heading}", fenced(words.cut("\n".join(lines), _LONGEST_SECTION))]
    if results.coverage:
        parts += ["### Coverage", fenced("\n".join(words.coverage_of(results.coverage)))]
    return "\n\n".join(parts) + "\n"


def against_summary(results: Results) -> str | None:
    """Of a run against another build."""
    if not (results.check and results.check.against):
        return None
    rest = "\n".join(filter(None, (words.headline(results), results.reason)))
    differences = against.markdown_of(results.check.against, results.specs, results.verdict)
    return f"{differences}\n{fenced(words.cut(rest, _LONGEST_MESSAGE))}\n"


def annotations(results: Results) -> list[str]:
    errors = [_command("error", words.headline(results), results.reason)] if results.reason else []
    errors = errors * bool(results.exit_status) + [each for spec in results.specs for each in _errors(spec)]
    advice = (each for spec in results.specs for each in spec.findings if each.kind in ("advice", "unconfirmed"))
    warnings = [_command("warning", each.id, f"{each.title}\n{each.seen}") for each in advice]
    return errors[:_OF_A_LEVEL] + warnings[:_OF_A_LEVEL]


def _errors(spec: SpecResult) -> Iterator[str]:
    for each in spec.findings:
        if each.kind == "finding":
            yield _command("error", each.id, findings.screen_of(each, each.folder))
    if has_own_failure(spec):
        file, _, line = ((spec.failure and spec.failure.location) or "").rpartition(":")
        place = {"file": file, "line": line} if file and not file.startswith("/") else {}
        yield _command("error", spec.title, spec.message or gist_of(spec), **place)


def _command(level: str, title: str, message: str, **place: str) -> str:
    fields = (place | {"title": title}).items()
    properties = (f"{name}={_escaped(value).replace(':', '%3A').replace(',', '%2C')}" for name, value in fields)
    return f"::{level} {','.join(properties)}::{_escaped(words.cut(message, _LONGEST_MESSAGE))}"


def _escaped(text: str) -> str:
    return words.printable(text).replace("%", "%25").replace("\n", "%0A")
