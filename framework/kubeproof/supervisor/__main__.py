"""The supervisor's life: start everything, serve until told to stop or orphaned, undo everything."""

import os
import signal
import sys
import threading
import time
from contextlib import ExitStack

from kubeproof.clusters.base import EnvironmentSetup
from kubeproof.errors import ClusterError
from kubeproof.settings import Settings
from kubeproof.supervisor.environment import Environment
from kubeproof.supervisor.folder import RunFolder
from kubeproof.supervisor.secrecy import Secrecy
from kubeproof.supervisor.server import Server
from kubeproof.system.redaction.finding import secrets_in_environment
from kubeproof.system.scratch import scratch_is_full


class _Stop(BaseException):
    """Raised in the main thread, so that even a start in progress is unwound."""


def main(folder: RunFolder) -> None:
    secrecy = Secrecy(folder.path)
    server = Server(folder.socket, secrecy)
    settings = Settings(**folder.read("settings"))
    try:
        with ExitStack() as exits:
            try:
                signal.signal(signal.SIGTERM, _stop)
                threading.Thread(target=_watch_owners, args=(folder, server), daemon=True).start()
                setup = EnvironmentSetup(folder.run, settings, folder.path, folder.children, exits, server.report)
                server.open(_start(setup, folder, secrecy))
                while True:
                    time.sleep(0.1)  # A signal that another thread receives does not end a longer wait.
            except _Stop:
                pass
    except Exception as error:
        folder.write("problem", str(server.explained(error)))
    if _is_orphaned(folder):
        folder.erase()


def _start(setup: EnvironmentSetup, folder: RunFolder, secrecy: Secrecy) -> Environment | Exception:
    try:
        for other in RunFolder.all():
            if other.is_abandoned():
                other.erase()
        if folder.read("eager"):  # Runs from other shells will dump the log of an operator that inherits this one's.
            secrecy.known.add(secrets_in_environment(os.environ))
        environment = Environment(setup, secrecy)
        if folder.read("eager"):
            environment.run_operator()
        return environment
    except Exception as error:
        return error
    finally:
        # Progress has gone to the user's terminal. Let go of it, or a pipe would stay open as long as we live.
        sys.stderr.flush()
        os.dup2(sys.stdout.fileno(), sys.stderr.fileno())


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
            server.report(ClusterError(full), may_pass=True)
        time.sleep(0.25)
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)


if __name__ == "__main__":
    main(RunFolder(sys.argv[1]))
