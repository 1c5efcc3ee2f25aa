"""Starting, finding and talking to a supervisor."""

import contextlib
import dataclasses
import queue
import subprocess
import sys
import threading
from collections.abc import Callable
from multiprocessing.connection import Client, Connection
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from filelock import FileLock

from kubeproof.api import Object
from kubeproof.errors import ClusterError, OperatorExited
from kubeproof.faults.fault import Fault, Firing
from kubeproof.faults.journal import OperatorRequest
from kubeproof.faults.traffic import Traffic
from kubeproof.nodes.withheld import Withholding
from kubeproof.runtime.operands import Scope
from kubeproof.settings import Settings
from kubeproof.supervisor.folder import RunFolder
from kubeproof.supervisor.kept import kept_cluster_for
from kubeproof.supervisor.protocol import Call, Facts, Finish, Notice, Reserve, RunSummary
from kubeproof.system.console import say
from kubeproof.system.processes import Identity, last_lines, poll, read_from

if TYPE_CHECKING:
    from kubeproof.targets.inference import Controller


def join(run: str, owner: Identity, settings: Settings) -> RunFolder:
    """The folder of the supervisor that serves this run. The first worker to ask starts or chooses it."""
    folder = RunFolder(run)
    folder.create()
    with FileLock(folder.path / "start.lock"):
        if not folder.read("owner"):
            kept = kept_cluster_for(settings)
            folder.write("owner", str(owner))
            if kept:
                say(f"using the {kept.cluster} cluster kept by `kubeproof cluster up`")
            if kept and settings.target in (None, kept.target):
                folder.write("attached", kept.folder.run)
            else:
                launch(folder, kept.borrowed_by(settings) if kept else settings)
    return RunFolder(folder.read("attached") or run)


def launch(folder: RunFolder, settings: Settings) -> None:
    folder.write("settings", dataclasses.asdict(settings))
    with folder.log.open("ab") as log:
        # In a session of its own: Ctrl-C must leave the cluster standing while the specs clean up.
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "kubeproof.supervisor", folder.run],
            stdin=subprocess.DEVNULL,
            stdout=log,
            start_new_session=True,
        )
    folder.write("supervisor", str(Identity.of(process.pid)))
    threading.Thread(target=process.wait, daemon=True).start()


def ask(folder: RunFolder, request: object) -> Any:
    with _connect(folder) as connection:
        try:
            connection.send(request)
            return _unwrapped(connection.recv())
        except (EOFError, ConnectionError):
            raise _lost(folder) from None


def finish(
    run: str, export_logs_to: Path | None, *, only_operators: bool = False, write_coverage_to: Path | None = None
) -> RunSummary:
    """End the run's part in its supervisor."""
    folder = RunFolder(run)
    serving = RunFolder(folder.read("attached") or run)
    if not serving.read("supervisor"):
        return RunSummary()
    try:
        summary: RunSummary = ask(serving, Finish(run, export_logs_to, only_operators, write_coverage_to))
    except ClusterError as error:
        return RunSummary(error=str(error))
    return summary


