"""This becomes the `sitecustomize` of a Python operator. It runs in the operator's interpreter, not in kubeproof's."""

import atexit
import importlib.machinery
import importlib.util
import json
import shutil
import sys
import threading
import time
import uuid
from pathlib import Path

_SAVE_SECONDS = 0.5  # A process that is killed loses what it has run since.


def _measure(folder: Path) -> None:
    sys.path.append(str(folder / "libraries"))  # The operator's own coverage.py comes first.
    import coverage

    packages = json.loads((folder / "packages.json").read_text())
    others = None if packages else ["*/site-packages/*", "*/dist-packages/*", f"{folder}/*"]
    measuring = coverage.Coverage(data_file=None, config_file=False, source=packages or None, omit=others)
    measuring.set_option("run:disable_warnings", ["no-data-collected", "module-not-imported", "no-ctracer"])
    own, saving = folder / "python" / uuid.uuid4().hex, threading.Lock()
    own.mkdir()
    copies: dict[str, str] = {}

    def save() -> None:
        with saving:
            data = measuring.get_data()
            for file in (each for each in data.measured_files() - copies.keys() if Path(each).is_file()):
                copies[file] = f"{len(copies)}.py"  # kubeproof does not see a container's files.
                shutil.copyfile(file, own / copies[file])
            files = {file: {"copy": copy, "lines": data.lines(file) or []} for file, copy in copies.items()}
            (own / "draft").write_text(json.dumps(files))
            (own / "draft").replace(own / "lines.json")

    def keep_saving() -> None:
        while True:
            time.sleep(_SAVE_SECONDS)
            save()

    threading.Thread(target=keep_saving, daemon=True).start()
    atexit.register(save)
    measuring.start()


def _run_the_hidden_one(site: Path) -> None:
    found = importlib.machinery.PathFinder.find_spec("sitecustomize", [each for each in sys.path if each != str(site)])
    if found and found.loader:
        found.loader.exec_module(importlib.util.module_from_spec(found))


if __name__ == "sitecustomize":
    _run_the_hidden_one(Path(__file__).parent)
    _measure(Path(__file__).parents[1])
