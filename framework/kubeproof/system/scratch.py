"""The temporary folder, where a run keeps its logs and a local cluster its data."""

import shutil
import tempfile

_NEEDED_BYTES = 300 * 2**20  # etcd alone reserves 128 MB for its journal.
_FULL_BYTES = 2**20


def scratch_shortage(needed: int = _NEEDED_BYTES) -> str | None:
    folder = tempfile.gettempdir()
    free = shutil.disk_usage(folder).free
    advice = "make room, or set TMPDIR to another folder"
    return f"the disk of {folder} has only {free >> 20} MiB free; {advice}" if free < needed else None


def scratch_is_full() -> str | None:
    """Then logs are being lost and etcd is about to fail, often without being able to say why."""
    return scratch_shortage(_FULL_BYTES)
