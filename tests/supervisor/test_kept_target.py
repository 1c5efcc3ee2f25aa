"""A kept cluster runs the operator of its target file as that was."""

import dataclasses
import os
import tempfile

import pytest

from kubeproof.settings import Settings
from kubeproof.supervisor.folder import RunFolder
from kubeproof.supervisor.kept import BY_CLUSTER_UP, keep, kept_cluster_for, target_fingerprint
from kubeproof.system.processes import Identity

TARGET = "version: 1\nimplementation: {name: mine}\nrun: {process: {command: [./old], ready: {log: up}}}\n"


@pytest.mark.parametrize(
    ("edited", "run_as", "is_used", "is_reported"),
    [
        (TARGET + "# A comment.\nsuites: {broadcastjob: {}}", None, True, False),
        (TARGET.replace("./old", "./new"), None, False, True),
        (TARGET + "configurations: {strict: {}}", None, False, True),
        (TARGET + "typo: 1", None, False, True),
        (TARGET.replace("./old", "./new"), "manual", True, True),
    ],
)
def test_an_edit_of_the_operator_is_not_ignored(project, monkeypatch, capfd, edited, run_as, is_used, is_reported):
    monkeypatch.setattr(tempfile, "tempdir", str(project.scratch))
    target, folder = str(project.write("target.yaml", TARGET)), RunFolder("kept")
    folder.create()
    try:
        folder.write("supervisor", str(Identity.of(os.getpid())))
        folder.write("settings", dataclasses.asdict(Settings(target=target, run_as=run_as)))
        folder.write("target", target_fingerprint(target))
        keep(folder, BY_CLUSTER_UP, "local")
        project.write("target.yaml", edited)
        assert (kept_cluster_for(Settings(target=target)) is not None) == is_used
        assert ("has changed since" in capfd.readouterr().err) == is_reported
    finally:
        folder.erase()
