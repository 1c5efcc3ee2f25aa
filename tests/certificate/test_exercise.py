"""Which passes count: real runs of a suite whose specs reach the operator in every way, and in none."""

import shutil

import pytest
import yaml

from kubeproof.plugin.running.admission import covers, selects
from tests.certificate import vendor
from tests.project import ROOT, client_for
from tests.targets.test_process import HOOK

FILES = {
    "site/widgets/test_widgets.py": """
        import pytest
        from kubeproof import ApiError, conformance
        from kubeproof.scheduling import load_plugin
        from tests.project import client_for
        from tests.samples import config_map

        def spec(id):
            return conformance(id, feature="basics", requirement="It MUST.")

        def secret(name):
            return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}}

        def another_operator_writes(kube, obj):
            client_for(kube.kubeconfig).named("another").patch(obj, {"metadata": {"labels": {"done": "yes"}}})

        @spec("written")
        def test_written(kube):
            kube.eventually(kube.create(secret("asks"))).has({"metadata": {"labels": {"done": "yes"}}})

        @spec("admitted")
        def test_admitted(kube):
            assert kube.create(config_map("map"))["data"]["stamp"] == "plain"

        @spec("only-watched")
        def test_only_watched(kube):
            kube.delete(kube.create(secret("silent")))

        @spec("webhook-may-be-ignored")
        def test_webhook_may_be_ignored(kube):
            kube.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "account"}})

        @spec("no-cluster")
        def test_no_cluster():
            pass

        @spec("another-writes-a-map")
        def test_another_writes_a_map(kube):
            another_operator_writes(kube, kube.create(config_map("map")))

        @spec("another-writes-a-secret")
        def test_another_writes_a_secret(kube):
            another_operator_writes(kube, kube.create(secret("silent")))

        @spec("stock-scheduler")
        def test_stock_scheduler(kube):
            kube.scheduler(load_plugin(kube.dialect["stock"]))

        @spec("own-plugin")
        def test_own_plugin(kube):
            kube.scheduler(load_plugin(kube.dialect["plugin"]))

        @spec("own-profile")
        def test_own_profile(kube):
            kube.scheduler(config={"profiles": [kube.dialect["profile"]]})
    """,
    "plugin.py": "class Flat:\n    def score(self, pod, node):\n        return 1",
    "operator/main.py": """
        import os, pathlib, runpy
        from kubeproof.api import Client, Connection, Watch

        def on_events(events):
            for event in events:
                if event.object["metadata"]["name"] == "asks" and event.previous is None:
                    client.patch(event.object, {"metadata": {"labels": {"done": "yes"}}})

        client = Client(Connection(pathlib.Path(os.environ["KUBECONFIG"])))
        Watch(client, "v1/Secret", on_events).start()
        runpy.run_path("operator/stamper.py")
    """,
    "hook.yaml": HOOK
    + """\
      - name: optional.example.com
        admissionReviewVersions: [v1]
        sideEffects: None
        failurePolicy: Ignore
        clientConfig: {service: {namespace: stamper, name: stamper}}
        objectSelector: {matchExpressions: [{key: kubeproof.dev/spec, operator: Exists}]}
        rules: [{apiGroups: [""], apiVersions: [v1], resources: [serviceaccounts], operations: [CREATE]}]
    """,
    "target.yaml": """
        version: 1
        implementation: {name: widgeteer}
        parameters:
          PLUGIN: {description: a plugin, default: plugin.py, path: true}
        install: [{manifests: hook.yaml}]
        run:
          process:
            command: ["${python}", operator/main.py, "${port.webhook}", "${webhook.certs}"]
            artifact: operator
            ready: {log: serving}
          installed:
            deployment: {namespace: default, name: widgeteer}
        suites:
          scheduling: {}
          widgets:
            dialect:
              stock: kubeproof.scheduling:NodeNumber
              plugin: ${PLUGIN}:Flat
              profile: {plugins: {score: {disabled: [{name: ImageLocality}]}}}
    """,
}
DEPLOYMENT = """
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: widgeteer, namespace: default}
  spec:
    selector: {matchLabels: {app: widgeteer}}
    template:
      metadata: {labels: {app: widgeteer}}
      spec: {containers: [{name: main, image: widgeteer}]}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata: {name: widgeteer}
  rules: [{apiGroups: [""], resources: [configmaps], verbs: [patch]}]
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata: {name: widgeteer}
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: widgeteer}
  subjects: [{kind: ServiceAccount, namespace: default, name: default}]
"""


