"""The file lock by which a spec's own writes wait for a fault to pass."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from kubeproof.faults.request import Request


@dataclass(frozen=True)
class WriteLock:
    path: Path

    def close(self, except_for: str | None) -> IO[str]:
        """Wait for the writes under way, and keep out new ones but to one resource, until the file is closed."""
        file = self.path.open("r+")
        fcntl.flock(file, fcntl.LOCK_EX)
        file.write(except_for or "")
        file.truncate()
        return file

    @contextmanager
    def writing(self, api_path: str = "") -> Iterator[None]:
        with self.path.open() as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                if not api_path or file.read() != Request.of("PUT", api_path).plural:
                    fcntl.flock(file, fcntl.LOCK_SH)
            yield
