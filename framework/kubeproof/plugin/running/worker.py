"""The part of the plugin that runs specs: in each xdist worker, or in the one process there is."""

import time
from collections.abc import Generator, Iterator
from contextlib import ExitStack, nullcontext, suppress
from functools import cached_property
from itertools import accumulate
from pathlib import Path

import pytest

from kubeproof.api import Client, Connection
from kubeproof.errors import BadInput, KubeproofError
from kubeproof.expect.history import History
from kubeproof.faults.fault import SILENCE
from kubeproof.kube.cleanup import clean_up
from kubeproof.kube.context import SpecContext, namespace_name, new_token
from kubeproof.kube.guards import install_guards
from kubeproof.kube.kube import Kube
from kubeproof.plugin.collection import claims, selection
from kubeproof.plugin.collection.marker import SPEC, Spec, spec_of
from kubeproof.plugin.distribution.placeholder import PlaceholderPlugin
from kubeproof.plugin.distribution.plan import Plan, trial_file
from kubeproof.plugin.run import REPORTED, RUN, is_worker, uses_kube
from kubeproof.plugin.running import operator_traffic
from kubeproof.plugin.running.exercise import Exercise
from kubeproof.plugin.running.operator_traffic import ATTEMPT, DEADLINE
from kubeproof.plugin.running.outcomes import Outcomes
from kubeproof.plugin.running.reruns import Reruns
from kubeproof.plugin.running.state import STATE, SpecState
from kubeproof.supervisor.client import Reservation, join
from kubeproof.supervisor.folder import RunFolder
from kubeproof.supervisor.pool import Need
from kubeproof.supervisor.protocol import Facts, Reserve, WorkerId
from kubeproof.system.processes import Identity
from kubeproof.targets.target import DEFAULT_CONFIGURATION, Target

_EXERCISE = pytest.StashKey[Exercise]()
_SLOW_SECONDS = 4


