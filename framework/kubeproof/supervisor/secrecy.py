"""The supervisor's part in redaction: it meets the target's secrets and the operator's, and hands out logs."""

import contextlib
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING, Any

from kubeproof import labels
from kubeproof.api import Client, Event, Object, Watch, dig, is_terminating, name_of, namespace_of, uid_of
from kubeproof.api.documents import read_documents
from kubeproof.api.objects import version_of
from kubeproof.api.watch import ordinal
from kubeproof.errors import KubeproofError
from kubeproof.system.redaction.finding import (
    Secret,
    secrets_in,
    secrets_in_environment,
    secrets_in_values,
    secrets_in_variable,
)
from kubeproof.system.redaction.plain import Plain
from kubeproof.system.redaction.redactor import Redactor
from kubeproof.system.redaction.shared import SharedSecrets
from kubeproof_reports import output

if TYPE_CHECKING:
    from kubeproof.targets.target import Target

_CATCH_UP_SECONDS = 2
_ENDING_WATCHED = 16


class _WatchSince(Watch):
    """After its first list it goes back to `since`, for the Secrets that have come and gone meanwhile."""

    since = ""

    def _list(self) -> None:
        super()._list()
        if 0 < ordinal(self.since) < ordinal(self._version):
            self._version = self.since
        self.since = ""


class _Watches:
    """Those of one cluster's Secrets, by namespace. None stands for all."""

    def __init__(self, client: Client, note: Callable[[list[Event]], None], forget: Callable[[str], None]) -> None:
        self.running: dict[str | None, Watch] = {}
        self._client = client
        self._note = note
        self._forget = forget
        self._lasting: set[str | None] = set()
        self._ending: deque[str] = deque()
        self._lock = threading.Lock()
        self._is_stopped = False

    def add_lasting(self, namespace: str | None) -> None:
        with self._lock:
            self._lasting.add(namespace)
            self._start(namespace)

    def follow(self, events: list[Event]) -> None:
        """Each watch takes a thread and a connection, and namespaces may linger by the hundred as they terminate.

        No Secret can be created in those, so only the latest are watched, for events that are still on their way.
        """
        for event in events:
            name = name_of(event.object)
            with self._lock:
                if name in self._ending and not is_terminating(event.object) and not event.deleted:
                    self._ending.remove(name)  # It has been made anew.
                if event.previous is None:
                    self._start(name, since=version_of(event.object))
                if (
                    (event.deleted or is_terminating(event.object))
                    and name in self.running
                    and name not in (*self._lasting, *self._ending)
                ):
                    self._ending.append(name)
                if len(self._ending) > _ENDING_WATCHED:
                    self.running.pop(oldest := self._ending.popleft()).stop()
                    self._forget(oldest)

    def stop(self) -> None:
        self._is_stopped = True
        for watch in self.running.copy().values():
            watch.stop()

    def _start(self, namespace: str | None, since: str = "") -> None:
        if not (self._is_stopped or self.running.keys() & {None, namespace}):
            with contextlib.suppress(KubeproofError):  # These credentials may not read Secrets.
                watch = _WatchSince(self._client, "v1/Secret", self._note, namespace=namespace)
                watch.since = since
                self.running[namespace] = watch.start()


