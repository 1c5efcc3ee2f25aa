"""The output of one run of a container. That of the install's is also copied to the operator's log."""

import contextlib
import threading
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path

from kubeproof.system.processes import last_lines, read_from

_LONGEST = 64 << 20
_CUT_SHORT = b"kubeproof: the rest of this log is left out, as it has passed 64 MiB\n"


class Log:
    def __init__(self, path: Path, copy: Callable[[bytes], None]) -> None:
        self._path = path
        self._copy = copy
        self._file = path.open("wb", buffering=0)
        self._changed = threading.Condition()

    def write(self, line: bytes) -> None:
        with self._changed, contextlib.suppress(OSError, ValueError):  # The disk is full, or the run has ended.
            if (size := self._file.tell()) < _LONGEST:
                self._file.write(line if size + len(line) < _LONGEST else line + _CUT_SHORT)
            self._changed.notify_all()
        self._copy(line)

    def close(self) -> None:
        with self._changed:
            self._file.close()
            self._changed.notify_all()

    def read(self, *, tail: int | None, follow: bool) -> Iterator[bytes]:
        with self._path.open("rb") as file:
            yield from file if tail is None else deque(file, tail)
            while follow:
                with self._changed:
                    self._changed.wait_for(lambda: self._file.closed or self._file.tell() > file.tell())
                    follow = not self._file.closed
                yield from file

    def ending(self) -> str:
        """The end of a sentence that quotes it."""
        return last_lines(read_from(self._path, 0, 2**16))
