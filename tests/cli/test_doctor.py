import json
import tempfile
from argparse import ArgumentParser
from pathlib import Path

import pytest

from kubeproof.cli import doctor as command
from kubeproof.clusters.watch_list import has_broken_watches
from kubeproof.settings import ENVIRONMENT, Settings
from kubeproof.system import binaries
from tests.clusters.assets import assets_with
from tests.project import client_for

PROCESS = {"command": ["sh", "-c", "echo up"], "ready": {"log": "up"}}
DEPLOYMENT = {"namespace": "default", "name": "absent"}


@pytest.fixture
def doctor(tmp_path, monkeypatch, capsys):
    """Returns the status and the one complaint, if any."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("KUBEBUILDER_ASSETS", raising=False)
    monkeypatch.setattr(command, "why_not_kind", lambda: "Docker is not asked here")

    def doctor(*options, **target):
        if target:
            whole = {"version": 1, "implementation": {"name": "mine"}, "run": {"process": PROCESS}} | target
            Path("target.yaml").write_text(json.dumps(whole))
            options += ("--target=target.yaml",)
        Settings.declare((parser := ArgumentParser()).add_argument, ENVIRONMENT)
        status = command.main(parser.parse_args(options))
        return status, capsys.readouterr().out.partition("MISSING  ")[2].partition("\n")[0]

    return doctor


def test_a_target_that_can_start_is_ok_and_is_not_started(doctor):
    Path("map.yaml").write_text("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}")
    process = PROCESS | {"command": ["sh", "${files}/start.sh", "${port.health}", "${kubeconfig}"]}
    configurations = {"default": {"files": {"start.sh": f"touch {Path.cwd()}/started"}}}
    assert doctor(run={"process": process}, install=[{"manifests": "map.yaml"}], configurations=configurations) == (
        0,
        "",
    )
    assert sorted(path.name for path in Path().iterdir()) == ["map.yaml", "target.yaml"]


@pytest.mark.nightly
@pytest.mark.parametrize(
    ("options", "target", "complaint"),
    [
        (["--kubernetes-version=1.20"], {}, "the oldest supported version is 1.29"),
        (["--context=prod"], {}, "options: --context needs --cluster existing"),
        ([], {"run": {"pods": {"build": ["true"]}}}, "only kind can take a built image"),
        (["--run-as=installed"], {}, "a new cluster has no kubeproof-operator"),
        (["--run-as=pods"], {"install": []}, "--run-as pods is not offered"),
        ([], {"run": {"process": PROCESS | {"command": ["bin/manager"]}}}, "bin/manager does not exist"),
        ([], {"run": {"process": PROCESS | {"artifact": "src"}}}, "run.process.artifact: cannot read"),
        ([], {"run": {"installed": {"artifact": "bin/scheduler"}}}, "run.installed.artifact: cannot read"),
        ([], {"configurations": {"other": {"args": ["${typo}"]}}}, "${typo}: no such variable"),
        ([], {"install": [{"manifests": "crds"}]}, "install[0]: "),
        ([], {"install": [{"manifests": "target.yaml"}]}, "install[0]: "),
        ([], {"install": [{"kustomize": "."}]}, "has no kustomization.yaml"),
        ([], {"install": [{"helm": {"chart": ".", "release": "a"}}]}, "Chart.yaml does not exist"),
    ],
)
def test_what_would_stop_a_run_is_missing(doctor, options, target, complaint):
    status, said = doctor(*options, **target)
    assert (status, complaint in said) == (3, True), said


def test_a_kustomization_that_names_an_absent_file_is_missing(doctor):
    binaries.tool("kubectl", None)
    Path("kustomization.yaml").write_text("resources: [absent.yaml]")
    assert "install[0]: `kubectl kustomize" in doctor(install=[{"kustomize": "."}])[1]


def test_each_given_program_must_run_and_be_of_the_version_asked_for(doctor, project):
    assets = assets_with(project)
    assert "1.31 was asked for, but the binaries" in doctor(assets, "--kubernetes-version=1.31")[1]
    project.write("assets/kube-scheduler", "#!/bin/sh\nexit 127")
    assert "`kube-scheduler --version` exited with status 127" in doctor(assets)[1]


def test_a_temporary_folder_too_deep_for_a_socket_is_missing(doctor, tmp_path, monkeypatch):
    (deep := tmp_path / ("deep" * 25)).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(deep))
    assert "too long a path" in doctor()[1]


def test_an_existing_cluster_must_have_what_the_target_needs(doctor, kube):
    existing = ["--cluster=existing", f"--kubeconfig={kube.kubeconfig}"]
    assert doctor(*existing) == (0, "")
    assert "--webhook-host" in doctor(*existing, "--target=bundled")[1]
    assert doctor(*existing, "--target=bundled", "--webhook-host=127.0.0.1") == (0, "")
    assert "only kind can take a built image" in doctor(*existing, "--target=bundled", "--run-as=pods")[1]
    assert (
        "has no Deployment or StatefulSet absent in default"
        in doctor(*existing, run={"installed": {"deployment": DEPLOYMENT}})[1]
    )
    assert "default/absent is not among" in doctor(*existing, run={"pods": {"deployment": DEPLOYMENT}})[1]


@pytest.mark.nightly
def test_a_cluster_whose_etcd_is_too_old_for_its_watches_is_noticed(doctor, project):
    kubeconfig = project.cluster_up(assets_with(project, "--feature-gates=WatchList=true"))
    assert has_broken_watches(client_for(kubeconfig))
    status, said = doctor("--cluster=existing", f"--kubeconfig={kubeconfig}")
    assert (status, "--feature-gates=WatchList=false" in said) == (3, True), said