@pytest.fixture
def project(warm_project):
    vendor.install(warm_project)
    for name, text in FILES.items():
        warm_project.write(name, text)
    shutil.copy(ROOT / "tests/targets/stamper.py", warm_project.folder / "operator")
    return warm_project


def exercised(project):
    assert set(project.outcomes.values()) == {"passed"}
    return {id: spec.exercised for id, spec in project.specs.items()}


def test_a_certificate_counts_only_what_reached_the_process_or_the_dialect(project):
    project.kubeproof("catalogue").expect(0)
    finished = project.kubeproof("certify", "--target=target.yaml", "-n0", "--out=out")
    finished.expect(0, "leaving out scheduling", "which 6 of the passes did not exercise", "Result:    partial")
    assert exercised(project) == {
        "written": "operator",
        "admitted": "operator",
        "only-watched": "nothing",
        "webhook-may-be-ignored": "nothing",
        "no-cluster": "nothing",
        "another-writes-a-map": "nothing",
        "another-writes-a-secret": "nothing",
        "stock-scheduler": "nothing",
        "own-plugin": "dialect",
        "own-profile": "dialect",
    }
    [suite] = yaml.safe_load((project.out / "conformance.yaml").read_text())["suites"]
    assert suite["core"]["statistics"] == {"passed": 4, "failed": 0, "skipped": 0, "unexercised": 6}
    assert "without exercising the operator" in (project.out / "report.html").read_text()
    # With no --catalogue, as the suite is installed.
    project.kubeproof("verify", "out").expect(0, "unexercised: another-writes-a-map", "say nothing of the build")


def test_a_deployment_is_credited_only_with_what_its_account_may_write(project, kept_cluster):
    client = client_for(kept_cluster.kubeconfig)
    made = [client.create(obj) for obj in yaml.safe_load(DEPLOYMENT)]
    try:
        project.run("widgets", "--target=target.yaml", "--run-as=installed", "--focus=another|watched").expect(0)
    finally:
        for obj in made:
            client.delete(obj)
    assert exercised(project) == {
        "another-writes-a-map": "operator",
        "another-writes-a-secret": "nothing",
        "only-watched": "nothing",
    }


@pytest.mark.parametrize(
    ("rule", "resource", "is_covered"),
    [
        ({"resources": ["pods"]}, "pods", True),
        ({"resources": ["pods"]}, "pods/status", False),
        ({"resources": ["*"]}, "pods/status", False),
        ({"resources": ["*/status"]}, "pods", False),
        ({"resources": ["*/*"]}, "pods", True),
        ({"resources": ["pods/*"]}, "pods/status", True),
        ({"apiGroups": ["apps"]}, "pods", False),
        ({"operations": ["CREATE"]}, "pods", False),
        ({"scope": "Cluster"}, "pods", False),
        ({"scope": "Namespaced"}, "pods", True),
    ],
)
def test_a_webhooks_rule(rule, resource, is_covered):
    whole = {"apiGroups": ["*"], "operations": ["*"], "resources": ["*"]} | rule
    assert covers(whole, "UPDATE", "", resource, namespaced=True) == is_covered


@pytest.mark.parametrize(
    ("term", "selected"),
    [
        ({"operator": "In", "values": ["a"]}, ["a"]),
        ({"operator": "NotIn", "values": ["a"]}, ["b", None]),
        ({"operator": "Exists"}, ["a", "b"]),
        ({"operator": "DoesNotExist"}, [None]),
    ],
)
def test_a_webhooks_selector(term, selected):
    selector = {"matchExpressions": [{"key": "k", **term}]}
    objects = {value: {"metadata": {"labels": {"k": value} if value else {}}} for value in ("a", "b", None)}
    assert [value for value, obj in objects.items() if selects(selector, obj)] == selected
    assert not any(selects(selector | {"matchLabels": {"other": "a"}}, obj) for obj in objects.values())
