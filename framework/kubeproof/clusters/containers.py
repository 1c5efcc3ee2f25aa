"""Into the containers of a pod that really runs, by kubectl."""

import re
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from kubeproof.api import Object, describe, name_of, namespace_of
from kubeproof.errors import ClusterError
from kubeproof.system import binaries

_EXITED = re.compile(r"command terminated with exit code (\d+)\n\Z")
_LISTENING = re.compile(r"Forwarding from 127\.0\.0\.1:(\d+)")


class Outcome(NamedTuple):
    exit_code: int
    stdout: str
    stderr: str


def execute(
    kubectl: list[str], pod: Object, words: list[str], container: str, given: str | None, seconds: float
) -> Outcome:
    options = [f"--container={container}", *(["--stdin"] if given is not None else [])]
    line = [*kubectl, f"--namespace={namespace_of(pod)}", "exec", *options, f"pod/{name_of(pod)}", "--", *words]
    try:
        done = subprocess.run(line, input=(given or "").encode(), capture_output=True, timeout=seconds)
    except subprocess.TimeoutExpired:
        raise ClusterError(f"{words[0]} did not end in {describe(pod)} within {seconds:g} s") from None
    stdout, stderr = (each.decode(errors="replace") for each in (done.stdout, done.stderr))
    if not done.returncode:
        return Outcome(0, stdout, stderr)
    if not (exited := _EXITED.search(stderr)):
        raise ClusterError(f"cannot run {words[0]} in {describe(pod)}: {stderr.strip()}")
    return Outcome(int(exited[1]), stdout, stderr[: exited.start()])


@contextmanager
def forwarded(kubectl: list[str], pod: Object, port: int) -> Iterator[int]:
    options = [f"--namespace={namespace_of(pod)}", "--address=127.0.0.1"]
    line = [*kubectl, "port-forward", *options, f"pod/{name_of(pod)}", f":{port}"]
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(line, text=True, **streams) as process:  # type: ignore[call-overload]
        try:
            if not (listening := _LISTENING.search(first := process.stdout.readline())):
                raise ClusterError(f"cannot forward a port to {describe(pod)}: {first.strip()}")
            threading.Thread(target=process.stdout.read, daemon=True).start()  # It notes each connection.
            yield int(listening[1])
        finally:
            process.kill()


def kubectl_for(kubeconfig: Path, assets: str | None) -> list[str]:
    return [str(binaries.tool("kubectl", assets)), f"--kubeconfig={kubeconfig}"]
