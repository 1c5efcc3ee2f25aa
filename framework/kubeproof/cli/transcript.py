"""Running another kubeproof command, and reading what it prints."""

import signal
import subprocess
import sys
from collections.abc import Callable

_ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def follow(arguments: list[str], on_line: Callable[[str], None]) -> int:
    """Returns its exit status. An interrupt is passed on, and the command is left to clean up and to report."""
    # In a session of its own, or Ctrl-C would reach it twice and the second would cut its cleanup short.
    with subprocess.Popen(
        [sys.executable, "-P", "-u", "-m", "kubeproof", *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        start_new_session=True,
    ) as child:
        heeded = [ending for ending in _ENDINGS if signal.getsignal(ending) != signal.SIG_IGN]  # As under nohup.
        before = {ending: signal.signal(ending, lambda *_: child.send_signal(signal.SIGTERM)) for ending in heeded}
        try:
            for line in child.stdout or ():
                on_line(line)
            return child.wait()
        finally:
            child.terminate()
            for ending, handler in before.items():
                signal.signal(ending, handler)