class Secrecy:
    def __init__(self, folder: Path) -> None:
        self.known = SharedSecrets(folder)
        self._redactor = Redactor(secrets_in_environment(os.environ))
        self._redactor.names = self.known.names
        self._lock = threading.Lock()
        self._watches: dict[Client, _Watches] = {}
        self._namespaces: set[str] = set()
        self._of_target: set[Secret | Plain] = set()
        self._in_cluster: dict[tuple[str | None, str], list[Secret]] = {}

    @contextlib.contextmanager
    def installing(self, client: Client) -> Iterator[None]:
        """Note the secrets in what the target installs, and where it does."""

        def received(answer: Object) -> None:
            self.known.received(answer)
            # Heartbeats and the simulated kubelet use the same client meanwhile.
            if answer.get("kind") not in ("Lease", "Pod") and (namespace := dig(answer, "metadata", "namespace")):
                self._namespaces.add(namespace)

        client.on_sent, client.on_received = self.known.sent, received
        try:
            yield
        finally:
            client.on_sent = client.on_received = None
            if watches := self._watches.get(client):  # An upgrade may bring another namespace.
                for namespace in sorted(self._namespaces):
                    watches.add_lasting(namespace)

    def watch(self, client: Client, exits: ExitStack, *, everywhere: bool) -> None:
        """Call it once the target is installed. Unless `everywhere`, only its namespaces and kubeproof's are read."""
        self._of_target = set(self.known.own)
        watches = self._watches[client] = _Watches(client, self._note, self._forget)
        exits.callback(watches.stop)
        for namespace in [None] if everywhere else sorted(self._namespaces):
            watches.add_lasting(namespace)
        if not everywhere:
            with contextlib.suppress(KubeproofError):  # These credentials may not list namespaces.
                exits.callback(Watch(client, "v1/Namespace", watches.follow, labels=labels.RUN).start().stop)

    def begin_again(self) -> None:
        """On a kept cluster, so that a run neither hides nor indexes what earlier ones left behind."""
        with self._lock:
            self._redactor.learn(self.known.news())  # The cluster's logs go back further than the run.
            self.known.clear()
            self.known.add(self._of_target.union(*self._in_cluster.values()))

    def _catch_up(self) -> None:
        """An operator may create a Secret, print it and die before the watch has told of it."""

        def read() -> None:
            with contextlib.suppress(KubeproofError):
                for watches in self._watches.copy().values():
                    for watch in watches.running.copy().values():
                        self._note([Event(obj, None) for obj in watch.snapshot()])

        reader = threading.Thread(target=read, name="read Secrets", daemon=True)
        reader.start()
        reader.join(_CATCH_UP_SECONDS)  # A server that hangs must not hold up the news of it.

    def text(self, text: str) -> str:
        with self._lock:
            self._redactor.learn([*self.known.news(), *self.known.own.copy()])
            return self._redactor.text(text)

    def error(self, error: Exception) -> Exception:
        if "\n" in str(error):  # It quotes a program's output.
            self._catch_up()
        return type(error)(*(self.text(each) if isinstance(each, str) else each for each in error.args))

    def copy_logs(self, source: Path, out: Path, subfolder: Path) -> None:
        for log in source.rglob("*"):
            if log.is_file():
                output.write(out, subfolder / log.relative_to(source), self.text(log.read_text("utf-8", "replace")))

    def _note(self, events: list[Event]) -> None:
        with self._lock:
            for event in events:
                self.known.received(event.object)
                key = namespace_of(event.object), uid_of(event.object)
                self._in_cluster[key] = list(secrets_in(event.object))
                if event.deleted:
                    del self._in_cluster[key]

    def _forget(self, namespace: str) -> None:
        with self._lock:
            self._in_cluster = {key: each for key, each in self._in_cluster.items() if key[0] != namespace}


def secrets_of(target: "Target") -> Iterator[Secret]:
    """Those in its parameters, its charts' values, and the operator's command, environment and files."""
    given = {name: os.environ.get(name) or each.default or "" for name, each in target.file.parameters.items()}

    def filled(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: filled(each) for key, each in value.items()}
        if isinstance(value, list):
            return [filled(each) for each in value]
        return Template(value).safe_substitute(given) if isinstance(value, str) and "${" in value else value

    process = target.file.run.process
    configurations = target.configurations.values()
    for variables in (given, process.env if process else {}, *(each.env | each.files for each in configurations)):
        for name, value in filled(variables).items():
            yield from secrets_in_variable(name, value)
    yield from secrets_in(filled(target.file.model_dump(include={"install", "run", "configurations"})))
    for chart in (step.helm for step in target.file.install if step.helm):
        yield from secrets_in_values(filled(chart.values))
        for file in chart.values_files:
            with contextlib.suppress(KubeproofError):  # The install will say what is wrong with it.
                yield from secrets_in_values(read_documents(target.resolve(filled(file)), strict=False))