class Reservation:
    """A place in the pool for one spec, and its line to the supervisor. It may be made before the spec begins."""

    facts: Facts

    def __init__(self, folder: RunFolder, request: Reserve) -> None:
        self.need = request.need
        self.error: Exception | None = None
        """Set when the operator or the cluster breaks; `on_error` is then called."""
        self.on_error: Callable[[], None] = lambda: None
        self._exits: list[str] | None = None
        self._asking = threading.Lock()
        self._folder = folder
        self._connection = _connect(folder)
        self._answers: queue.SimpleQueue[object] = queue.SimpleQueue()
        self._releasing = False
        threading.Thread(target=self._listen, name="reservation", daemon=True).start()
        self._ask(request)

    def begin(self, token: str, *, is_module: bool = False, module: str | None = None) -> None:
        """Wait for the environment. `module` is the token of the module whose objects this spec shares."""
        self.facts = self._ask(Call("begin", (token, is_module, module)))

    def node_addresses(self, count: int) -> list[str]:
        return cast(list[str], self._ask(Call("node_addresses", (count,))))

    def pod_address(self) -> str:
        return cast(str, self._ask(Call("pod_address", ())))

    def withhold(self, withholding: Withholding) -> None:
        """Until `stop_withholding`, or the reservation's end."""
        self._ask(Call("withhold", (withholding,)))

    def stop_withholding(self, withholding: Withholding, timeout: float = 0) -> bool:
        """Returns whether it held anything up. If it has not yet, that is waited for this long."""
        return cast(bool, self._ask(Call("stop_withholding", (withholding, timeout))))

    def run_operands(self, scope: Scope) -> int:
        """The pods that start there really run, until the reservation ends or `end_operands` is given the number."""
        return cast(int, self._ask(Call("run_operands", (scope,))))

    def end_operands(self, number: int) -> None:
        self._ask(Call("end_operands", (number,)))

    def memory_of_operands(self) -> int:
        """In this environment, in bytes."""
        return cast(int, self._ask(Call("memory_of_operands", ())))

    def memory_for_operands(self) -> float:
        """What --memory leaves for those of all environments."""
        return cast(float, self._ask(Call("memory_for_operands", ())))

    def entries_of(self, claim: Object) -> dict[int, bool]:
        """Of its volume. By inode, whether that is a folder."""
        return cast(dict[int, bool], self._ask(Call("entries_of", (claim,))))

    def cut_off(self, pod: Object) -> None:
        """From every other pod, until `reconnect` or the reservation's end."""
        self._ask(Call("cut_off", (pod,)))

    def reconnect(self, pod: Object) -> None:
        self._ask(Call("reconnect", (pod,)))

    def set_operator(self, running: bool) -> None:
        self._ask(Call("set_operator", (running,)))

    def allow_exits(self, exits: list[str] | None) -> None:
        """Each exit of the operator's is then added to that list, and is no error. None ends that."""
        self._exits = exits
        self._ask(Call("allow_exits", (exits is not None,)))

    def rewind_requests(self) -> None:
        """The next new requests are all that the proxy remembers, also from before this reservation."""
        self._ask(Call("rewind_requests", ()))

    def new_requests(self) -> list[OperatorRequest]:
        return cast(list[OperatorRequest], self._ask(Call("new_requests", ())))

    def install(self, target: Path | None, *, is_upgrade: bool) -> None:
        """None is the run's own target, which the reservation's end brings back too."""
        self._ask(Call("install", (target, is_upgrade)))

    def switch_operator(self, controller: "Controller") -> None:
        """To one of its alternatives."""
        self.facts = self._ask(Call("switch_operator", (controller,)))

    def kill_leader(self) -> Object:
        return cast(Object, self._ask(Call("kill_leader", ())))

    def kill_operator(self) -> None:
        self._ask(Call("kill_operator", ()))

    def arm(self, fault: Fault, scope: str | None = None) -> int:
        """Returns the number by which to disarm it. `scope` is as in `Injection`."""
        return cast(int, self._ask(Call("arm", (fault, scope))))

    def has_struck(self, number: int) -> bool:
        return cast(bool, self._ask(Call("has_struck", (number,))))

    def disarm(self, number: int, timeout: float) -> Firing:
        """Returns once the fault has passed. One that is not yet due is waited for this long."""
        return cast(Firing, self._ask(Call("disarm", (number, timeout))))

    def serve_older_view(self, version: str, seconds: float, group: str | None) -> None:
        """As in `OlderView`."""
        self._ask(Call("serve_older_view", (version, seconds, group)))

    def end_older_view(self) -> int:
        """Returns how many lists were answered from it."""
        return cast(int, self._ask(Call("end_older_view", ())))

    def traffic(self, quiet: float = 0, timeout: float = 0, at_least: dict[str, int] | None = None) -> Traffic:
        """Returns once the operator has reached these counts and then been quiet, or at the timeout."""
        return cast(Traffic, self._ask(Call("traffic", (quiet, timeout, at_least or {}))))

    def release(self, keep: bool = False) -> None:
        """With `keep`, the spec has left its objects for someone to look at."""
        self._releasing = True
        with contextlib.suppress(ClusterError):
            self._ask(Call("release", (keep,)))

    def _ask(self, request: object) -> Any:
        with self._asking:
            try:
                self._connection.send(request)
            except OSError:
                raise _lost(self._folder) from None
            return _unwrapped(self._answers.get())

    def _listen(self) -> None:
        with self._connection, contextlib.suppress(EOFError, OSError):
            while True:
                message = self._connection.recv()
                if isinstance(message, Notice):
                    self._note(message.error)
                else:
                    self._answers.put(message)
        lost = _lost(self._folder) if not self._releasing else ClusterError("the spec has left its environment")
        self._answers.put(lost)
        if not self._releasing:
            self._note(lost)

    def _note(self, error: Exception) -> None:
        if isinstance(error, OperatorExited) and (exits := self._exits) is not None:
            exits.append(str(error))
            return
        self.error = self.error or error
        self.on_error()


def _connect(folder: RunFolder) -> "Connection[Any, Any]":
    connections = []

    def connected_or_dead() -> bool:
        with contextlib.suppress(FileNotFoundError, ConnectionError):
            connections.append(Client(folder.socket, "AF_UNIX"))
        return bool(connections) or not folder.living("supervisor")

    poll(connected_or_dead, 120, every=0.05)
    if not connections:
        raise _lost(folder)
    return connections[0]


def _unwrapped(answer: object) -> object:
    if isinstance(answer, Exception):
        raise answer
    return answer


def _lost(folder: RunFolder) -> ClusterError:
    output = ""
    with contextlib.suppress(OSError):
        output = read_from(folder.log, 0)
    return ClusterError(f"the supervisor, which runs the cluster, has gone{last_lines(output)}")
