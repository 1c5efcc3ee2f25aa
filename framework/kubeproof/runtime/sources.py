"""Where a container's program and files come from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias


@dataclass(frozen=True)
class Binary:
    """A program of this machine's, in place of the container's own."""

    path: Path
    folder: Path
    """The target file's. The program starts there, unless the container names a working directory."""
    digest: Callable[[], str | None]
    over: Path | str | None = None
    """The image whose other files it has around it, in place of this machine's."""


@dataclass(frozen=True)
class Loan:
    """A folder of this machine's that a container may write to, and that its pod's spec knows nothing of."""

    folder: Path
    target: str
    variables: Callable[[Mapping[str, str]], dict[str, str]]
    """Given the container's own, those to add."""


Source: TypeAlias = Binary | Path | str
"""A binary, an image archive, or an image in a registry."""
