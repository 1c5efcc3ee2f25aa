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
    volumes: int = 0

    @property
    def own(self) -> int:
        return self.proportional + self.volumes


def usage_of(programs: list[int], volumes: Path) -> Usage:
    every, children = {}, defaultdict[int, list[int]](list)
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):  # It has just ended.
            every[process.pid] = process
            children[process.ppid()].append(process.pid)
    pids = [each for each in programs if each in every]
    for pid in pids:
        pids += children[pid]
    return usage_of_processes(every[pid] for pid in pids)._replace(volumes=shutil.disk_usage(volumes).used)


def usage_of_processes(processes: Iterable[psutil.Process]) -> Usage:
    sizes = []
    for process in processes:
        with contextlib.suppress(psutil.Error):
            sizes.append(process.memory_full_info())
    return Usage(sum(each.rss for each in sizes), sum(each.pss for each in sizes))
