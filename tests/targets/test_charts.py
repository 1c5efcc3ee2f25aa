"""A chart through kubeproof and through `helm install`, with the helm on PATH or else the one that is fetched."""

import json
import subprocess

import pytest

from kubeproof.api import name_of
from kubeproof.api.documents import to_yaml
from kubeproof.system.binaries import tool
from tests.samples import config_map, definition, placed

VALUES = {"texts": ["y", "1e3", "0o7", "22:30", "\N{ROCKET}"], "rate": 0.00001, "unwanted": {"enabled": False}}
TEMPLATE = """
    {{- if not (.Capabilities.APIVersions.Has "own.example.com/v1/Own") }}{{ fail "crds/ comes first" }}{{ end }}
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: seen
      namespace: {{ .Values.absent }}
      labels: {part: server, part: frontend}
    data:
      version: {{ .Capabilities.KubeVersion.Version }}
      removed: {{ .Capabilities.APIVersions.Has "policy/v1beta1" | quote }}
      earlier: {{ .Capabilities.APIVersions.Has "earlier.example.com/v1/Earlier" | quote }}
      unwanted: {{ .Capabilities.APIVersions.Has "unwanted.example.com/v1" | quote }}
      found: {{ (lookup "v1" "ConfigMap" .Release.Namespace "before").data.word }}
      install: {{ .Release.IsInstall | quote }}
      values: {{ list .Values.texts .Values.rate | toJson | quote }}
      folded: >
        one
        two

          three
    ---
    apiVersion: own.example.com/v1
    kind: Own
    metadata: {name: mine}
    ---
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: hook, annotations: {helm.sh/hook: pre-install}}
"""
SPEC = """
    import json, pathlib

    def test_look(kube):
        found = [obj for kind in ("ConfigMap", "Own") for obj in kube.list(kind, namespace="charted")]
        pathlib.Path("seen.json").write_text(json.dumps([found, kube.get("Namespace", "charted")]))
"""
EARLIER = [definition("Earlier", "earlier.example.com"), placed(config_map("before", word="hello"), "charted")]


def essence(objects):
    def shown(metadata):
        labels = {key: value for key, value in metadata.get("labels", {}).items() if "kubeproof.dev/" not in key}
        return labels, metadata.get("annotations")

    return {name_of(obj): (obj.get("data"), *shown(obj["metadata"])) for obj in objects if ".crt" not in name_of(obj)}


@pytest.fixture
def vendor(project):
    subchart = {"name": "unwanted", "version": "1.0.0"}
    chart = {"name": "chart", "version": "1.0.0", "dependencies": [subchart | {"condition": "unwanted.enabled"}]}
    project.write("chart/Chart.yaml", to_yaml({"apiVersion": "v2"} | chart))
    project.write("chart/crds/own.yaml", to_yaml(definition("Own", "own.example.com")))
    project.write("chart/templates/objects.yaml", TEMPLATE)
    project.write("chart/charts/unwanted/Chart.yaml", to_yaml({"apiVersion": "v2"} | subchart))
    project.write("chart/charts/unwanted/crds/it.yaml", to_yaml(definition("Unwanted", "unwanted.example.com")))
    project.write("earlier.yaml", to_yaml(*EARLIER))
    project.write("later.yaml", "{apiVersion: v1, kind: Namespace, metadata: {name: charted, labels: {team: a}}}")
    project.write("test_it.py", SPEC)
    helm = {"chart": "chart", "release": "mine", "namespace": "charted", "values": VALUES}
    install = [{"manifests": "earlier.yaml"}, {"helm": helm, "omit": ["Certificate"]}, {"manifests": "later.yaml"}]
    process = {"command": ["sh", "-c", "echo up; exec sleep 3600"], "ready": {"log": "up"}}
    target = {"version": 1, "implementation": {"name": "charted"}, "install": install, "run": {"process": process}}
    project.write("target.yaml", to_yaml(target))
    return project


@pytest.mark.nightly
def test_a_chart_gives_what_helm_install_gives(vendor, kube):
    # `helm install` would refuse this one, as its kind is not served; the target omits it.
    unserved = vendor.write("chart/templates/tls.yaml", "{apiVersion: cert-manager.io/v1, kind: Certificate}")
    vendor.env["HELM_KUBECONTEXT"] = "production"
    vendor.run("test_it.py", "--target=target.yaml").expect(0)
    ours, namespace = json.loads((vendor.folder / "seen.json").read_text())
    assert namespace["metadata"]["labels"]["team"] == "a"

    unserved.unlink()
    kube.create(EARLIER[0])
    kube.create(definition("Own", "own.example.com"))  # So that it is removed again.
    kube.create(config_map("before", word="hello"))
    values = vendor.write("values.yaml", to_yaml(VALUES))
    options = [f"--kubeconfig={kube.kubeconfig}", f"--namespace={kube.namespace}", f"--values={values}", "--no-hooks"]
    env = {"HOME": str(vendor.folder)}
    subprocess.run([tool("helm", None), "install", "mine", vendor.folder / "chart", *options], env=env, check=True)
    theirs = json.dumps(kube.list("ConfigMap") + kube.list("Own"))
    assert essence(ours) == essence(json.loads(theirs.replace(kube.namespace, "charted")))
    data = essence(ours)["seen"][0]
    assert (data["found"], data["earlier"], data["removed"], data["unwanted"]) == ("hello", "true", "false", "false")
    assert json.loads(data["values"]) == [VALUES["texts"], VALUES["rate"]]
