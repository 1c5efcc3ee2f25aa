"""enter.py PID COMMAND...: runs a command in the container of that process, with that process's variables.

nsenter can pass on only its own variables, so those of the container, such as LD_PRELOAD, would act on it too.
"""

import ctypes
import os
import signal
import sys
import warnings  # noqa: F401 - os.execvpe imports it, when this machine's files are out of reach.
from pathlib import Path


def main(pid: str, command: list[str]) -> None:
    entries = Path(f"/proc/{pid}/environ").read_bytes().split(b"\0")
    variables = {name: value for name, _, value in (each.partition(b"=") for each in entries) if name}
    # The user namespace comes last, as the rights to enter the others end there.
    names = ("root", "cwd", "ns/ipc", "ns/uts", "ns/pid", "ns/mnt", "ns/user")
    root, workdir, *namespaces = (os.open(f"/proc/{pid}/{name}", os.O_RDONLY) for name in names)
    setns = ctypes.CDLL(None, use_errno=True).setns  # os.setns came with Python 3.12.
    for namespace in namespaces:
        if setns(namespace, 0):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    os.fchdir(root)
    os.chroot(".")
    os.fchdir(workdir)
    if child := os.fork():  # Only a child is in the container's namespace of processes.
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        sys.exit(128 - code if code < 0 else code)
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):  # By Python, and the command would inherit that.
        signal.signal(ignored, signal.SIG_DFL)
    os.execvpe(command[0], command, variables)


if __name__ == "__main__":
    try:
        main(sys.argv[1], sys.argv[2:])
    except OSError as error:
        print(f"cannot run {sys.argv[2]}: {error.strerror}", flush=True)
        sys.exit(127)
