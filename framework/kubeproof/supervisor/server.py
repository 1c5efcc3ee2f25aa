"""Answering the workers of one or more runs."""

import contextlib
import logging
import tempfile
import threading
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from multiprocessing.connection import Connection, Listener
from pathlib import Path
from typing import Any

from kubeproof import labels
from kubeproof.errors import ClusterError, KubeproofError, OperatorExited, RunAborted
from kubeproof.supervisor import leftovers
from kubeproof.supervisor.environment import Environment
from kubeproof.supervisor.leases import Leases, Ticket
from kubeproof.supervisor.protocol import (
    Acquire,
    Arm,
    Describe,
    Disarm,
    Finish,
    Notice,
    ReadTraffic,
    Release,
    RunSummary,
    SetOperator,
)
from kubeproof.supervisor.secrecy import Secrecy
from kubeproof.system.processes import Identity


class _Peer:
    def __init__(self, connection: "Connection[Any, Any]") -> None:
        self.connection = connection
        self._sending = threading.Lock()

    def send(self, message: object) -> None:
        with self._sending, contextlib.suppress(OSError):  # Its own thread will see that it is gone.
            self.connection.send(message)


@dataclass
class _Run:
    owner: Identity
    leases: dict[Ticket, _Peer] = field(default_factory=dict)
    kept_specs: int = 0


@dataclass(frozen=True)
class _Sole:
    """The spec that has the operator to itself."""

    peer: _Peer
    spec: str


