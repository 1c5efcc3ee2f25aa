"""Run all suites again and again, each time with another seed. Fail on any red run, and on anything left behind.

Every fifth run uses a kept cluster, which can be searched for objects afterwards.
"""

import argparse
import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from kubeproof.api import Client, describe, dig, uid_of
from kubeproof.supervisor.leftovers import find_objects
from kubeproof.system.processes import poll
from tests.project import Project, client_for

SWEEP_SECONDS = 300  # Kubernetes empties deleted namespaces a few at a time.


@contextlib.contextmanager
def every_core_busy() -> Iterator[None]:
    spin = [sys.executable, "-c", "import os\nparent = os.getppid()\nwhile os.getppid() == parent: pass"]
    spinners = [subprocess.Popen(spin, start_new_session=True) for _ in range(os.cpu_count() or 1)]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


def objects_in(client: Client) -> dict[str, str]:
    # The shared workers get their leases only after a while.
    return {
        uid_of(obj): describe(obj)
        for obj in find_objects(client)
        if not (obj["kind"] == "Lease" and dig(obj, "metadata", "name").startswith("worker-"))
    }


def problems_of(project: Project, seed: int, *, is_busy: bool, is_kept: bool) -> Iterator[str]:
    client = client_for(project.cluster_up("--target=bundled")) if is_kept else None
    try:
        before = objects_in(client) if client else {}
        with every_core_busy() if is_busy else contextlib.nullcontext():
            done = project.run(f"--seed={seed}")
        if done.status or set(project.outcomes.values()) != {"passed"}:
            yield f"status {done.status}\n{done.output}"
        if client and not poll(lambda: objects_in(client).keys() <= before.keys(), SWEEP_SECONDS, every=2):
            yield from (f"left {name}" for uid, name in objects_in(client).items() if uid not in before)
    finally:
        if client:
            project.kubeproof("cluster", "down")
    yield from (f"left the process {process.cmdline()}" for process in project.processes())
    yield from (
        f"left {path}" for path in (*project.scratch.iterdir(), *project.folder.iterdir()) if path != project.out
    )


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m hack.soak", description=__doc__)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--busy-every", type=int, default=4, metavar="N", help="keep every core busy in each Nth run")
    parser.add_argument("--first-seed", type=int, default=1)
    parser.add_argument("--out", type=Path, default=Path("reports/runs/soak"), help="where each run's reports go")
    options = parser.parse_args()
    bad = 0
    for seed in range(options.first_seed, options.first_seed + options.runs):
        is_busy, is_kept, began = seed % options.busy_every == 0, seed % 5 == 0, time.monotonic()
        (folder := options.out.absolute() / str(seed)).mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="kp") as scratch:
            project = Project(folder, Path(scratch))
            project.patience = 1800
            problems = list(problems_of(project, seed, is_busy=is_busy, is_kept=is_kept))
        bad += bool(problems)
        how = ", busy" * is_busy + ", kept cluster" * is_kept
        print(
            f"seed {seed}{how}: {'BAD' if problems else 'clean'} in {time.monotonic() - began:.0f} s",
            *problems,
            sep="\n",
        )
        sys.stdout.flush()
    print(f"{bad} of {options.runs} runs were bad")
    return int(bad > 0)


if __name__ == "__main__":
    sys.exit(main())
