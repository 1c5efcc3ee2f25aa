"""What import-linter's layers leave open: the imports within a layer, and those under TYPE_CHECKING."""

import subprocess
import sys
from graphlib import TopologicalSorter

import grimp
import pytest

PACKAGES = ["kubeproof", "kubeproof_e2e", "kubeproof_operator", "kubeproof_reports"]


@pytest.fixture(scope="module")
def imports():
    """By module, wherever in it the import stands."""
    graph = grimp.build_graph(*PACKAGES, cache_dir=None)
    return {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}


def test_there_is_no_import_circle(imports):
    assert len(imports) > 200
    TopologicalSorter(imports).prepare()  # Its CycleError lists the modules.


def test_the_core_reaches_scheduling_only_through_kube_scheduler(imports):
    importers = {module for module, others in imports.items() if any("kubeproof.scheduling" in each for each in others)}
    assert {module for module in importers if ".scheduling" not in module} == {"kubeproof.kube.kube"}


@pytest.mark.parametrize("module", ["plugin.running.worker", "plugin.reporting.session_end", "supervisor.__main__"])
def test_a_run_without_an_operator_or_reports_does_not_import_their_libraries(module):
    code = f"import sys, kubeproof.{module}; print(*sys.modules)"
    loaded = {*subprocess.check_output([sys.executable, "-c", code], text=True).split()}
    assert "urllib3" in loaded
    assert not loaded & {"aiohttp", "jinja2", "kubernetes", "rattler"}
