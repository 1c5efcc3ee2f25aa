"""What real operands cost."""

import os
import shlex
import signal
import subprocess
import time
from collections.abc import Iterator

from hack.bench.figure import Figure
from hack.bench.running import PROGRAMS, Broken


def sample_up() -> Iterator[Figure]:
    """`kubeproof check` on KUBEPROOF_TARGET, until it says that the sample's real pods are up.

    Its images must be cached. With KUBEPROOF_KIND, which holds further options or nothing, kind does it too.
    """
    if "KUBEPROOF_TARGET" not in os.environ:
        raise Broken("KUBEPROOF_TARGET names no target file")
    yield (local := Figure("On the local cluster", [_seconds_until_up()], "s"))
    if (options := os.environ.get("KUBEPROOF_KIND")) is not None:
        yield (kind := Figure("On kind", [_seconds_until_up("--cluster=kind", *shlex.split(options))], "s"))
        yield Figure("The local cluster is faster by", [kind.value / local.value], "times", at_least=2)


def _seconds_until_up(*options: str) -> float:
    target, began, said = f"--target={os.environ['KUBEPROOF_TARGET']}", time.monotonic(), ""
    command = [str(PROGRAMS / "kubeproof"), "check", target, "--focus=OP-01", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, process_group=0) as run:
        for line in run.stdout or ():
            said += line
            if " is up, with " in line:
                seconds = time.monotonic() - began
                os.killpg(run.pid, signal.SIGINT)
                run.communicate()
                return seconds
    raise Broken(said)
