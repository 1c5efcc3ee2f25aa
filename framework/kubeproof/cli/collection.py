"""Having pytest collect suites, and nothing that lies around them."""

import contextlib
import io
import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from kubeproof.errors import BadInput, ClusterError
from kubeproof.suites import suite_named

if TYPE_CHECKING:
    from kubeproof.plugin.collection.marker import Spec

ONLY_OUR_PLUGIN = ["--disable-plugin-autoload", "-pkubeproof"]


def suite_arguments(suites: Iterable[str]) -> list[str]:
    """Has pytest collect these suites, whatever configuration lies around the user or the installed package."""
    folders = [suite_named(name).folder for name in suites]
    root = os.path.commonpath([folder.parent for folder in folders])
    isolation = [f"--config-file={os.devnull}", f"--rootdir={root}", f"--confcutdir={_cut(folders)}"]
    return [*map(str, folders), *isolation, "-pno:cacheprovider"]


def _cut(folders: list[Path]) -> Path:
    """pytest loads each conftest.py above a suite, except those above the one folder that it is given."""
    strays = {parent for folder in folders for parent in folder.parents if (parent / "conftest.py").is_file()}
    for folder in folders:
        if strays <= set(folder.parents):
            return folder
    files = ", ".join(sorted(str(stray / "conftest.py") for stray in strays))
    raise BadInput(f"pytest cannot be kept from loading all of {files}; take these suites one at a time")


def collect(suites: Iterable[str], options: Iterable[str] = ()) -> "list[Spec]":
    import pytest  # `kubeproof run` starts its cluster before it pays for this.

    from kubeproof.plugin.collection.marker import spec_of

    items: list[pytest.Item] = []

    class Collector:
        def pytest_collection_finish(self, session: pytest.Session) -> None:
            items.extend(session.items)

    forget_pytest_settings()
    arguments = [*suite_arguments(suites), *ONLY_OUR_PLUGIN, "--collect-only", "-q", "--assert=plain", *options]
    with contextlib.redirect_stdout(io.StringIO()) as transcript:
        status = pytest.main(arguments, [Collector()])
    if status == pytest.ExitCode.NO_TESTS_COLLECTED:
        raise BadInput("the selection matches no spec")
    if status != pytest.ExitCode.OK:
        raise ClusterError(f"the suites could not be collected:\n{transcript.getvalue()}")
    return sorted(map(spec_of, items), key=lambda spec: (spec.suite or "", spec.id))


def forget_pytest_settings() -> None:
    for name in [name for name in os.environ if name.startswith("PYTEST_")]:
        del os.environ[name]
