"""How much memory operands take. Only the agent can tell, as it alone sees their volumes."""

import contextlib
import shutil
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import psutil


class Usage(NamedTuple):
    resident: int = 0
    """Of their processes, with each shared page as often as it is mapped."""
    own: int = 0
    """What would be free without them: their private pages, and the volumes."""


def usage_of(programs: list[int], volumes: Path) -> Usage:
    every, children = {}, defaultdict[int, list[int]](list)
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):  # It has just ended.
            every[process.pid] = process.memory_info()
            children[process.ppid()].append(process.pid)
    pids = [each for each in programs if each in every]
    for pid in pids:
        pids += children[pid]
    private = sum(every[pid].rss - every[pid].shared for pid in pids)
    return Usage(sum(every[pid].rss for pid in pids), private + shutil.disk_usage(volumes).used)
