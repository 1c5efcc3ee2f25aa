"""Charts whose dependencies are not built, and what an upgrade of a release does."""

import json
import subprocess

from kubeproof.api.documents import to_yaml
from kubeproof.system.binaries import tool
from tests.samples import config_map, controller, definition
from tests.serving import serving

SPEC = """
    import json, pathlib, pytest

    def facts(kube):
        maps = {x["metadata"]["name"]: x.get("data") for x in kube.list("ConfigMap", namespace="default")}
        del maps["kubeproof-files"], maps["kube-root-ca.crt"]
        path = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
        defined = kube.request("GET", path)["items"]
        return maps, {x["spec"]["names"]["kind"]: x["metadata"]["labels"]["chart"] for x in defined}

    @pytest.mark.serial
    def test_it(kube):
        seen = [facts(kube)]
        kube.operator.upgrade("2.yaml")
        seen.append(facts(kube))
        kube.operator.install("2.yaml")
        pathlib.Path("seen.json").write_text(json.dumps([*seen, facts(kube)]))
"""


def write_chart(project, name, version, *templates, **more):
    project.write(
        f"{name}{version}/Chart.yaml", to_yaml({"apiVersion": "v2", "name": name, "version": f"{version}.0.0"} | more)
    )
    project.write(f"{name}{version}/templates/all.yaml", to_yaml(*templates))


def test_a_chart_is_built_installed_and_upgraded_as_helm_does(project):
    write_chart(project, "near", 1, config_map("near"))
    for version in (1, 2):
        write_chart(project, "far", version, config_map("far", version=str(version)))
        subprocess.run([tool("helm", None), "package", f"far{version}", "-drepo"], cwd=project.folder, check=True)
    subprocess.run([tool("helm", None), "repo", "index", "repo"], cwd=project.folder, check=True)
    kept = config_map("kept") | {"metadata": {"name": "kept", "annotations": {"helm.sh/resource-policy": "keep"}}}
    with serving({f"/{each.name}": each.read_bytes() for each in project.folder.glob("repo/*")}) as server:
        dependencies = [
            {"name": "near", "version": "1.x", "repository": "file://../near1"},
            {"name": "far", "version": ">=1", "repository": server.url},
            {"name": "unwanted", "version": "1", "repository": f"{server.url}/none", "condition": "unwanted.enabled"},
        ]
        operator = controller("it", namespace="default", command=["it"], args=["600"], env=None)
        operator["spec"]["template"]["spec"] |= {"serviceAccountName": None, "terminationGracePeriodSeconds": 1}
        for version, kinds, more in ((1, ["Old"], [kept, config_map("dropped")]), (2, ["Old", "New"], [])):
            release = config_map("release", isUpgrade="{{ .Release.IsUpgrade }}")
            write_chart(project, "it", version, operator, release, *more, dependencies=dependencies)
            project.write(f"it{version}/values.yaml", "unwanted: {enabled: false}")
            project.write(f"it{version}/Chart.lock", "dependencies: [{name: far, version: 1.0.0}]")
            for each in (definition(kind, "example.com") for kind in kinds):
                each["metadata"]["labels"] = {"chart": str(version)}
                project.write(f"it{version}/crds/{each['metadata']['name']}.yaml", to_yaml(each))
            target = {"version": 1, "implementation": {"name": "it"}, "run": {"pods": {"binary": "sleep"}}}
            project.write(
                f"{version}.yaml", to_yaml(target | {"install": [{"helm": {"chart": f"it{version}", "release": "it"}}]})
            )
        project.write("test_it.py", SPEC)
        project.env["HELM_CACHE_HOME"] = str(project.folder / "helm")
        project.run("test_it.py", "--target=1.yaml").expect(0)
    first, upgraded, anew = json.loads((project.folder / "seen.json").read_text())
    lasting = {"near": None, "far": {"version": "1"}, "kept": None}
    assert first == [lasting | {"dropped": None, "release": {"isUpgrade": "false"}}, {"Old": "1"}]
    assert upgraded == [lasting | {"release": {"isUpgrade": "true"}}, {"Old": "1"}]
    assert (anew[0]["release"], anew[1]) == ({"isUpgrade": "false"}, {"Old": "2", "New": "2"})
    assert not (project.folder / "it1/charts").exists()
