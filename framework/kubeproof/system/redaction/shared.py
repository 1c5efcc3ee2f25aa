"""The secrets that any process of a run has met, and the plain texts that it has sent.

One spec's Secret may turn up in the log that another one dumps.
"""

import contextlib
import json
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from kubeproof.api import Object
from kubeproof.system.redaction.finding import Secret, bodies_in_json_patch, secrets_in
from kubeproof.system.redaction.plain import Plain, plain_in, without_generated

_CORE_PATH = re.compile(r"/api/v1/(?:namespaces/[^/]+/)?(secrets|configmaps)\b")
_KINDS = {"secrets": "Secret", "configmaps": "ConfigMap"}
# Large, and full of fields named like secrets. An OpenAPI document has no kind.
_DESCRIBE_THE_API = (None, "APIGroupDiscoveryList", "APIResourceList", "CustomResourceDefinition")


class SharedSecrets:
    """A file in the supervisor's private folder, beside the cluster's credentials. Any thread may add to it."""

    def __init__(self, folder: Path) -> None:
        self.own: set[Secret | Plain] = set()
        """What was added through this object."""
        self.names: set[str] = set()
        """Of the objects that the server has answered with."""
        self._path = folder / "secrets.jsonl"
        self._position = 0

    def add(self, secrets: Iterable[Secret | Plain]) -> None:
        if new := set(secrets) - self.own:
            self.own |= new
            # In one write, which no other process can split. On a full disk `own` still serves this process.
            with contextlib.suppress(OSError), open(self._path, "ab", buffering=0, opener=_private) as file:
                file.write(json.dumps([*new]).encode() + b"\n")

    def sent(self, path: str, body: object, patched: Object | None) -> None:
        found = _CORE_PATH.match(path)
        kind = found and _KINDS[found[1]]
        bodies = [*bodies_in_json_patch(body, patched)] if isinstance(body, list) else [body]
        secrets = [secret for each in bodies for secret in secrets_in(each, kind)]
        self.add([*secrets, *without_generated(plain_in(bodies, kind))])

    def received(self, answer: Object) -> None:
        if answer.get("kind") not in _DESCRIBE_THE_API:
            self.add(secrets_in(answer))
        items = answer.get("items")
        for obj in items if isinstance(items, list) else [answer]:
            metadata = obj.get("metadata") if isinstance(obj, dict) else None
            if isinstance(metadata, dict) and "name" in metadata:
                self.names.update((metadata["name"], metadata.get("namespace", "")))
                self.names.add(str(obj.get("apiVersion")).partition(".")[0])  # Its product's, as in example.com/v1.

    def news(self) -> Iterator[Secret | Plain]:
        """What anyone has added since the last call."""
        with contextlib.suppress(OSError), self._path.open("rb") as file:
            file.seek(self._position)
            for line in file:
                if line.endswith(b"\n"):  # Otherwise it is still being written.
                    self._position += len(line)
                    with contextlib.suppress(ValueError):
                        yield from (Secret(*each) if each[1:] else Plain(*each) for each in json.loads(line))

    def clear(self) -> None:
        """Only while no other process reads it."""
        self._path.unlink(missing_ok=True)
        self.own, self._position = set(), 0


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
