"""What import-linter's layers leave open: the imports within a layer, and those under TYPE_CHECKING."""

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
