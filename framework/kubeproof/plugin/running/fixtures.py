"""Setting up and tearing down the fixtures `kube` and `module_kube`."""

import time
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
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
from kubeproof.plugin.collection import claims
from kubeproof.plugin.collection.marker import SPEC, Spec
from kubeproof.plugin.run import RUN
from kubeproof.plugin.running import operator_traffic
from kubeproof.plugin.running.exercise import Exercise
from kubeproof.plugin.running.operator_traffic import ATTEMPT, DEADLINE
from kubeproof.plugin.running.reservations import Reservations
from kubeproof.plugin.running.state import STATE, SpecState
from kubeproof.supervisor.protocol import Facts
from kubeproof.targets.target import DEFAULT_CONFIGURATION, Target
from kubeproof.timeouts import Timeouts

EXERCISE = pytest.StashKey[Exercise]()


@dataclass
class _Module:
    node: pytest.Collector
    kube: Kube
    context: SpecContext
    specs: list[SpecState]


class Fixtures:
    def __init__(self, config: pytest.Config, target: Target | None, reservations: Reservations) -> None:
        self._config = config
        self._run = config.stash[RUN]
        self._target = target
        self._reservations = reservations
        self._clients: dict[Path, Client] = {}
        self._item: pytest.Item | None = None
        self._module: _Module | None = None

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None]:
        __tracebackhide__ = True
        self._item = item
        try:
            yield
        except pytest.fail.Exception as error:
            if "function scoped fixture kube " not in str(error):
                raise
            advice = "`kube` lasts for one test. For what a module's tests share, use the fixture `module_kube`."
            raise pytest.fail.Exception(f"{error}\n{advice}", pytrace=False) from None

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None]:
        __tracebackhide__ = True
        yield
        state = item.stash[STATE]
        if state.kube and state.context:
            state.kube._conclude()
            if self._module:
                self._module.kube._conclude(ends=not self._next_is_in(self._module))
            operator_traffic.conclude(state.context, item.stash.get(ATTEMPT, None))

    def pytest_unconfigure(self) -> None:
        for client in self._clients.values():
            client.connection.close()

    def kube(self, item: pytest.Item) -> Iterator[Kube]:
        __tracebackhide__ = True
        spec, state, module = item.stash[SPEC], item.stash[STATE], self._module
        attempt = item.stash.get(ATTEMPT, None)
        if module and module.context.reservation.need != self._reservations.need(item):
            raise BadInput("`module_kube` was set up for another configuration, or for a test that is not serial")

        def keeps() -> bool:
            return self._run.settings.keep_failed and state.failed and (attempt is None or attempt.is_fresh)

        with ExitStack() as exits:
            title = spec.id if spec.requirement else spec.name.removeprefix("test_")
            context = self._open(item, spec.id, title, exits, keeps, is_module=False)
            context.findings = state.findings
            if module:
                _join(context, module.context)
                module.specs.append(state)
            if deadline := item.stash.get(DEADLINE, None):
                operator_traffic.skip_at(deadline, context)
            state.kube = Kube(context)
            state.kube.create_namespace()
            operator_traffic.begin(context, attempt)
            if spec.suite and self._target and self._run.settings.out and not attempt:
                item.stash[EXERCISE] = Exercise(context, self._target, spec.suite)
                exits.callback(item.stash.__delitem__, EXERCISE)  # It holds the spec's whole history.
            yield state.kube

    def module_kube(self, node: pytest.Collector) -> Iterator[Kube]:
        """Until the first spec has its own `kube`, this one stands in for it, so that a failed set-up is explained."""
        __tracebackhide__ = True
        item = self._item
        if item is None or item.stash[STATE].context:
            raise BadInput("`module_kube` must be set up before `kube`, so name it as an argument of a test or fixture")
        specs = [state := item.stash[STATE]]

        def keeps() -> bool:
            return self._run.settings.keep_failed and ATTEMPT not in item.stash and any(each.failed for each in specs)

        with ExitStack() as exits:
            title = node.path.stem.removeprefix("test_")
            context = self._open(item, node.nodeid, title, exits, keeps, is_module=True)
            state.kube = kube = Kube(context)
            kube.create_namespace()
            operator_traffic.begin(context, None)
            self._module = _Module(node, kube, context, specs)
            exits.callback(setattr, self, "_module", None)
            yield kube

    def _open(
        self, item: pytest.Item, name: str, title: str, exits: ExitStack, keeps: Callable[[], bool], *, is_module: bool
    ) -> SpecContext:
        __tracebackhide__ = True
        spec, state, run, module = item.stash[SPEC], item.stash[STATE], self._run, self._module
        claims.refuse_unknown_configuration(spec, self._target)
        token, shared = new_token(run.id), module.context if module else None
        try:
            reservation = self._reservations.begin(item, token, is_module=is_module, module=shared)
        except KubeproofError:
            state.aborts_run = True
            raise
        facts, state.began = reservation.facts, state.began or time.time()
        exits.callback(lambda: reservation.release(keeps()))
        if not (module and self._next_is_in(module)):
            exits.callback(self._reservations.reserve_ahead)
        _skip_if_unsuited(None if is_module else item, spec, facts)
        if facts.kubeconfig not in self._clients:
            self._clients[facts.kubeconfig] = Client(Connection(facts.kubeconfig))
        client = self._clients[facts.kubeconfig].named(f"kubeproof/{ascii(name)[1:-1][-200:]}")
        state.context = context = SpecContext(
            run=run.id,
            token=token,
            namespace=namespace_name(title, token),
            seed=f"{run.seed}/{name}",
            folder=item.path.parent,
            settings=run.settings,
            client=client,
            reservation=reservation,
            history=History(client, _timeouts(item, run.settings.timeouts)),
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
        return context

    def _next_is_in(self, module: _Module) -> bool:
        following = self._reservations.next_item
        return following is not None and module.node in following.listchain()


def _timeouts(item: pytest.Item, usual: Timeouts) -> Timeouts:
    """A kill shows a lost timer only if the operator is back in time. Other configurations have timers of their own."""
    spec, fault = item.stash[SPEC], item.stash[ATTEMPT].fault if ATTEMPT in item.stash else None
    may_double = spec.suite and spec.configuration == DEFAULT_CONFIGURATION
    return usual.with_numbers_doubled() if may_double and fault and fault.verb == SILENCE else usual


def _join(spec: SpecContext, module: SpecContext) -> None:
    spec.module, spec.secrets, module.steps = module, module.secrets, spec.steps
    if not module.history.guards:  # A failed set-up has cleared them.
        install_guards(module)
    for stream in module.history.streams.values():  # What earlier specs saw must not satisfy this one's waits.
        module.history.see_present(stream)
    module.history.note_write()
    spec.history.fellow, module.history.fellow = module.history, spec.history
    spec.exits.callback(setattr, module.history, "fellow", None)


def _skip_if_unsuited(item: pytest.Item | None, spec: Spec, facts: Facts) -> None:
    """No item is given for a module, whose other specs may do without real containers."""
    if item and item.get_closest_marker("real_containers") and not facts.real_containers:
        pytest.skip(f"it needs real containers, and this {facts.cluster} cluster has only simulated nodes")
    in_force = facts.operator and facts.operator.fixed_configuration
    if in_force and spec.configuration != "default" and in_force not in (spec.configuration, *spec.also_under):
        pytest.skip(f"it needs the operator configuration {spec.configuration}, and {in_force} is in force")
