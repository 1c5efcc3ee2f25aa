"""What a reader would wrongly take a consistent certificate to say."""

from collections.abc import Iterator, Sequence

from kubeproof_reports.certificate.catalogue import Catalogue, built_in
from kubeproof_reports.certificate.readme import dialect_note
from kubeproof_reports.certificate.rejected import some
from kubeproof_reports.certificate.report import Report, SuiteReport
from kubeproof_reports.certificate.verdict import records_exercise
from kubeproof_reports.results import Results


def caveats_of(report: Report, results: Results, used: Sequence[Catalogue], known: Sequence[Catalogue]) -> list[str]:
    """`used` has each suite's catalogue. In `known`, the first of a suite is its current one."""
    caveats: list[str] = []
    for suite, catalogue in zip(report.suites, used, strict=True):
        caveats += _of_catalogue(catalogue, next(each for each in known if each.suite == suite.name))
        if suite.exercised:
            caveats.append(dialect_note(suite))
        if not records_exercise(results):
            caveats += _of_unrecorded(report, suite, results)
    return caveats


def _of_catalogue(used: Catalogue, current: Catalogue) -> Iterator[str]:
    if current in built_in() and used not in built_in():
        yield f"The catalogue of {used.suite} is not one of kubeproof's, although the suite has the name of one"
    if lacking := current.beyond(used):
        yield (
            f"The catalogue of {used.suite} has been superseded. The certificate says nothing of "
            f"{len(lacking)} of the current one's {len(current.certified)} specs: {some(lacking)}"
        )


def _of_unrecorded(report: Report, suite: SuiteReport, results: Results) -> Iterator[str]:
    """Such a certificate counted every pass. Its dialect, and a process's requests, still tell of some."""
    passes = [spec for spec in results.specs if spec.suite == suite.name and spec.outcome == "passed"]
    operator, those = report.implementation.project, f"The {len(passes)} passes of {suite.name}"
    if not passes:
        return
    if suite.name == "scheduling":  # As that suite and its dialect were in 0.1.0.
        dialect = suite.dialect or {}
        profile, plugin = dialect.get("profile"), str(dialect.get("nodeNumber") or "kubeproof.scheduling")
        has_settings = isinstance(profile, dict) and (profile.get("plugins") or profile.get("pluginConfig"))
        if not (dialect.get("binary") or has_settings) and plugin.startswith("kubeproof.scheduling"):
            yield f"{those} ran the stock scheduler and never exercised {operator}. Do not count them"
        elif dialect.get("binary") != report.implementation.digest:
            yield dialect_note(suite)
    elif report.implementation.run_as != "process":
        yield f"{those} were counted without a check that they exercised {operator}"
    elif not any(each.is_work for spec in passes for each in spec.requests):
        yield f"{those} were counted, although {operator} wrote nothing in any. Only its webhooks can have taken part"
