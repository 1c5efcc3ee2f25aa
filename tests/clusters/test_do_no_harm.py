"""On a cluster that other people use, kubeproof changes only what is its own. All is seen from outside."""

import contextlib
import signal
import subprocess
import sys

import pytest

from kubeproof import read_manifests
from kubeproof.api import is_terminating, name_of, reference, uid_of
from kubeproof.api.definitions import await_served, is_definition
from kubeproof.system.processes import poll
from tests.clusters.bystander import PREFIX, AuditedCluster, Bystander, is_write
from tests.conftest import project_in
from tests.mutants.operator import SitesMutant
from tests.project import PATIENCE, finish

NAMESPACES = ["theirs", "default", "team-a"]
QUICK = ["--dialect=operator.patience=1.5", "--dialect=operator.resync=1", "--out=out"]
TARGET = """
    version: 1
    implementation: {{name: sites}}
    install: {install}
    run: {run}
    suites: {{operator: {{dialect: {{samples: [sites/sample.yaml]}}}}}}
"""
PROCESS = {
    "install": "[{manifests: sites/install.yaml}]",
    "run": "{process: {command: [sites/manager], ready: {log: started}, "
    "serviceAccount: {namespace: sites, name: sites}}}",
}
INSTALLED = {"install": "[]", "run": "{installed: {}}"}
ONE_NAMESPACE = (
    "manager.py",
    "def reconcile(key):\n",
    'def reconcile(key):\n    if key[0] != "team-a":\n        return\n',
)
SITE = reference("sites.example.com/v1", "Site", "prod", "theirs") | {"spec": {"image": "web", "content": "x"}}
OWN_NAMESPACE = reference("v1", "Namespace", "sites")
DEFINITION = reference("apiextensions.k8s.io/v1", "CustomResourceDefinition", "sites.sites.example.com")


@pytest.fixture(scope="module")
def audited(tmp_path_factory):
    with project_in(tmp_path_factory.mktemp("audited")) as project:
        cluster = AuditedCluster(project)
        cluster.client.create(reference("v1", "Namespace", "theirs"))
        yield cluster


@pytest.fixture
def cluster(audited):
    audited.new_requests()
    yield audited
    remove_sites(audited.client)


def remove_sites(client):
    """As a user does, with the commands that kubeproof has printed."""
    if definition := client.find(DEFINITION):
        for site in client.list("sites.example.com/v1/Site"):
            client.patch(site, {"metadata": {"finalizers": None}})
        client.delete(definition)
        assert poll(lambda: not client.find(DEFINITION), PATIENCE)
    for obj in (*client.list("apps/v1/Deployment", "sites"), *client.list("v1/ConfigMap", "team-a")):
        if not name_of(obj).startswith(PREFIX):
            client.delete(obj)
    assert poll(lambda: not is_terminating(client.find(OWN_NAMESPACE) or OWN_NAMESPACE), PATIENCE)


def plant(project, way, *edits):
    SitesMutant("", edits, {}, "").plant(project.folder)
    sample = project.folder / "sites/sample.yaml"
    sample.write_text(sample.read_text().replace("{name: shop}", "{name: shop, namespace: team-a}"))
    project.write("target.yaml", TARGET.format(**way))


def install(cluster, project, *kinds):
    cluster.client.apply(OWN_NAMESPACE)
    for obj in read_manifests(project.folder / "sites/install.yaml"):
        if is_definition(obj):
            await_served(cluster.client, cluster.client.create(obj), PATIENCE)
        elif obj["kind"] in kinds:
            cluster.client.apply(obj)


@contextlib.contextmanager
def their_operator(cluster, project):
    install(cluster, project)
    env = project.env | {"KUBECONFIG": str(cluster.kubeconfig)}
    with subprocess.Popen([sys.executable, project.folder / "sites/manager.py"], env=env) as operator:
        try:
            yield
        finally:
            operator.kill()


def assert_unharmed(cluster, bystander):
    requests = cluster.new_requests()
    written = [each for each in requests if is_write(each)]
    assert written, "the audit log must see the run"
    assert [f"{each['verb']} {each['requestURI']}" for each in written if PREFIX in each["requestURI"]] == []
    assert bystander.lost() == []
    ours = (each for each in requests if each["user"]["username"].endswith(":guest"))
    secrets = [each for each in ours if each["objectRef"]["resource"] == "secrets" and not is_write(each)]
    everywhere = [each for each in secrets if "namespace" not in each["objectRef"]]
    own_reads = (each["requestURI"] for each in everywhere if each["userAgent"] != "sites")
    assert [each for each in own_reads if "labelSelector=kubeproof.dev" not in each] == []
    assert [each["requestURI"] for each in secrets if each["objectRef"].get("namespace") == "theirs"] == []


def kill_all(project, process):
    for each in project.processes():
        each.kill()
    finish(process)


def test_check_leaves_alone_what_appears_beside_its_sample(cluster, project):
    plant(project, INSTALLED, ONE_NAMESPACE)
    with Bystander(cluster.client, NAMESPACES) as bystander, their_operator(cluster, project):
        finished = project.kubeproof("check", "--target=target.yaml", "--focus=OP-(01|04)", *cluster.options, *QUICK)
    assert_unharmed(cluster, bystander)
    assert finished.status == 0, finished.output
    assert cluster.client.list("sites.example.com/v1/Site") == []