class Worker:
    def __init__(self, config: pytest.Config, items: list[pytest.Item]) -> None:
        self._config = config
        self._run = config.stash[RUN]
        self._name = getattr(config, "workerinput", {}).get("workerid", "main")
        self._clients: dict[Path, Client] = {}
        self._backlog: dict[pytest.Item, float] = {}
        self._next: pytest.Item | None = None
        self._ahead: Reservation | None = None
        """For the next spec."""
        self._target: Target | None = None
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
                self._share_plan(items)
        except KubeproofError as error:
            self._collection_error = error
        self._outcomes = Outcomes(config, self._target)

    def _select(self, items: list[pytest.Item]) -> None:
        config, named = self._config, self._run.settings.target
        selection.choose(config, items)
        specs = [item.stash[SPEC] for item in items]
        self._target = claims.target_for(specs, named, config.rootpath, config.invocation_params.dir)

    def _share_plan(self, items: list[pytest.Item]) -> None:
        seconds = [_SLOW_SECONDS if item.get_closest_marker("slow") else 1 for item in items]
        plan = Plan([self._need_of(item) for item in items], seconds, self._target.path if self._target else None)
        backlogs = accumulate(plan.backlog([index]) for index in reversed(range(len(items))))
        self._backlog = dict(zip(reversed(items), backlogs, strict=True))
        plugins, injects_faults = self._config.pluginmanager, self._run.settings.injects_faults
        is_scheduled = getattr(self._config, "workerinput", {}).get("kubeproof-scheduled")
        if is_scheduled and any(plan.needs) and (injects_faults or plan.backlog(range(len(items)))):
            RunFolder(self._run.id).create()
            if self._name == "gw0":
                plan.write(self._run)
            plugins.register(reruns := Reruns())
            plugins.register(PlaceholderPlugin(trial_file(self._run, self._name), reruns))

    def _need_of(self, item: pytest.Item) -> Need | None:
        spec = item.stash[SPEC]
        known = self._target.configurations if self._target else [DEFAULT_CONFIGURATION]
        if not uses_kube(item) or spec.configuration not in known or claims.why_unsupported(spec, self._target):
            return None
        return self._need(item)

    def _need(self, item: pytest.Item) -> Need:
        # Alone, a spec is also credited with the requests that bear no sign of it.
        is_watched = ATTEMPT in item.stash or (self._run.settings.injects_faults and not is_worker(self._config))
        return Need(item.stash[SPEC].configuration, item.stash[SPEC].serial or is_watched)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, nextitem: pytest.Item | None) -> Generator[None, object, object]:
        self._next, ahead = nextitem, self._ahead
        try:
            return (yield)
        finally:
            if ahead and ahead is self._ahead:  # The spec was skipped before it needed its place.
                self._ahead = None
                self._release(ahead)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        state = item.stash[STATE]
        if self._collection_error and (uses_kube(item) or self._run.settings.out):
            state.aborts_run = True
            raise self._collection_error
        if reason := claims.why_unsupported(item.stash[SPEC], self._target):
            state.unsupported = True
            pytest.skip(reason)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None]:
        __tracebackhide__ = True
        yield
        state = item.stash[STATE]
        if state.kube and state.context:
            state.kube._conclude()
            operator_traffic.conclude(state.context, item.stash.get(ATTEMPT, None))

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        self._outcomes.record(item, call, report)
        if report.when == "call" and report.passed and _EXERCISE in item.stash:
            getattr(report, REPORTED)["exercised"] = item.stash[_EXERCISE].exercised()
        return report

    def pytest_unconfigure(self) -> None:
        if self._ahead:
            self._ahead.release()
        for client in self._clients.values():
            client.connection.close()

    def provide_kube(self, item: pytest.Item) -> Iterator[Kube]:
        __tracebackhide__ = True
        spec, state, run = item.stash[SPEC], item.stash[STATE], self._run
        claims.refuse_unknown_configuration(spec, self._target)
        token, attempt = new_token(run.id), item.stash.get(ATTEMPT, None)
        reservation = self._begin(item, token)
        facts = reservation.facts
        state.began = time.time()

        def keeps() -> bool:
            return run.settings.keep_failed and state.failed and (attempt is None or attempt.is_fresh)

        with ExitStack() as exits:
            exits.callback(lambda: self._release(reservation, keep=keeps()))
            _skip_if_unsuited(item, spec, facts)
            if facts.kubeconfig not in self._clients:
                self._clients[facts.kubeconfig] = Client(Connection(facts.kubeconfig))
            client = self._clients[facts.kubeconfig].named(f"kubeproof/{ascii(spec.id)[1:-1][-200:]}")
            title = spec.id if spec.requirement else spec.name.removeprefix("test_")
            timeouts, fault = run.settings.timeouts, attempt.fault if attempt else None
            if fault and fault.verb == SILENCE and spec.suite and spec.configuration == DEFAULT_CONFIGURATION:
                timeouts = timeouts.with_numbers_doubled()  # A lost timer shows only if the operator is back in time.
            state.context = context = SpecContext(
                run=run.id,
                token=token,
                namespace=namespace_name(title, token),
                seed=f"{run.seed}/{spec.id}",
                folder=item.path.parent,
                settings=run.settings,
                client=client,
                reservation=reservation,
                history=History(client, timeouts),
                dialect=claims.dialect(spec, self._target),
                plugins=self._config.pluginmanager,
            )
            exits.callback(context.history.close)
            # Sweeping a namespace costs the cluster as many requests as a whole spec, and a suite has left none of
            # its own objects to find. Where the cluster ends with the run, the namespace goes with it.
            ends_soon = facts.disposable and facts.simulator == run.id and not run.settings.keep_failed
            leave = ends_soon and spec.suite is not None
            exits.callback(lambda: None if keeps() else clean_up(context, leave_namespaces=leave))
            exits.push(context.exits)
            install_guards(context)
            if deadline := item.stash.get(DEADLINE, None):
                operator_traffic.skip_at(deadline, context)
            state.kube = Kube(context)
            state.kube.create_namespace()
            operator_traffic.begin(context, attempt)
            if spec.suite and self._target and run.settings.out and not attempt:
                item.stash[_EXERCISE] = Exercise(context, self._target, spec.suite)
                exits.callback(item.stash.__delitem__, _EXERCISE)  # It holds the spec's whole history.
            yield state.kube

    def _begin(self, item: pytest.Item, token: str) -> Reservation:
        reservation, self._ahead = self._ahead, None
        try:
            if self._collection_error:
                raise self._collection_error
            reservation = reservation or self._reserve(item)
            reservation.begin(token)
            operator = reservation.facts.operator
            if self._run.settings.injects_faults and not (operator and operator.write_lock):
                how = f"{operator.name} is run as {operator.run_as}" if operator else "no target is named"
                raise BadInput(f"faults need an operator that kubeproof runs as a process, and {how}")
            return reservation
        except KubeproofError:
            item.stash[STATE].aborts_run = True
            if reservation:
                reservation.release()
            raise

    def _reserve(self, item: pytest.Item) -> Reservation:
        worker = WorkerId(self._run.id, self._owner, self._name)
        return Reservation(self._supervisor, Reserve(worker, self._need(item), self._backlog.get(item, 0)))

    def _release(self, reservation: Reservation, *, keep: bool = False) -> None:
        """The next spec joins the queue first, or the pool might restart the operator between two that are alike."""
        if is_worker(self._config) and self._next and self._need_of(self._next):
            with suppress(KubeproofError):  # That spec will meet it.
                self._ahead = self._reserve(self._next)
        reservation.release(keep)

    @cached_property
    def _owner(self) -> Identity:
        return Identity.of(self._run.owner_pid)

    @cached_property
    def _supervisor(self) -> RunFolder:
        settings = self._run.settings_for(self._target.path if self._target else None)
        capture = self._config.pluginmanager.get_plugin("capturemanager")
        # The supervisor inherits our standard error, to show its progress while it starts.
        with capture.global_and_fixture_disabled() if capture else nullcontext():
            return join(self._run.id, self._owner, settings)


def _skip_if_unsuited(item: pytest.Item, spec: Spec, facts: Facts) -> None:
    if item.get_closest_marker("real_containers") and not facts.real_containers:
        pytest.skip(f"it needs real containers, and this {facts.cluster} cluster has only simulated nodes")
    in_force = facts.operator and facts.operator.fixed_configuration
    if in_force and spec.configuration != "default" and in_force not in (spec.configuration, *spec.also_under):
        pytest.skip(f"it needs the operator configuration {spec.configuration}, and {in_force} is in force")
