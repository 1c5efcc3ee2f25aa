"""The part of the plugin that runs specs: in each xdist worker, or in the one process there is."""

import dataclasses
import time
from collections.abc import Generator, Iterator
from contextlib import ExitStack, nullcontext
from functools import cached_property

import pytest

from kubeproof.api import Client, Connection
from kubeproof.errors import BadInput, KubeproofError
from kubeproof.expect.history import History
from kubeproof.kube.cleanup import clean_up
from kubeproof.kube.context import SpecContext, namespace_name, new_token
from kubeproof.kube.guards import install_guards
from kubeproof.kube.kube import Kube
from kubeproof.plugin.collection import claims, selection
from kubeproof.plugin.collection.marker import SPEC, Spec, spec_of
from kubeproof.plugin.run import REPORTED, RUN, is_worker, uses_kube
from kubeproof.plugin.running import operator_traffic
from kubeproof.plugin.running.exercise import Exercise
from kubeproof.plugin.running.judging import STATE, Judge, SpecState
from kubeproof.plugin.running.operator_traffic import ATTEMPT
from kubeproof.plugin.turns import take_turns
from kubeproof.supervisor.client import Reservation, join
from kubeproof.supervisor.folder import RunFolder
from kubeproof.supervisor.protocol import Acquire, Facts
from kubeproof.system.processes import Identity
from kubeproof.targets.target import Target

_EXERCISE = pytest.StashKey[Exercise]()


class Worker:
    def __init__(self, config: pytest.Config, items: list[pytest.Item]) -> None:
        self._config = config
        self._run = config.stash[RUN]
        self._client: Client | None = None
        self._target: Target | None = None
        self._obstacle: KubeproofError | None = None
        """Why no spec can run. It is raised by the first, as an error at collection would crash an xdist worker."""
        for item in items:
            item.stash[STATE] = SpecState()
            try:
                item.stash[SPEC] = spec_of(item)
            except BadInput as error:
                self._obstacle, item.stash[SPEC] = error, Spec(item.nodeid, item.name, item.nodeid)
        try:
            self._select(items)
            take_turns(config, items)
        except KubeproofError as error:
            self._obstacle = error
        self._judge = Judge(config, self._target)

    def _select(self, items: list[pytest.Item]) -> None:
        settings = self._run.settings
        if self._obstacle:
            return
        selection.choose(self._config, items)
        specs = [item.stash[SPEC] for item in items]
        self._target = claims.target_for(
            specs, settings.target, self._config.rootpath, self._config.invocation_params.dir
        )

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        state = item.stash[STATE]
        if self._obstacle and (uses_kube(item) or self._run.settings.out):
            state.aborts_run = True
            raise self._obstacle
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
        self._judge.judge(item, call, report)
        if report.when == "call" and report.passed and _EXERCISE in item.stash:
            getattr(report, REPORTED)["exercised"] = item.stash[_EXERCISE].exercised()
        return report

    def pytest_unconfigure(self) -> None:
        if self._client:
            self._client.connection.close()

    def provide_kube(self, item: pytest.Item) -> Iterator[Kube]:
        __tracebackhide__ = True
        spec, state, run = item.stash[SPEC], item.stash[STATE], self._run
        claims.refuse_unknown_configuration(spec, self._target)
        token, attempt = new_token(run.id), item.stash.get(ATTEMPT, None)
        # Alone, a spec is also credited with the requests that bear no sign of it.
        exclusive = spec.serial or (run.settings.injects_faults and not is_worker(self._config))
        lease = self._lease(spec, state, token, exclusive)
        state.began = time.time()

        def keeps() -> bool:
            return run.settings.keep_failed and state.failed and (attempt is None or attempt.is_fresh)

        with ExitStack() as exits:
            exits.callback(lambda: lease.release(keeps()))
            _skip_if_unsuited(item, spec, lease.facts)
            self._client = self._client or Client(Connection(lease.facts.kubeconfig))
            client = self._client.named(f"kubeproof/{ascii(spec.id)[1:-1][-200:]}")
            title = spec.id if spec.requirement else spec.name.removeprefix("test_")
            state.context = context = SpecContext(
                run=run.id,
                token=token,
                namespace=namespace_name(title, token),
                seed=f"{run.seed}/{spec.id}",
                folder=item.path.parent,
                settings=run.settings,
                client=client,
                reservation=lease,
                history=History(client, run.settings.timeouts),
                exclusive=exclusive,
                dialect=claims.dialect(spec, self._target),
            )
            exits.callback(context.history.close)
            # Sweeping a namespace costs the cluster as many requests as a whole spec, and a suite has left none of
            # its own objects to find. Where the cluster ends with the run, the namespace goes with it.
            ends_soon = lease.facts.disposable and lease.facts.simulator == run.id and not run.settings.keep_failed
            leave = ends_soon and spec.suite is not None
            exits.callback(lambda: None if keeps() else clean_up(context, leave_namespaces=leave))
            exits.push(context.exits)
            install_guards(context)
            state.kube = Kube(context)
            state.kube.create_namespace()
            operator_traffic.begin(context, attempt)
            if spec.suite and self._target and run.settings.out and not attempt:
                item.stash[_EXERCISE] = Exercise(context, self._target, spec.suite)
                exits.callback(item.stash.__delitem__, _EXERCISE)  # It holds the spec's whole history.
            yield state.kube

    def _lease(self, spec: Spec, state: SpecState, token: str, exclusive: bool) -> Reservation:
        try:
            if self._obstacle:
                raise self._obstacle
            lease = Reservation(
                self._supervisor, Acquire(self._run.id, self._owner, token, exclusive, spec.configuration)
            )
            operator = lease.facts.operator
            if self._run.settings.injects_faults and not (operator and operator.write_lock):
                lease.release(keep=False)
                how = f"{operator.name} is run as {operator.run_as}" if operator else "no target is named"
                raise BadInput(f"faults need an operator that kubeproof runs as a process, and {how}")
            return lease
        except KubeproofError:
            state.aborts_run = True
            raise

    @cached_property
    def _owner(self) -> Identity:
        return Identity.of(self._run.owner_pid)

    @cached_property
    def _supervisor(self) -> RunFolder:
        settings = dataclasses.replace(self._run.settings, target=str(self._target.path) if self._target else None)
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
