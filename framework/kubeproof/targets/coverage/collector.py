"""The folder into which an operator's processes write their counters, and the variables that make them do so."""

import json
import os
import shutil
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path

from kubeproof.errors import BadInput
from kubeproof.system.processes import poll

GO, PYTHON = "go", "python"
_SITE, _LIBRARIES = "site", "libraries"


class Collector:
    def __init__(self, folder: Path, packages: list[str]) -> None:
        """`packages` are a Python operator's own, by name or by folder."""
        self.folder = folder
        for name in (GO, PYTHON, _SITE):
            (folder / name).mkdir(parents=True)
        shutil.copyfile(Path(__file__).with_name("python_hook.py"), folder / _SITE / "sitecustomize.py")
        (folder / "packages.json").write_text(json.dumps(packages))
        library = find_spec("coverage")
        assert library
        assert library.origin
        shutil.copytree(Path(library.origin).parent, folder / _LIBRARIES / "coverage")

    def variables(self, seen_as: Path, present: Mapping[str, str | None]) -> dict[str, str]:
        """To add to those that are `present`, for a process to which the folder is at `seen_as`."""
        path = os.pathsep.join(filter(None, [str(seen_as / _SITE), present.get("PYTHONPATH")]))
        return {"GOCOVERDIR": str(seen_as / GO), "PYTHONPATH": path}

    def require_signs(self, seconds: float) -> None:
        """Once the operator has started. Either language leaves a file before its own code runs."""
        if not poll(lambda: any(any((self.folder / name).iterdir()) for name in (GO, PYTHON)), seconds):
            raise BadInput(
                "coverage cannot be measured: the operator is neither Go that was built with `go build -cover`, "
                "nor Python that honours PYTHONPATH"
            )

    def clear(self) -> None:
        for name in (GO, PYTHON):
            shutil.rmtree(self.folder / name)
            (self.folder / name).mkdir()
