"""The supervisor's part in redaction: it meets the target's secrets and the operator's, and hands out logs."""

import contextlib
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING, Any

from kubeproof.api import Client, Event, Object, Watch, dig, uid_of
from kubeproof.errors import KubeproofError
from kubeproof.system.redaction.finding import Secret, secrets_in, secrets_in_environment, secrets_in_variable
from kubeproof.system.redaction.redactor import Redactor
from kubeproof.system.redaction.shared import SharedSecrets

if TYPE_CHECKING:
    from kubeproof.targets.target import Target

_CATCH_UP_SECONDS = 2


class Secrecy:
    def __init__(self, folder: Path) -> None:
        self.known = SharedSecrets(folder)
        self._redactor = Redactor(secrets_in_environment(os.environ))
        self._redactor.names = self.known.names
        self._lock = threading.Lock()
        self._watches: list[Watch] = []
        self._namespaces: set[str] = set()
        self._of_target: set[Secret] = set()
        self._in_cluster: dict[str, list[Secret]] = {}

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

    def watch(self, client: Client, exits: ExitStack, *, everywhere: bool) -> None:
        """Call it once the target is installed. Of someone else's cluster only the target's namespaces are read."""
        self._of_target = set(self.known.own)
        for namespace in [None] if everywhere else sorted(self._namespaces):
            with contextlib.suppress(KubeproofError):  # These credentials may not read Secrets.
                watch = Watch(client, "v1/Secret", self._note, namespace=namespace).start()
                exits.callback(watch.stop)
                self._watches.append(watch)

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
                for watch in self._watches:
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

    def copy_logs(self, source: Path, destination: Path) -> None:
        for log in source.rglob("*"):
            if log.is_file():
                copy = destination / log.relative_to(source)
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_text(self.text(log.read_text("utf-8", "replace")), "utf-8")

    def _note(self, events: list[Event]) -> None:
        with self._lock:
            for event in events:
                self.known.received(event.object)
                self._in_cluster[uid_of(event.object)] = list(secrets_in(event.object))
                if event.deleted:
                    del self._in_cluster[uid_of(event.object)]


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
