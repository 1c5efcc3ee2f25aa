import pytest

from kubeproof.clusters.watch_list import must_be_off
from kubeproof.system import binaries


@pytest.mark.parametrize(
    ("asked", "fetched"),
    [(None, "1.34.3"), ("1.33", "1.33.4"), ("1.32", "1.32.3"), ("1.32.2", "1.32.2"), ("1.29", "1.29.4")],
)
def test_a_version_resolves_to_a_patch_that_was_tested(asked, fetched):
    assert binaries.packaged_version(asked) == fetched


@pytest.mark.parametrize("asked", ["1.35", "1.34.1", "1.34.30", "1.330", "2.0"])
def test_any_other_comes_from_its_project(asked):
    assert binaries.packaged_version(asked) is None


@pytest.mark.parametrize(
    ("programs", "version", "asked", "is_used"),
    [
        (binaries.CONTROL_PLANE, "1.33.1", None, True),
        (binaries.CONTROL_PLANE, "1.33.1", "1.33", True),
        (binaries.CONTROL_PLANE, "1.33.1", "1.34", False),
        (binaries.CONTROL_PLANE, "1.24.1", None, False),
        (("etcd", "kube-apiserver", "kubectl"), "1.33.1", None, False),
    ],
)
def test_envtests_variable_counts_only_where_it_would_do(tmp_path, monkeypatch, programs, version, asked, is_used):
    for name in programs:
        (tmp_path / name).write_text(f"#!/bin/sh\necho Kubernetes v{version}")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("KUBEBUILDER_ASSETS", str(tmp_path))
    assert (binaries.control_plane(asked, None, fetch=False) == tmp_path) == is_used


@pytest.mark.parametrize(("cluster", "fetched"), [("v1.31.14", "1.31.4"), ("v1.34.0", "1.34.3"), ("v1.36.1", "1.34.3")])
def test_every_cluster_has_a_scheduler_of_no_newer_minor_version(cluster, fetched):
    assert binaries.packaged_version(binaries.nearest_version(cluster)) == fetched


@pytest.mark.parametrize(
    ("etcd", "is_too_old"),
    [((3, 4, 30), True), ((3, 4, 31), False), ((3, 5, 0), True), ((3, 5, 12), True), ((3, 5, 13), False)],
)
def test_watch_list_is_turned_off_only_for_an_etcd_that_kubernetes_distrusts(etcd, is_too_old):
    assert must_be_off((1, 32, 0), etcd) == is_too_old
    assert not must_be_off((1, 26, 1), etcd)  # It would refuse to start with a gate that it does not know.
