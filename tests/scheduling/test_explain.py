import json
import shlex
from pathlib import Path

import pytest

from kubeproof.api.documents import read_documents, to_yaml
from kubeproof.system import binaries
from tests.docs.pages import blocks_in, files_in
from tests.samples import pod

PAGE = "docs/guides/scheduling.md"
STORED = Path(__file__).with_name("explain-v1.json")
"""Written by 0.1.0, for the page's example."""


def shape_of(decision):
    fields = [*decision.items(), *(field for row in decision["nodes"].values() for field in row.items())]
    return {decision["version"], *((name, type(value)) for name, value in fields)}


@pytest.fixture
def folder(project):
    for name, text in files_in(PAGE).items():
        project.write(name, text)
    return project


@pytest.mark.nightly
def test_the_walk_through(folder):
    folder.env.pop("KUBEBUILDER_ASSETS", None)  # The page shows the score plugins of the default version.
    _, *command = shlex.split(blocks_in(PAGE, "sh")[0])
    assert folder.kubeproof(*command).expect(0).stdout == blocks_in(PAGE, "text")[0]
    assert (folder.processes(), folder.run_folders()) == ([], [])


def test_the_example_of_a_test(warm_project):
    for name, text in files_in(PAGE).items():
        warm_project.write(name, text)
    warm_project.pytest().expect(0, "1 passed")


@pytest.mark.nightly
def test_a_clusters_own_objects_are_replayed_under_a_users_configuration_and_binary(folder, kube):
    roomy, full = kube.nodes.create(2, allocatable={"cpu": "2"})
    urgent = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "value": 5}
    priority = kube.create(urgent | {"metadata": {"name": kube.name(cluster_wide=True)}})["metadata"]["name"]
    containers = [{"name": "main", "image": "busybox", "resources": {"requests": {"cpu": "1500m"}}}]
    for name, node in (("resident", full), ("web-1", roomy)):
        fields = {"containers": containers, "nodeName": node["metadata"]["name"], "priorityClassName": priority}
        kube.eventually(kube.create(pod(name, **fields, **kube.nodes.placement))).has({"status": {"phase": "Running"}})
    for name, items in (("nodes", [kube.get(roomy), kube.get(full)]), ("pods", kube.list("Pod"))):
        folder.write(f"{name}.yaml", to_yaml({"apiVersion": "v1", "kind": "List", "items": items}))
    folder.write("pod.yaml", to_yaml(kube.get("Pod", "web-1")))
    config = {"clientConnection": {"kubeconfig": "kubeconfig.yaml"}, "profiles": [{"schedulerName": "mine"}]}
    folder.write("my config/config.yaml", to_yaml(config))
    folder.write("mine", f'#!/bin/sh\ntouch ran-here\nexec {binaries.scheduler(None, None)} "$@"\n').chmod(0o755)

    options = ["--nodes=nodes.yaml", "--pods=pods.yaml", "--config=my config/config.yaml", "--scheduler=./mine"]
    finished = folder.kubeproof("explain", "pod.yaml", *options, "--json", "--annotated=placed.yaml").expect(0)
    decision = json.loads(finished.stdout)
    assert decision["selected"] == roomy["metadata"]["name"]
    assert list(decision["nodes"][full["metadata"]["name"]]["rejected_by"]) == ["NodeResourcesFit"]
    assert (folder.folder / "my config/ran-here").exists()
    [placed] = read_documents(folder.folder / "placed.yaml")
    assert (
        placed["metadata"]["annotations"]["kube-scheduler-simulator.sigs.k8s.io/selected-node"] == decision["selected"]
    )


@pytest.mark.nightly
def test_arguments_and_weights_go_to_the_plugin_before_them_and_an_error_is_status_1(folder):
    plugin = "--plugin=nodenumber.py:NodeNumber"
    common = ["explain", "pod.yaml", "--nodes=nodes.yaml", plugin]
    decision = json.loads(folder.kubeproof(*common, plugin, "--arg=reverse=true", "--weight=3", "--json").stdout)
    assert (decision["selected"], decision["nodes"]["node1"]["scores"]["NodeNumber#2"]) == ("node1", 300)
    assert shape_of(json.loads(STORED.read_text())) <= shape_of(decision)
    folder.kubeproof("explain", "pod.yaml", "--nodes=nodes.yaml", "--arg=a=1").expect(4, "must follow the --plugin")
    folder.kubeproof(*common, "--arg=reverse=true\n---\nfalse").expect(4, "holds 2 YAML documents")
    folder.write("nodenumber.py", "class NodeNumber:\n    def score(self, pod, node):\n        return 1 / 0")
    folder.kubeproof(*common).expect(1, "NodeNumber.score(pod2, node", 'nodenumber.py", line 3', "ZeroDivisionError")
