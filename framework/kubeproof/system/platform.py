"""Which systems kubeproof runs on."""

import os
import sys

UNSUPPORTED = (
    "kubeproof needs Linux or macOS, for process groups and Unix sockets; on Windows, run it inside WSL 2"
    if sys.platform in ("win32", "cygwin")
    else None
)
"""What to tell the user, before any module that needs POSIX is imported."""

_MACHINE = "" if UNSUPPORTED else os.uname().machine
ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}.get(_MACHINE, _MACHINE)
"""As Go and images name it."""
