"""Runs side by side, and each against the earlier runs of its own setup."""

import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, takewhile
from typing import Literal, TypeAlias

from kubeproof_reports import words
from kubeproof_reports.results import Results, SpecResult

SLOWER_BY_FACTOR = 2
SLOWER_BY_SECONDS = 1
PASSES_TO_JUDGE_SPEED = 3

Kind: TypeAlias = Literal["new", "failing", "advice", "error", "flaky", "hot_loop", "slower", "lost", "mended"]
HEADINGS: dict[Kind, str] = {
    "new": "New failures",
    "failing": "Failing",
    "advice": "New advice",
    "error": "Could not be judged",
    "flaky": "Flaky",
    "hot_loop": "Hot loops",
    "slower": "Slowdowns",
    "lost": "No longer run",
    "mended": "Passing again",
}


@dataclass
class Series:
    """The runs of one setup: its history, the oldest first, and then the run that is judged."""

    runs: list[Results]

    @property
    def latest(self) -> Results:
        return self.runs[-1]

    @property
    def title(self) -> str:
        return " ".join(part for part in _setup(self.latest) if part)

    @cached_property
    def specs(self) -> list[dict[str, SpecResult]]:
        return [{spec.id: spec for spec in run.specs} for run in self.runs]

    def history(self, spec_id: str) -> list[SpecResult | None]:
        return [specs.get(spec_id) for specs in self.specs]


@dataclass
class Finding:
    kind: Kind
    series: Series
    spec: SpecResult
    note: str


@dataclass
class Comparison:
    series: list[Series]
    specs: list[SpecResult]
    """One result of each spec that any series has, for its names."""
    findings: dict[Kind, list[Finding]]


def compare(runs: list[Results], earlier: list[Results]) -> Comparison:
    """One of `earlier` never stands for a setup, so a job that left no results cannot show last night's pass."""
    every: list[Series] = []
    for may_lead, group in ((True, runs), (False, earlier)):
        for run in sorted(group, key=lambda run: run.started, reverse=True):
            if series := next((series for series in every if _belongs(run, series.latest)), None):
                is_known = any((run.run, run.started) == (other.run, other.started) for other in series.runs)
                if not is_known:
                    series.runs.insert(0, run)
            elif may_lead:
                every.append(Series([run]))
    for series in every:
        series.runs[:-1] = sorted(series.runs[:-1], key=lambda run: run.started)
    every.sort(key=lambda series: runs.index(series.latest))
    named = {spec.id: spec for series in every for run in series.runs[-2:] for spec in run.specs}
    specs = sorted(named.values(), key=lambda spec: (words.suite_of(spec), spec.id))
    found = [finding for spec in specs for series in every for finding in _findings(series, spec.id)]
    by_kind = {kind: [finding for finding in found if finding.kind == kind] for kind in HEADINGS}
    return Comparison(every, specs, {kind: findings for kind, findings in by_kind.items() if findings})


def _setup(run: Results) -> tuple[str, ...]:
    operator = run.environment and run.environment.operator
    return (
        f"{operator.name} ({operator.run_as}) on" if operator else "",
        words.place_of(run),
        words.repeat_and_fault_options(run),
        f"shard {run.shard.index}/{run.shard.count}" if run.shard else "",
    )


def _belongs(run: Results, latest: Results) -> bool:
    """Runs of quite other specs stay apart, or the later one would hide the other's failures."""
    shares_a_spec = not {spec.id for spec in run.specs}.isdisjoint(spec.id for spec in latest.specs)
    return _setup(run) == _setup(latest) and shares_a_spec


def _findings(series: Series, spec_id: str) -> Iterator[Finding]:
    *before, now = series.history(spec_id)
    judged = [spec for spec in before if spec and spec.outcome in ("passed", "advice", "failed", "known_failure")]
    if now is None or now.outcome in ("skipped", "unsupported"):
        if judged and judged[-1] is before[-1]:
            why = f"{now.outcome}: {now.reason}" if now else "it has no result"
            yield Finding("lost", series, judged[-1], f"{why}; {words.spaced(judged[-1].outcome)} before")
        return
    news = _new_findings(now, judged)
    if now.outcome == "error":
        yield Finding("error", series, now, "that says nothing about the operator")
    elif news["finding"] and judged[-1].outcome == "failed":
        yield Finding("new", series, now, f"{words.some(news['finding'], 3)}; it failed in another way before")
    elif now.outcome == "failed":
        failed = len(list(takewhile(lambda spec: spec.outcome == "failed", reversed(judged))))
        if failed or not judged:
            yield Finding("failing", series, now, f"{failed + 1} runs in a row" if failed else "no earlier result")
        else:
            yield Finding("new", series, now, f"{words.spaced(judged[-1].outcome)} before")
    elif now.outcome == "passed" and judged and judged[-1].outcome != "passed":
        yield Finding("mended", series, now, f"{words.spaced(judged[-1].outcome)} before")
    if news["advice"]:
        yield Finding("advice", series, now, words.some(news["advice"], 3))
    if note := _flakiness([*judged, now] if now.outcome != "error" else judged):
        yield Finding("flaky", series, now, note)
    if now.hot_loops:
        yield Finding("hot_loop", series, now, words.some(now.hot_loops, 1))
    if note := _slowness(now, [spec for spec in judged if spec.outcome == "passed"]):
        yield Finding("slower", series, now, note)


def _new_findings(now: SpecResult, judged: list[SpecResult]) -> dict[str, list[str]]:
    """By kind. Which case shows a bug first depends on the seed, so it is known by its title."""
    new: dict[str, list[str]] = {"finding": [], "advice": []}
    for each in now.findings if judged else ():
        before = (other.title for other in judged[-1].findings if other.kind == each.kind)
        if each.kind in new and each.title not in before:
            new[each.kind].append(f"{each.id}: {each.title}")
    return new


def _flakiness(judged: list[SpecResult]) -> str | None:
    if repeated := next((spec for spec in reversed(judged) if spec.is_flaky), None):
        return f"{words.runs_of(repeated)} of one --repeat"
    passes = [spec.outcome in ("passed", "advice") for spec in judged]
    turns = sum(one != other for one, other in pairwise(passes))
    return f"changed between passing and failing {turns} times in {len(passes)} runs" if turns >= 2 else None


def _slowness(now: SpecResult, passes: list[SpecResult]) -> str | None:
    if now.outcome != "passed" or len(passes) < PASSES_TO_JUDGE_SPEED:
        return None
    took, earlier = _seconds(now), [_seconds(spec) for spec in passes]
    usual = statistics.median(earlier)
    if took >= max(usual * SLOWER_BY_FACTOR, usual + SLOWER_BY_SECONDS) and took > max(earlier):
        return f"{words.duration(took)}, against a median of {words.duration(usual)} in {len(earlier)} earlier passes"
    return None


def _seconds(spec: SpecResult) -> float:
    return statistics.median([run.seconds for run in spec.runs if run.outcome == "passed"] or [spec.seconds])
