"""The part of the plugin that runs specs: in each xdist worker, or in the one process there is."""

from collections.abc import Generator, Iterator
from itertools import accumulate
from typing import TYPE_CHECKING

import pytest

from kubeproof.errors import BadInput, KubeproofError
from kubeproof.kube.kube import Kube
from kubeproof.plugin.collection import claims, selection
from kubeproof.plugin.collection.marker import SPEC, Spec, spec_of
from kubeproof.plugin.distribution.placeholder import PlaceholderPlugin
from kubeproof.plugin.distribution.plan import Plan, trial_file
from kubeproof.plugin.run import REPETITION, REPORTED, RUN, is_rule, is_worker, uses_kube, worker_name
from kubeproof.plugin.running.fixtures import EXERCISE, Fixtures
from kubeproof.plugin.running.outcomes import Outcomes
from kubeproof.plugin.running.reruns import Reruns
from kubeproof.plugin.running.reservations import Reservations
from kubeproof.plugin.running.state import STATE, SpecState
from kubeproof.supervisor.folder import RunFolder
from kubeproof.targets.target import Target, with_dialects

if TYPE_CHECKING:
    from kubeproof.plugin.running.checking import Checking

_SECONDS = {"open_ended": 60, "slow": 4}
"""About how long a spec with each marker takes."""


class Worker:
    def __init__(self, config: pytest.Config, items: list[pytest.Item]) -> None:
        self._config = config
        self._run = config.stash[RUN]
        self._name = worker_name(config)
        self._target: Target | None = None
        self._checks: dict[object, Checking] = {}
        self._has_all_rules = not is_worker(config)
        """Otherwise xdist may hand each to another worker."""
        self._collection_error: KubeproofError | None = None
        """Why no spec can run. It is raised by the first, as an error at collection would crash an xdist worker."""
        for item in items:
            item.stash[STATE] = SpecState()
            try:
                item.stash[SPEC] = spec_of(item)
            except BadInput as error:
                self._collection_error, item.stash[SPEC] = error, Spec(item.nodeid, item.name, item.nodeid)
        try:
            if not self._collection_error:
                self._select(items)
        except KubeproofError as error:
            self._collection_error = error
        self._reservations = Reservations(config, self._target)
        self.fixtures = Fixtures(config, self._target, self._reservations)
        for plugin in (self._reservations, self.fixtures):
            config.pluginmanager.register(plugin)
        try:
            if not self._collection_error:
                self._share_plan(items)
        except KubeproofError as error:
            self._collection_error = error
        self._outcomes = Outcomes(config, self._target)

    def _select(self, items: list[pytest.Item]) -> None:
        config, named = self._config, self._run.settings.target
        selection.choose(config, items)
        specs = [item.stash[SPEC] for item in items]
        self._target = claims.target_for(specs, named, config.rootpath, config.invocation_params.dir)
        self._target = self._target and with_dialects(self._target, self._run.settings.dialect)

    def _share_plan(self, items: list[pytest.Item]) -> None:
        seconds = [max([1, *(_SECONDS.get(mark.name, 1) for mark in item.iter_markers())]) for item in items]
        needs, modules = [*map(self._reservations.need_of, items)], [item.stash[SPEC].module for item in items]
        plan = Plan(needs, seconds, modules, self._target.path if self._target else None)
        backlogs = accumulate(plan.backlog([index]) for index in reversed(range(len(items))))
        self._reservations.backlog = dict(zip(reversed(items), backlogs, strict=True))
        plugins, injects_faults = self._config.pluginmanager, self._run.settings.injects_faults
        is_scheduled = getattr(self._config, "workerinput", {}).get("kubeproof-scheduled")
        has_work = any(plan.needs) or any(map(is_rule, items))
        if is_scheduled and has_work and (injects_faults or any(modules) or plan.backlog(range(len(items)))):
            self._has_all_rules = True
            RunFolder(self._run.id).create()
            if self._name == "gw0":
                plan.write(self._run)
            plugins.register(reruns := Reruns())
            plugins.register(PlaceholderPlugin(trial_file(self._run, self._name), reruns))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        state = item.stash[STATE]
        if self._collection_error and (uses_kube(item) or self._run.settings.out):
            state.aborts_run = True
            raise self._collection_error
        if reason := claims.why_unsupported(item.stash[SPEC], self._target):
            state.unsupported = True
            pytest.skip(reason)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        self._outcomes.record(item, call, report)
        if report.when == "call" and report.passed and EXERCISE in item.stash:
            getattr(report, REPORTED)["exercised"] = item.stash[EXERCISE].exercised()
        return report

    def judge_rule(self, item: pytest.Item) -> None:
        __tracebackhide__ = True
        self._raise_collection_error(item)
        repetition = item.stash.get(REPETITION, 1)
        alike = (each for each in item.session.items if is_rule(each) and each.stash.get(REPETITION, 1) == repetition)
        key, items = (repetition, [*alike]) if self._has_all_rules else (item, [item])
        if key not in self._checks:
            self._checks[key] = self._checking(items)
        self._checks[key].judge(item)

    def replay_finding(self, item: pytest.Item, finding: object) -> None:
        __tracebackhide__ = True
        self._raise_collection_error(item)
        self._checking([item]).replay(finding)

    def _checking(self, items: list[pytest.Item]) -> "Checking":
        from kubeproof.plugin.running.checking import Checking  # Other runs do without the engine.

        return Checking(items, self._target, self._reservations)

    def _raise_collection_error(self, item: pytest.Item) -> None:
        __tracebackhide__ = True
        if self._collection_error:
            item.stash[STATE].aborts_run = True
            raise self._collection_error

    def provide_kube(self, item: pytest.Item) -> Iterator[Kube]:
        __tracebackhide__ = True
        self._raise_collection_error(item)
        self._outcomes.expect_findings(item)
        yield from self.fixtures.kube(item)
