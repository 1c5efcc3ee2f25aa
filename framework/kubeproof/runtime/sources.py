"""Where a container's program and files come from."""

from collections.abc import Callable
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


Source: TypeAlias = Binary | Path | str
"""A binary, an image archive, or an image in a registry."""
