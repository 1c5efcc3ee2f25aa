"""Other clients of the spec, through kube.kubeconfig."""

import subprocess

import pytest

from kubeproof.api import Forbidden, reference
from kubeproof.clusters.kubeconfig import chosen_entries, write_kubeconfig
from kubeproof.expect.failure import ExpectationFailed
from kubeproof.system import binaries
from tests.project import client_for
from tests.samples import config_map


def at(number):
    return {"data": {"n": str(number)}}


def test_each_write_of_kubectl_is_the_specs(kube):
    made = kube.create(config_map("map", n="0"))
    for number in (1, 2):
        patch = ["patch", "configmap", "map", f'--patch={{"data": {{"n": "{number}"}}}}']
        where = [f"--kubeconfig={kube.kubeconfig}", f"--namespace={kube.namespace}"]
        subprocess.run([binaries.tool("kubectl", None), *where, *patch], check=True)
    for old in (0, 1):
        with pytest.raises(ExpectationFailed):
            kube.eventually(made, timeout=0).has(at(old))
    kube.eventually(made).has(at(2))


def test_a_librarys_writes_end_what_came_before_and_keep_their_own_brief_states(kube):
    made, library = kube.create(config_map("map", n="0")), client_for(kube.kubeconfig)
    for number in (1, 2):
        library.patch(made, at(number))
    with pytest.raises(ExpectationFailed, match="before the spec's last write"):
        kube.eventually(made, timeout=0).has(at(0))
    kube.eventually(made).has(at(1))
    kube.eventually(made).has(at(2))
    library.patch(made, at(3))
    with pytest.raises(ExpectationFailed):
        kube.eventually(made, timeout=0).has(at(2))


def test_reads_and_a_client_that_watches_end_nothing(kube):
    made, operator = kube.create(config_map("map", n="0")), client_for(kube.kubeconfig)
    operator.get(made)
    events = operator.stream(operator.resource(made).path(kube.namespace), what="watch", query={"watch": "true"})
    operator.patch(made, at(1))
    events.close()
    kube.eventually(made, timeout=0).has(at(0))


def test_another_token_has_only_its_own_rights(kube, client, tmp_path):
    kube.create(reference("v1", "ServiceAccount", "weak"))
    path = client.resource("v1/ServiceAccount").path(kube.namespace, "weak", "token")
    token = client.call("POST", path, what="issue a token", body={"spec": {}})["status"]["token"]
    write_kubeconfig(tmp_path / "config", chosen_entries(str(kube.kubeconfig))[0], {"token": token})
    with pytest.raises(Forbidden, match="weak"):
        client_for(tmp_path / "config").list("v1/Secret")