def test_a_killed_run_is_cleaned_but_for_what_others_have_come_to_use(cluster, project):
    plant(project, PROCESS)
    client = cluster.client
    with Bystander(client, NAMESPACES) as bystander:
        process = project.start("kubeproof", "check", "--target=target.yaml", "--focus=OP-02", *cluster.options, *QUICK)

        def held():
            sites = client.list("sites.example.com/v1/Site") if client.find(DEFINITION) else []
            return [each for each in sites if each["metadata"].get("finalizers")]

        assert poll(lambda: client.list("v1/Secret", fields="metadata.name=shop-login") and held(), PATIENCE)
        kill_all(project, process)
        theirs, labels = client.create(SITE), client.get(DEFINITION)["metadata"]["labels"]
        copied = reference("v1", "ConfigMap", f"{PREFIX}copy", "theirs")
        copied["metadata"]["labels"] = labels
        bystander.made += [theirs, client.create(copied)]
        [stuck, *_] = (each for each in held() if name_of(each) == "shop")
        finished = project.kubeproof("clean", *cluster.options, "--timeout=cleanup=7")
    assert_unharmed(cluster, bystander)
    finished.expect(
        3,
        "leaving CustomResourceDefinition sites.sites.example.com: Site prod in theirs would go with it",
        f"leaving ConfigMap {PREFIX}copy in theirs: it has kubeproof's label, but kubeproof did not create it",
        f"kubectl -n {stuck['metadata']['namespace']} patch site.sites.example.com shop --type=merge",
    )
    assert "sites.example.com/role" in client.get(stuck)["metadata"]["finalizers"]
    assert not is_terminating(client.get(DEFINITION))


@pytest.mark.parametrize(("way", "command"), [(INSTALLED, "check"), (PROCESS, "check"), (PROCESS, "run")])
def test_an_operator_with_users_is_refused_before_anything_is_made(cluster, project, way, command):
    plant(project, way)
    install(cluster, project)
    before = cluster.client.create(SITE)
    project.write("test_it.py", "def test_it(kube):\n    assert kube.namespace")
    selection = ["test_it.py"] if command == "run" else []
    finished = project.kubeproof(command, *selection, "--target=target.yaml", *cluster.options, "--out=out")
    finished.expect(4, "this cluster has Site prod in theirs, which kubeproof did not create")
    written = {each["objectRef"]["resource"] for each in cluster.new_requests() if is_write(each)}
    assert written <= ({"leases"} if command == "run" else set())
    assert cluster.client.get(SITE) == before


@pytest.mark.parametrize("name", ["sites", "another-release"])
def test_no_second_copy_is_started_beside_an_installed_operator(cluster, project, name):
    plant(project, PROCESS)
    install(cluster, project, "ServiceAccount", "ClusterRole", "ClusterRoleBinding")
    [deployment] = (obj for obj in read_manifests(project.folder / "sites/install.yaml") if obj["kind"] == "Deployment")
    deployment["metadata"]["name"] = name
    cluster.client.create(deployment)
    project.write("test_it.py", "def test_it(kube):\n    assert kube.namespace")
    finished = project.run("test_it.py", "--target=target.yaml", *cluster.options)
    finished.expect(4, f"Deployment {name} in sites is already in the cluster and runs this operator")


def test_only_a_finalizer_that_guards_nothing_is_lifted(cluster, project):
    specs = """
        def test_it(kube):
            for name, finalizer in ("toy", "example.com/hold"), ("real", "buckets.acme.io/empty"):
                metadata = {"name": name, "namespace": "theirs", "finalizers": [finalizer]}
                kube.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})
    """
    project.write("test_it.py", specs)
    finished = project.run("test_it.py", *cluster.options, "--timeout=cleanup=1")
    finished.expect(0, "ConfigMap real in theirs is held by buckets.acme.io/empty", "kubectl -n theirs patch configmap")
    assert cluster.client.find(reference("v1", "ConfigMap", "toy", "theirs")) is None
    real = cluster.client.get(reference("v1", "ConfigMap", "real", "theirs"))
    assert real["metadata"]["finalizers"] == ["buckets.acme.io/empty"]
    cluster.client.patch(real, {"metadata": {"finalizers": None}})


@pytest.mark.nightly
def test_whole_runs_beside_a_bystander_also_when_they_are_interrupted(cluster, project):
    project.patience = 1800
    bundled = [*cluster.options, "--webhook-host=127.0.0.1"]
    check = ["check", "--target=target.yaml", *cluster.options, *QUICK, "--budget=90"]

    def pods():
        return {uid_of(pod) for pod in cluster.client.list("v1/Pod") if not name_of(pod).startswith(PREFIX)}

    with Bystander(cluster.client, NAMESPACES, pause=0.5) as bystander:
        plant(project, PROCESS, ONE_NAMESPACE)
        checked = project.kubeproof(*check)
        assert checked.status in (0, 1), checked.output
        project.run(*bundled).expect(0)
        for arguments in (check, ["run", *bundled, "--out=out"]):
            for stop in (lambda run: (run.send_signal(signal.SIGINT), finish(run)), lambda run: kill_all(project, run)):
                earlier, process = pods(), project.start("kubeproof", *arguments)
                assert poll(lambda: pods() - earlier, PATIENCE)  # noqa: B023
                stop(process)
                project.kubeproof("clean", *cluster.options)
                remove_sites(cluster.client)
    assert_unharmed(cluster, bystander)
