"""Running a kube-scheduler binary."""

import json
import re
from collections.abc import Callable
from pathlib import Path

from kubeproof.api import Object
from kubeproof.api.documents import read_documents, to_yaml
from kubeproof.errors import BadInput, ClusterError, KubeproofError
from kubeproof.system.processes import Child, read_from, run

_COMMON = ("--secure-port=0", "--leader-elect=false")
_LOGGING = ("--logging-format=json", "-v=10")  # No lower level gives the scores.


class SchedulerProcess:
    def __init__(self, binary: Path, folder: Path, cwd: Path, registry: Path) -> None:
        self.log = folder / "scheduler.log"
        self._binary = binary
        self._folder = folder
        self._cwd = cwd
        self._registry = registry

    def completed(self, config: Object) -> Object:
        """The configuration with the binary's defaults filled in."""
        result = self._folder / "completed.yaml"
        try:
            run([*self._command(config), f"--write-config-to={result}"], cwd=self._cwd, seconds=120)
        except ClusterError as error:
            raise _explained(str(error)) from None
        completed: Object = read_documents(result)[0]
        return completed

    def start(self, config: Object, on_exit: Callable[[KubeproofError], None]) -> Child:
        def report(how: str) -> None:
            # Its log holds whole pods at this level, so only its complaints are quoted.
            complaints = [text for line in read_from(self.log, 0, 2**16).splitlines() if (text := _complaint(line))]
            on_exit(_explained("\n  | ".join([how.partition(";")[0], *complaints[-5:]])))

        command = [*self._command(config), *_LOGGING]
        return Child("the scheduler", command, log=self.log, registry=self._registry, cwd=self._cwd, on_exit=report)

    def _command(self, config: Object) -> list[str | Path]:
        (self._folder / "config.yaml").write_text(to_yaml(config), encoding="utf-8")
        return [self._binary, f"--config={self._folder / 'config.yaml'}", *_COMMON]


def _complaint(line: str) -> str | None:
    try:
        entry = json.loads(line)
        return f"{entry['msg']}: {entry['err']}"[:600]
    except ValueError:
        return None if '"msg":' in line or line.endswith('"}') else line[:600]
    except (KeyError, TypeError):
        return None


def _explained(report: str) -> KubeproofError:
    if missing := re.search(r'\\?"(\w+)\\?" does not exist', report):
        return BadInput(
            f"the configuration enables {missing[1]}, which this scheduler binary lacks. Name a binary that has it "
            "compiled in; a Python plugin is given as a plugin, and does not belong in the configuration"
        )
    is_config = re.search(r"strict decoding error|initializing profiles|Invalid value|cannot unmarshal", report)
    return BadInput(report) if is_config else ClusterError(report)