class Server:
    def __init__(self, address: str, secrecy: Secrecy) -> None:
        self._secrecy = secrecy
        self._listener = Listener(address, "AF_UNIX", backlog=128)
        self._leases = Leases()
        self._settled = threading.Event()
        self._environment: Environment | None = None
        self._fault: Exception | None = None
        self._lasting_fault: Exception | None = None
        """The cluster's own. Any other fault ends with the runs that met it."""
        self._lock = threading.Lock()
        self._runs: dict[str, _Run] = {}
        self._finished: set[str] = set()
        self._sole: _Sole | None = None
        threading.Thread(target=self._accept, name="accept", daemon=True).start()

    def open(self, outcome: Environment | Exception) -> None:
        """Start answering: with leases, or with the reason why there will be none."""
        if isinstance(outcome, Environment):
            self._environment = outcome
        else:
            self._fault = self._lasting_fault = self.explained(outcome)
        self._settled.set()

    def report(self, fault: Exception, *, may_pass: bool = False) -> None:
        sole, proxy = self._sole, self._environment and self._environment.proxy
        if isinstance(fault, OperatorExited) and sole and proxy and proxy.has_struck(sole.spec):
            # A crash under an injected fault fails that spec, and the run goes on.
            sole.peer.send(Notice(self.explained(fault)))
            return
        with self._lock:
            self._fault = self._fault or fault
            if not (may_pass or isinstance(fault, OperatorExited)):
                self._lasting_fault = self._lasting_fault or fault
            peers = [peer for run in self._runs.values() for peer in run.leases.values()]
        notice = Notice(self.explained(fault))
        for peer in peers:
            peer.send(notice)

    def explained(self, error: Exception) -> Exception:
        """An error that is fit to send. One that we did not foresee leaves its traceback in the log."""
        if not isinstance(error, KubeproofError):
            trace = self._secrecy.text("".join(traceback.format_exception(error)))
            logging.getLogger(__name__).error("unexpected\n%s", trace)
            error = ClusterError(f"the supervisor failed: {type(error).__name__}: {error}")
        return self._secrecy.error(error)

    def forget_dead_runs(self) -> None:
        for name, run in list(self._runs.items()):
            if not run.owner.is_alive():
                self._finish(Finish(name, None))

    def _accept(self) -> None:
        while True:
            threading.Thread(target=self._converse, args=(_Peer(self._listener.accept()),), daemon=True).start()

    def _converse(self, peer: _Peer) -> None:
        with peer.connection, contextlib.suppress(EOFError, ConnectionError):
            request = peer.connection.recv()
            if isinstance(request, Acquire):
                self._serve_lease(peer, request)
            elif isinstance(request, Finish):
                peer.send(self._answer(lambda: self._finish(request)))
            elif isinstance(request, Describe):
                peer.send(self._answer(lambda: self._ready().facts))

    def _ready(self) -> Environment:
        self._settled.wait()
        if self._fault:
            raise self._fault
        assert self._environment
        return self._environment

    def _serve_lease(self, peer: _Peer, request: Acquire) -> None:
        ticket = Ticket(request.exclusive, request.configuration)
        try:
            granted = self._answer(lambda: self._grant(peer, ticket, request))
            peer.send(granted)
            if not isinstance(granted, Exception):
                self._attend(peer, request)
        finally:
            self._leases.release(ticket)
            with self._lock:
                if run := self._runs.get(request.run):
                    run.leases.pop(ticket, None)

    def _grant(self, peer: _Peer, ticket: Ticket, request: Acquire) -> object:
        self._settled.wait()
        with self._lock:
            if request.run in self._finished:
                raise RunAborted("the run has ended")
            if request.run not in self._runs:
                self._welcome(request)
            self._runs[request.run].leases[ticket] = peer
        if not self._leases.acquire(ticket):
            raise RunAborted("the run has ended")
        self._run_operator(request.configuration)
        return self._ready().facts

    def _welcome(self, request: Acquire) -> None:
        if self._lasting_fault:
            raise self._lasting_fault
        if environment := self._environment:
            operator, had_fault = environment.operator, self._fault is not None
            # On a kept cluster each run gets a new process, or it would test the build from before the last edit.
            if not self._runs and operator and (had_fault or operator.facts.run_as == "process"):
                operator.stop()
                operator.forget_builds()
            if not self._runs:
                self._fault = None
            if not self._runs and self._finished:
                self._secrecy.begin_again()
            environment.heartbeats.begin(request.run)
        self._runs[request.run] = _Run(request.owner)

    def _run_operator(self, configuration: str) -> None:
        try:
            self._ready().await_server()
            self._ready().run_operator(configuration)
        except KubeproofError as error:
            self._fault = self._fault or error
            raise

    def _attend(self, peer: _Peer, lease: Acquire) -> None:
        environment = self._environment
        assert environment
        try:
            with self._tapped(peer, lease, environment):
                while not isinstance(request := peer.connection.recv(), Release):
                    peer.send(self._answer(lambda: self._carry_out(request, lease, environment)))
        except (EOFError, ConnectionError):
            # The worker died. Clear its objects away before the next spec can meet them.
            with contextlib.suppress(KubeproofError):
                objects = leftovers.find_objects(environment.client, labels=f"{labels.SPEC}={lease.spec}")
                leftovers.start_removing(environment.client, objects)
            return
        with self._lock:
            if run := self._runs.get(lease.run):
                run.kept_specs += request.keep
        peer.send(None)

    @contextlib.contextmanager
    def _tapped(self, peer: _Peer, lease: Acquire, environment: Environment) -> Iterator[None]:
        proxy = environment.proxy
        if proxy is None:
            yield
            return
        proxy.admit(lease.spec, lease.exclusive)
        if lease.exclusive:
            self._sole = _Sole(peer, lease.spec)
        try:
            yield
        finally:
            proxy.dismiss(lease.spec)
            self._sole = None

    def _carry_out(self, request: object, lease: Acquire, environment: Environment) -> object:
        if isinstance(request, SetOperator):
            if request.running:
                self._run_operator(lease.configuration)
            elif environment.operator:
                environment.operator.stop()
            return None
        assert environment.operator
        assert environment.proxy
        if isinstance(request, Arm):
            return environment.proxy.arm(lease.spec, request.fault, environment.operator)
        if isinstance(request, ReadTraffic):
            return environment.proxy.traffic(lease.spec, request.quiet, request.patience, request.at_least)
        assert isinstance(request, Disarm)
        return environment.proxy.disarm(lease.spec, request.number, request.patience)

    def _finish(self, request: Finish) -> RunSummary:
        with self._lock:
            self._finished.add(request.run)
            run = self._runs.pop(request.run, None)
        for ticket, peer in run.leases.items() if run else ():
            self._leases.cancel(ticket)
            peer.send(Notice(RunAborted("the run has ended")))
        environment = self._environment
        if environment is None:
            return RunSummary()
        if request.run != environment.facts.simulator:
            environment.heartbeats.end(request.run)
        if request.export_logs_to:
            self._export_logs(environment, request.export_logs_to)
        operator = environment.operator
        facts = replace(environment.facts, operator=operator.facts_with_digest() if operator else None)
        fault = self._fault if run else self._lasting_fault
        return RunSummary(facts, run.kept_specs if run else 0, str(self.explained(fault)) if fault else None)

    def _export_logs(self, environment: Environment, destination: Path) -> None:
        private = environment.facts.kubeconfig.parent
        with contextlib.suppress(OSError), tempfile.TemporaryDirectory(dir=private) as raw:
            with contextlib.suppress(KubeproofError, OSError):  # Whatever was written is still of use.
                environment.cluster.export_logs(Path(raw))
            self._secrecy.copy_logs(Path(raw), destination)

    def _answer(self, work: Callable[[], object]) -> object:
        try:
            return work()
        except Exception as error:
            return self.explained(error)
