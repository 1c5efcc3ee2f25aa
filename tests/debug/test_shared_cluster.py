"""Which Secrets the supervisor reads on a cluster that others use too."""

from contextlib import ExitStack

from kubeproof import labels
from kubeproof.api import reference, with_labels
from kubeproof.supervisor.secrecy import Secrecy
from kubeproof.system.processes import poll
from tests.debug.canaries import canary
from tests.project import PATIENCE, client_for


def test_those_of_the_target_and_of_kubeproofs_namespaces_however_brief_and_no_others(kept_cluster, tmp_path):
    client, secrecy = client_for(kept_cluster.kubeconfig), Secrecy(tmp_path)

    def namespace(name, marks):
        exits.callback(client.delete, client.create(with_labels(reference("v1", "Namespace", name), marks)))

    def secret(place):
        return client.create(reference("v1", "Secret", "s", place) | {"stringData": {"p": canary(place)}})

    with ExitStack() as exits:
        for name in ("of-the-target", "of-a-stranger", "of-an-upgrade"):
            namespace(name, {})
        watching = client_for(kept_cluster.kubeconfig)
        with secrecy.installing(watching):
            watching.create(reference("v1", "ConfigMap", "installed", "of-the-target"))
        secrecy.watch(watching, exits, everywhere=False)
        with secrecy.installing(watching):
            watching.create(reference("v1", "ConfigMap", "installed", "of-an-upgrade"))
        secret("of-a-stranger"), secret("of-the-target"), secret("of-an-upgrade")
        own = [f"of-a-spec-{number}" for number in range(5)]
        for name in own:
            namespace(name, {labels.RUN: "abcdef"})
            client.delete(secret(name))
        read = ["of-the-target", "of-an-upgrade", *own]
        assert poll(lambda: all(secrecy.text(canary(each)) == "[redacted]" for each in read), PATIENCE)
        assert canary("of-a-stranger") not in (tmp_path / "secrets.jsonl").read_text()
