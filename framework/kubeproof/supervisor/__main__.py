"""The supervisor's life: start everything, serve until told to stop or orphaned, undo everything."""

import os
import signal
import sys
import threading
import time
from contextlib import closing, suppress

from kubeproof.errors import ClusterError
from kubeproof.supervisor.environments import Environments
from kubeproof.supervisor.folder import RunFolder
from kubeproof.supervisor.secrecy import Secrecy
from kubeproof.supervisor.server import Server
from kubeproof.system.redaction.finding import secrets_in_environment
from kubeproof.system.scratch import scratch_is_full


class _Stop(BaseException):
    """Raised in the main thread, so that even a start in progress is unwound."""


def main(folder: RunFolder) -> None:
    secrecy = Secrecy(folder.path)
    environments = Environments(folder, secrecy)
    server = Server(folder.socket, environments, secrecy)
    try:
        with closing(environments), suppress(_Stop):
            signal.signal(signal.SIGTERM, _stop)
            threading.Thread(target=_watch_owners, args=(folder, server), daemon=True).start()
            for other in RunFolder.all():
                if other.is_abandoned():
                    other.erase()
            if folder.read("eager"):  # Runs from other shells dump the log of an operator that inherits this one's.
                secrecy.known.add(secrets_in_environment(os.environ))
            environments.start_next(server.report)
            # Progress has gone to the user's terminal. Let go of it, or a pipe would stay open as long as we live.
            sys.stderr.flush()
            os.dup2(sys.stdout.fileno(), sys.stderr.fileno())
            while signal.getsignal(signal.SIGTERM) is _stop:  # Python drops a _Stop that is raised in a finalizer.
                environments.start_next(server.report)
    except Exception as error:
        folder.write("problem", str(server.explained(error)))
    if _is_orphaned(folder):
        folder.erase()


def _stop(*_: object) -> None:
    signal.signal(signal.SIGTERM, lambda *_: None)
    raise _Stop


def _is_orphaned(folder: RunFolder) -> bool:
    return bool(folder.read("owner")) and not folder.living("owner") and not folder.read("kept")


def _watch_owners(folder: RunFolder, server: Server) -> None:
    """No portable event tells of the death of a process that is not our child, or of a disk that has filled."""
    while folder.path.exists() and not _is_orphaned(folder):
        server.forget_dead_runs()
        if full := scratch_is_full():
            server.report(ClusterError(full), is_lasting=False)
        time.sleep(0.25)
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)


if __name__ == "__main__":
    main(RunFolder(sys.argv[1]))
