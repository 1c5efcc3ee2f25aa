"""From a run's results to a report. Certifying and verifying both go through here."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass
from typing import Any

from kubeproof_reports.certificate.catalogue import Catalogue
from kubeproof_reports.certificate.documents import validated
from kubeproof_reports.certificate.rejected import Rejected, some
from kubeproof_reports.certificate.report import Core, Extended, Report, Result, Statistics, SuiteReport, Timeouts
from kubeproof_reports.results import Results, SpecResult

_WORST_FIRST: tuple[Result, ...] = ("failure", "partial", "success")


@dataclass(frozen=True)
class StatedSuite:
    catalogue: Catalogue
    version: str
    dialect: dict[str, Any] | None = None


@dataclass(frozen=True)
class Statement:
    """What a report holds beyond what the results show."""

    suites: Sequence[StatedSuite]
    organization: str | None = None
    url: str | None = None
    contact: str | None = None
    timeouts: Timeouts | None = None


def report_on(results: Results, statement: Statement) -> Report:
    """Raises Rejected unless the run judged exactly the specs of the catalogues, against one known build."""
    require_finished(results)
    if results.shard or results.merged or results.options or any(spec.runs or spec.trials for spec in results.specs):
        raise Rejected("the results are of shards, repeats or faults, and a certificate is one plain run")
    names = [suite.catalogue.suite for suite in statement.suites]
    if len(set(names)) < len(names):
        raise Rejected("a suite is reported twice")
    if foreign := [spec.id for spec in results.specs if spec.suite not in names]:
        raise Rejected(f"the results hold specs of no reported suite: {some(foreign)}")
    # A certificate counts only the passes that exercised what it certifies.
    passes = [spec for spec in results.specs if spec.outcome == "passed"] if records_exercise(results) else []
    idle = {spec.id for spec in passes if spec.exercised not in ("operator", "dialect")}
    suites = [
        _suite_report(suite, [spec for spec in results.specs if spec.suite == suite.catalogue.suite], idle)
        for suite in statement.suites
    ]
    _require_own_verdict(results)
    environment = results.environment
    if environment is None or environment.operator is None or environment.operator.digest is None:
        raise Rejected("the results name no one build of the operator: it changed during the run, or ran no real image")
    operator = environment.operator
    report = {
        "date": results.started.replace(microsecond=0),
        "run": results.run,
        "kubeproof": results.kubeproof,
        "result": _worst(suite.result for suite in suites),
        "implementation": {
            "organization": statement.organization,
            "project": operator.name,
            "version": operator.version,
            "url": statement.url,
            "contact": statement.contact,
            "runAs": operator.run_as,
            "digest": operator.digest,
        },
        "cluster": {
            "kind": environment.cluster,
            "kubernetesVersion": environment.kubernetes,
            "nodes": "mixed" if environment.real_containers else "simulated",
        },
        "timeouts": statement.timeouts,
        "suites": suites,
    }
    return validated(Report, "the results make no report", report)


def records_exercise(results: Results) -> bool:
    """False for the results of 0.1.0, whose certificates counted every pass."""
    return any(spec.exercised for spec in results.specs)


def require_finished(results: Results) -> None:
    if results.verdict == "interrupted":
        raise Rejected("the run was interrupted")
    if results.verdict not in ("passed", "failed") or results.reason:
        raise Rejected(f"the run did not judge every spec: {results.reason or results.verdict}")
    if unjudged := [spec.id for spec in results.specs if spec.outcome == "error"]:
        raise Rejected(f"the run could not judge {some(unjudged)}")


def _require_own_verdict(results: Results) -> None:
    if results.selected != len(results.specs):
        raise Rejected(f"the run selected {results.selected} specs, and has results for {len(results.specs)}")
    counts = results.counts()
    shown = "failed" if counts["failed"] else "passed" if counts["passed"] else "nothing_passed"
    if results.verdict != shown:
        raise Rejected(f"the run's verdict is {results.verdict}, and its specs show {shown}")


def _suite_report(suite: StatedSuite, specs: list[SpecResult], idle: Set[str]) -> SuiteReport:
    _require_catalogued(suite.catalogue, specs)
    core = [spec for spec in specs if spec.level == "core"]
    if evaded := [spec.id for spec in core if spec.outcome == "unsupported"]:
        raise Rejected(f"a core spec cannot be unsupported: {some(evaded)}")
    levels = _level_report(core, idle), _extended([spec for spec in specs if spec.level == "extended"], idle)
    result, passes = _worst(level.result for level in levels if level), {s.id for s in specs if s.outcome == "passed"}
    if passes and passes <= idle and result != "failure":
        raise Rejected(
            f"no spec of {suite.catalogue.suite} was seen to exercise the operator, so their passes say nothing of it: "
            "the specs do not reach it, or something else does its work"
        )
    return SuiteReport(
        name=suite.catalogue.suite,
        version=suite.version,
        catalogue=suite.catalogue.digest,
        dialect=suite.dialect,
        exercised="dialect" if any(spec.exercised == "dialect" for spec in specs) else None,
        result=result,
        core=levels[0],
        extended=levels[1],
    )


def _require_catalogued(catalogue: Catalogue, specs: list[SpecResult]) -> None:
    entries, runs = catalogue.certified, Counter(spec.id for spec in specs)
    if missing := entries.keys() - runs.keys():
        raise Rejected(f"specs of {catalogue.suite} are missing from the results: {some(missing)}")
    if unknown := runs.keys() - entries.keys():
        raise Rejected(f"the results hold specs that are not in the catalogue of {catalogue.suite}: {some(unknown)}")
    if repeated := [id for id, count in runs.items() if count > 1]:
        raise Rejected(f"specs were run more than once: {some(repeated)}")
    for spec in specs:
        for field in ("level", "feature", "requirement"):
            if getattr(spec, field) != getattr(entries[spec.id], field):
                raise Rejected(f"the {field} of {spec.id} in the results is not the catalogue's")


def _level_report(specs: list[SpecResult], idle: Set[str]) -> Core:
    failed = sorted(spec.id for spec in specs if spec.outcome in ("failed", "known_failure"))
    skipped = sorted(spec.id for spec in specs if spec.outcome == "skipped")
    uncounted = sorted(spec.id for spec in specs if spec.id in idle)
    passed = sum(spec.outcome == "passed" for spec in specs) - len(uncounted)
    counts = Statistics(passed=passed, failed=len(failed), skipped=len(skipped), unexercised=len(uncounted) or None)
    return Core(
        result="failure" if failed else "partial" if skipped or uncounted else "success",
        statistics=counts,
        failed_tests=failed or None,
        skipped_tests=skipped or None,
        unexercised_tests=uncounted or None,
    )


def _extended(specs: list[SpecResult], idle: Set[str]) -> Extended | None:
    outcomes: defaultdict[str, set[str]] = defaultdict(set)
    for spec in specs:
        outcomes[spec.feature or ""].add("unexercised" if spec.id in idle else spec.outcome)
    if halved := [feature for feature, seen in outcomes.items() if "unsupported" in seen and len(seen) > 1]:
        raise Rejected(f"a feature is claimed for all of its specs or for none: {some(halved)}")
    if not specs:
        return None
    return Extended(
        **dict(_level_report(specs, idle)),
        supported_features=sorted(feature for feature, seen in outcomes.items() if seen == {"passed"}),
        unsupported_features=sorted(feature for feature, seen in outcomes.items() if seen == {"unsupported"}),
    )


def _worst(results: Iterable[Result]) -> Result:
    return min(results, key=_WORST_FIRST.index)
