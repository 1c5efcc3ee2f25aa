import json

from kubeproof.api import is_terminating, reference
from tests.project import client_for

SPECS = """
    import json, pathlib, pytest

    def role(kube, **metadata):
        metadata["name"] = kube.name(cluster_wide=True)
        return kube.create({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": metadata})

    @pytest.mark.parametrize("passes", [True, False])
    def test_makes_things(kube, passes):
        made = [role(kube), *kube.nodes.create(), role(kube, finalizers=["example.com/forever"])]
        pathlib.Path(f"{passes}.json").write_text(json.dumps([kube.namespace, made]))
        assert passes
"""


def test_all_that_a_spec_made_is_removed_whether_it_passed_or_not(warm_project, kept_cluster):
    warm_project.write("test_it.py", SPECS)
    warm_project.pytest("--kube-timeout=cleanup=0.1").expect(
        1, "1 failed, 1 passed", "nothing removed example.com/forever"
    )
    client = client_for(kept_cluster.kubeconfig)
    for passes in (True, False):
        namespace, made = json.loads((warm_project.folder / f"{passes}.json").read_text())
        assert [client.find(obj) for obj in made] == [None] * 3
        left = client.find(reference("v1", "Namespace", namespace))
        assert left is None or is_terminating(left)
