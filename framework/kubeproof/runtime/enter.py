"""enter.py PID SETTINGS COMMAND...: runs a command in the container of that process, as the container was started.

nsenter can pass on only its own variables, so those of the container, such as LD_PRELOAD, would act on it too.
"""

import ctypes
import fcntl
import marshal
import os
import signal
import sys
import termios
import warnings  # noqa: F401 - os.execvpe imports it, when this machine's files are out of reach.

_DROP_CAPABILITY, _CAPABILITIES = 24, 64


def main(pid: str, settings: str, command: list[str]) -> None:
    with open(settings, "rb") as file:  # noqa: PTH123 - pathlib takes longer to import than all else here.
        variables, workdir, user = marshal.load(file)
    with open(f"/proc/{pid}/status") as file:  # noqa: PTH123
        allowed = next(int(line.split()[1], 16) for line in file if line.startswith("CapBnd"))
    # The user namespace comes last, as the rights to enter the others end there.
    names = ("root", "ns/ipc", "ns/uts", "ns/pid", "ns/mnt", "ns/user")
    root, *namespaces = (os.open(f"/proc/{pid}/{name}", os.O_RDONLY) for name in names)
    libc = ctypes.CDLL(None, use_errno=True)
    for namespace in namespaces:
        if libc.setns(namespace, 0):  # os.setns came with Python 3.12.
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    os.fchdir(root)
    os.chroot(".")
    os.chdir(workdir)
    if child := os.fork():  # Only a child is in the container's namespace of processes.
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        os._exit(128 - code if code < 0 else code)
    os.setsid()
    if os.isatty(0):
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    for number in range(_CAPABILITIES):
        if not allowed >> number & 1:
            libc.prctl(_DROP_CAPABILITY, number, 0, 0, 0)
    if user:
        uid, gid, groups = user
        os.setgroups(groups)
        os.setgid(gid)
        os.setuid(uid)
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):  # By Python, and the command would inherit that.
        signal.signal(ignored, signal.SIG_DFL)
    os.execvpe(command[0], command, variables)


if __name__ == "__main__":
    try:
        main(sys.argv[1], sys.argv[2], sys.argv[3:])
    except OSError as error:
        print(f"cannot run {sys.argv[3]}: {error.strerror}", file=sys.stderr, flush=True)
        os._exit(127)
