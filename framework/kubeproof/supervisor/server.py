"""Answering the workers of one or more runs."""

import contextlib
import logging
import tempfile
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from multiprocessing.connection import Connection, Listener
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kubeproof.errors import ClusterError, KubeproofError, OperatorExited, RunAborted
from kubeproof.supervisor.environment import Environment
from kubeproof.supervisor.environments import Environments
from kubeproof.supervisor.pool import Need, Pool, Ticket
from kubeproof.supervisor.protocol import Choose, Finish, Notice, Reserve, RunSummary, WorkerId
from kubeproof.supervisor.reservation import ServedReservation
from kubeproof.supervisor.secrecy import Secrecy
from kubeproof.system.processes import Identity, read_from
from kubeproof_reports.output import CLUSTER_LOGS

if TYPE_CHECKING:
    from kubeproof_reports.results import Coverage


@dataclass(eq=False)
class _Peer:
    connection: "Connection[Any, Any]"
    sending: threading.Lock = field(default_factory=threading.Lock)

    def send(self, message: object) -> None:
        with self.sending, contextlib.suppress(OSError):  # Its own thread will see that it is gone.
            self.connection.send(message)


@dataclass
class _Run:
    owner: Identity
    reservations: dict[_Peer, ServedReservation] = field(default_factory=dict)
    chosen: dict[str, Ticket] = field(default_factory=dict)
    """What is kept for each worker."""
    kept_specs: int = 0


