"""How much memory operands take. Only the agent can tell, as it alone sees their volumes."""

import contextlib
import shutil
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import psutil


class Usage(NamedTuple):
    resident: int = 0
    """Of their processes, with each shared page as often as it is mapped."""
    proportional: int = 0
    """The same, with each shared page divided among those that map it."""
    files: int = 0
    """In volumes, and in the containers' own layers. Both lie in memory."""

    @property
    def own(self) -> int:
        return self.proportional + self.files


def usage_of(programs: list[int], volumes: Path) -> Usage:
    every, children = {}, defaultdict[int, list[int]](list)
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):  # It has just ended.
            every[process.pid] = process
            children[process.ppid()].append(process.pid)
    pids = [each for each in programs if each in every]
    for pid in pids:
        pids += children[pid]
    files = shutil.disk_usage(volumes).used
    for pid in programs:
        with contextlib.suppress(OSError):  # It has just ended.
            files += shutil.disk_usage(f"/proc/{pid}/root").used
    return usage_of_processes(every[pid] for pid in pids)._replace(files=files)


def usage_of_processes(processes: Iterable[psutil.Process]) -> Usage:
    sizes = []
    for process in processes:
        with contextlib.suppress(psutil.Error):
            sizes.append(process.memory_full_info())
    return Usage(sum(each.rss for each in sizes), sum(each.pss for each in sizes))
