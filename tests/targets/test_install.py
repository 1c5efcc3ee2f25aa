"""Manifests, kustomize and Helm, in one target."""

import pytest

from kubeproof.api.documents import to_yaml
from tests.samples import config_map

TARGET = """
    version: 1
    implementation: {name: three-ways}
    install:
      - {manifests: plain, omit: [ConfigMap/omitted]}
      - kustomize: overlay
      - helm: {chart: chart, release: mine, namespace: charted, values: {greeting: "hello, {{ world }}"}}
    run:
      process: {command: [sh, -c, echo up; exec sleep 3600], ready: {log: up}}
"""
SHIPPED = """
    apiVersion: v1
    kind: ConfigMapList
    items:
      - metadata: {name: exported, resourceVersion: "48213", uid: 00000000-0000-4000-8000-000000000001}
        data: {at: noon, at: 22:30}
"""
SPEC = """
    def test_installed(kube):
        assert [each["metadata"]["name"] for each in kube.list("ConfigMap", namespace="default")
                if "kubeproof.dev/run" in each["metadata"].get("labels", {})] == ["exported", "over-base", "plain"]
        assert kube.get("ConfigMap", "exported", namespace="default")["data"] == {"at": "22:30"}
        assert kube.get("ConfigMap", "mine", namespace="charted")["data"] == {"greeting": "hello, {{ world }}"}
"""


@pytest.fixture
def vendor(project):
    project.write("op/target.yaml", TARGET)
    project.write("op/plain/maps.yaml", to_yaml(config_map("plain"), config_map("omitted")))
    project.write("op/plain/shipped.yaml", SHIPPED)
    project.write("op/overlay/base.yaml", to_yaml(config_map("base")))
    project.write("op/overlay/kustomization.yaml", "namePrefix: over-\nresources: [base.yaml]")
    project.write("op/chart/Chart.yaml", "apiVersion: v2\nname: chart\nversion: 1.0.0")
    project.write(
        "op/chart/templates/map.yaml", to_yaml(config_map("{{ .Release.Name }}", greeting="{{ .Values.greeting }}"))
    )
    project.write("test_it.py", SPEC)
    return project


@pytest.mark.nightly
def test_each_source_is_installed_from_beside_the_target_file(vendor):
    vendor.run("test_it.py", "--target=op/target.yaml").expect(0, "against three-ways")


@pytest.mark.nightly
def test_a_manifest_that_the_server_refuses_is_named(vendor):
    vendor.write("op/plain/typo.yaml", to_yaml(config_map("typo") | {"dta": {}}))
    vendor.run("test_it.py", "--target=op/target.yaml").expect(3, "ConfigMap typo", 'unknown field "dta"')