class Server:
    def __init__(self, address: str, environments: Environments, secrecy: Secrecy) -> None:
        self._secrecy = secrecy
        self._listener = Listener(address, "AF_UNIX", backlog=128)
        self._environments = environments
        self._pool = Pool(environments.has_room)
        self._error: Exception | None = None
        self._lasting_error: Exception | None = None
        """The cluster's own. Any other error ends with the runs that met it."""
        self._lock = threading.Lock()
        self._runs: dict[str, _Run] = {}
        self._finished: set[str] = set()
        threading.Thread(target=self._accept, name="accept", daemon=True).start()

    def report(self, error: Exception, environment: int | None = None, *, is_lasting: bool = True) -> None:
        """Tell the specs in that environment, or in all. No further spec begins."""
        with self._lock:
            every = [pair for run in self._runs.values() for pair in run.reservations.items()]
        told = {peer: each for peer, each in every if each.token and environment in (None, each.ticket.environment)}
        is_exit = isinstance(error, OperatorExited)
        # A crash that a spec has provoked is that spec's to judge, and the run goes on.
        if not (is_exit and any(each.allows_exits or each.has_met_fault() for each in told.values())):
            self._error = self._error or error
            if is_lasting and not is_exit:
                self._lasting_error = self._lasting_error or error
        notice = Notice(self.explained(error))
        for peer in told:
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
            if isinstance(request, Reserve):
                self._serve_reservation(peer, request)
            elif isinstance(request, Choose):
                self._answer(peer, lambda: self._choose(request))
            elif isinstance(request, Finish):
                self._answer(peer, lambda: self._finish(request))
            else:
                self._answer(peer, lambda: self._working(0).facts)

    def _working(self, number: int) -> Environment:
        environment = self._environments.get(number)
        if self._error:
            raise self._error
        return environment

    def _run_of(self, worker: WorkerId) -> _Run:
        first = self._environments.get(0)
        with self._lock:
            if worker.run in self._finished:
                raise RunAborted("the run has ended")
            if worker.run not in self._runs:
                self._prepare_for_run(first, keeps_operator=worker.keeps_operator)
                first.heartbeats.begin(worker.run)
                self._runs[worker.run] = _Run(worker.owner)
            return self._runs[worker.run]

    def _prepare_for_run(self, environment: Environment, *, keeps_operator: bool) -> None:
        if self._lasting_error:
            raise self._lasting_error
        if self._runs:
            return
        # On a kept cluster each run gets a new process, or it would test the build from before the last edit.
        operator = environment.operator
        if operator and (self._error or (operator.proxy and not (keeps_operator and operator.is_current()))):
            operator.stop()
            operator.forget_builds()
        self._error = None
        if self._finished:
            self._secrecy.begin_again()

    def _choose(self, request: Choose) -> Need | None:
        run, name = self._run_of(request.worker), request.worker.name
        with self._lock:
            if earlier := run.chosen.pop(name, None):
                self._pool.release(earlier)
            if request.worker.run in self._runs and (ticket := self._pool.choose(request.needs, request.backlog)):
                run.chosen[name] = ticket
                return ticket.need
        return None

    def _serve_reservation(self, peer: _Peer, request: Reserve) -> None:
        try:
            run = self._run_of(request.worker)
        except Exception as error:
            peer.send(self.explained(error))
            return
        with self._lock:
            chosen = run.chosen.get(request.worker.name)
            if beside := next((each for each in run.reservations.values() if each.token == request.beside), None):
                ticket = self._pool.hold(beside.ticket)
            elif chosen and chosen.need == request.need:
                ticket = self._pool.hold(chosen)
            else:
                ticket = self._pool.request(request.need, request.backlog)
            memory = partial(self._environments.memory_for_operands, run.owner.pid)
            reservation = run.reservations[peer] = ServedReservation(ticket, self._prepare, memory)
        is_released = False
        try:
            peer.send(None)
            while (call := peer.connection.recv()).method != "release":
                self._answer(peer, lambda: getattr(reservation, call.method)(*call.arguments))
            is_released = True
            with self._lock:
                run.kept_specs += call.arguments[0]
        finally:
            with self._lock:
                del run.reservations[peer]
            try:
                reservation.end(worker_died=not is_released)
            finally:
                self._pool.release(ticket)
        peer.send(None)

    def _prepare(self, ticket: Ticket) -> Environment:
        if (number := self._pool.wait(ticket)) is None:
            raise RunAborted("the run has ended")
        try:
            self._environments.get(number, ticket.need.release)
            self._working(number).await_server()
            self._working(number).run_operator(ticket.need.configuration)
            return self._working(number)
        except KubeproofError as error:
            self._error = self._error or error
            raise

    def _finish(self, request: Finish) -> RunSummary:
        with self._lock:
            self._finished.add(request.run)
            run = self._runs.pop(request.run, None)
            for peer, reservation in run.reservations.items() if run else ():
                self._pool.cancel(reservation.ticket)
                peer.send(Notice(RunAborted("the run has ended")))
            while run and run.chosen:
                self._pool.release(run.chosen.popitem()[1])
        if not self._environments.started:
            return RunSummary()
        first, *others = self._environments.started
        if request.run != first.facts.simulator:
            first.heartbeats.end(request.run)
        coverage = self._write_coverage(request.write_coverage_to) if run and request.write_coverage_to else None
        if request.export_logs_to:
            self._export_logs(first, request, Path(CLUSTER_LOGS))
            for each in others:
                self._export_logs(each, request, Path(CLUSTER_LOGS, each.facts.kubeconfig.parent.name))
        tested = [each.operator for each in self._environments.started if each.operator and not each.has_other_build]
        operator = tested[0].facts_with_digest(tested) if tested else None
        error = self._error if run else self._lasting_error
        explained = str(self.explained(error)) if error else None
        return RunSummary(replace(first.facts, operator=operator), run.kept_specs if run else 0, explained, coverage)

    def _write_coverage(self, out: Path) -> "Coverage | str | None":
        """A Go program writes its counters as it ends, so each operator is stopped."""
        every = ((each, each.operator) for each in self._environments.started if each.operator)
        measured = [(environment, operator, operator.coverage) for environment, operator in every if operator.coverage]
        if not measured:
            return None
        from kubeproof.targets.coverage.summary import write_coverage  # Slow to import.

        try:
            with ThreadPoolExecutor() as threads:
                [*threads.map(lambda each: each[1].stop(), measured)]
            return write_coverage([collector.folder for *_, collector in measured], out)
        except (KubeproofError, OSError, ValueError) as error:
            return self._secrecy.text(str(error))
        finally:
            for _, operator, collector in (each for each in measured if each[0].is_shared):
                collector.clear()
                with contextlib.suppress(KubeproofError):  # What is left to remove may have its finalizers.
                    operator.run(None)

    def _export_logs(self, environment: Environment, request: Finish, subfolder: Path) -> None:
        assert request.export_logs_to
        private = environment.facts.kubeconfig.parent
        with contextlib.suppress(OSError), tempfile.TemporaryDirectory(dir=private) as raw:
            with contextlib.suppress(KubeproofError, OSError):  # Whatever was written is still of use.
                if not request.only_operators:
                    environment.cluster.export_logs(Path(raw))
            if environment.operator and (log := environment.operator.facts.log).exists():
                Path(raw, "operator.log").write_text(read_from(log, 0), encoding="utf-8")
            self._secrecy.copy_logs(Path(raw), request.export_logs_to, subfolder)

    def _answer(self, peer: _Peer, work: Callable[[], object]) -> None:
        try:
            peer.send(work())
        except Exception as error:
            peer.send(self.explained(error))
