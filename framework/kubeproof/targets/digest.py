"""Telling which build of an operator runs."""

import hashlib
import os
import re
import shutil
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from kubeproof.api import Object
from kubeproof.targets.schema import Process
from kubeproof.targets.target import Target
from kubeproof.targets.variables import Variables

# The digest of one of these would be the same whichever operator it ran.
_LAUNCHER = re.compile(
    r"(python|pypy|node|deno|bun|java|dotnet|ruby|perl|php|(ba|da|z)?sh|pwsh|env|sudo|nice|timeout|unshare"
    r"|go|dlv|cargo|make|mvn|gradle|npm|npx|uvx?|poetry|pipenv|kopf|(ansible|helm|shell)-operator|docker|podman)[\d.]*"
)


def process_digest(target: Target, process: Process, variables: Variables) -> str | None:
    """None if the command only launches the operator, and no artifact is named."""
    if process.artifact is not None:
        return artifact_digest(target, "run.process.artifact", variables.expand(process.artifact))
    program = variables.expand(process.command[0])
    if _LAUNCHER.fullmatch(Path(program).name):
        return None
    search = variables.expand(process.env.get("PATH"))
    found = shutil.which(target.resolve(program) if "/" in program else program, path=search)
    return artifact_digest(target, "run.process.command", str(found)) if found else None


def program_digest(target: Target, program: Path, artifact: str | None) -> str | None:
    """Of a `binary`."""
    if artifact:
        return artifact_digest(target, "run.pods.artifact", artifact)
    return None if _LAUNCHER.fullmatch(program.name) else artifact_digest(target, "run.pods.binary", str(program))


def artifact_digest(target: Target, field: str, artifact: str) -> str:
    path = target.resolve(artifact)
    try:
        if not path.is_dir():
            return f"sha256:{_checksum(path)}"
        names = sorted(os.fsencode(file.relative_to(path)) for file in _sources(path))
        lines = [b"%s  %s\n" % (_checksum(path / os.fsdecode(name)).encode(), name) for name in names]
    except OSError as error:
        raise target.wrong(field, f"cannot read {error.filename}: {error.strerror}") from None
    if not lines:
        raise target.wrong(field, f"{path} holds no files")
    return f"sha256:{hashlib.sha256(b''.join(lines)).hexdigest()}"


def image_digest(container_status: Object) -> str | None:
    """As the node's runtime reports it, since a tag may have moved. A simulated pod has run no image."""
    found = re.search(r"sha256:[0-9a-f]{64}$", container_status.get("imageID", ""))
    return found[0] if found and not container_status.get("containerID", "").startswith("simulated://") else None


def _sources(folder: Path) -> Iterator[Path]:
    """Leaves out what changes by running: caches, hidden files and kubeproof's own reports."""
    for path in folder.iterdir():
        if path.name.startswith(".") or path.name == "__pycache__":
            continue
        if path.is_file():
            yield path
        elif path.is_dir() and not (path / ".kubeproof").exists():
            yield from _sources(path)


def _checksum(file: Path) -> str:
    status = file.stat()
    return _checksum_once(file, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


@cache  # A run starts a binary of a hundred megabytes many times.
def _checksum_once(file: Path, _state: object) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()
