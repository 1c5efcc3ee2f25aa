"""What `certify` refuses before it starts a cluster."""

import os

import pytest

from tests.certificate.forgery import SAMPLE_KEY


@pytest.fixture
def certify(kubeproof, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", dict(os.environ))  # It removes pytest's variables.
    return lambda *arguments: kubeproof("certify", "--out=out", *arguments)


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        *((flag, "unrecognized arguments") for flag in ("--focus=a", "--skip=a", "--shard=1/2", "--repeat=2")),
        *(
            (flag, "unrecognized arguments")
            for flag in ("--faults", "--fault=kill", "--keep-failed", "-- -kname", "-- training")
        ),
        ("test_mine.py", "unknown suite 'test_mine.py'"),
        ("scheduling", "would run the stock scheduler, and exercise nothing of kubeproof-operator"),
        ("--run-as=manual", "cannot tell which build"),
        ("--timeout=quiet=0.1", "would pass too easily"),
        ("--timeout-scale=0.5", "would pass too easily"),
        ("--key=absent.pem", "cannot read absent.pem"),
        ("--key=", "cannot read"),
        (f"--key={SAMPLE_KEY}", "is not a PEM private key"),
    ],
)
def test_wrong_arguments(certify, arguments, reason):
    words = [arguments] if arguments.startswith("--key") else arguments.split()
    certify("--target=bundled", *words).expect(4, reason)


@pytest.mark.parametrize(
    "dialect", ["{}", "{profile: {schedulerName: mine}}", "{nodeNumber: 'kubeproof.scheduling:NodeNumber'}"]
)
def test_a_claim_of_nothing_but_the_stock_scheduler(certify, tmp_path, dialect):
    claim = f"suites: {{scheduling: {{dialect: {dialect}}}}}"
    (tmp_path / "t.yaml").write_text(f"version: 1\nimplementation: {{name: mine}}\nrun: {{installed: {{}}}}\n{claim}")
    certify("--target=t.yaml").expect(4, "exercise nothing of mine")


def test_the_target_must_be_named(certify):
    certify().expect(4, "--target")


def test_a_key_given_in_place_of_its_name_is_not_printed(certify):
    finished = certify("--target=bundled", "--key=-----BEGIN PRIVATE KEY-----\nMC4CAQAw").expect(4, "a file's name")
    assert "MC4CAQAw" not in finished.output


@pytest.mark.parametrize(
    ("run", "reason"),
    [
        (
            'process: {command: ["${python}", main.py], ready: {log: up}}',
            "run.process.artifact: ${python} only launches",
        ),
        (
            "process: {command: [sh, -c, manager], artifact: absent, ready: {log: up}}",
            "run.process.artifact: cannot read",
        ),
        ("installed: {}", "name a deployment or an artifact"),
    ],
)
def test_an_operator_that_has_no_digest(certify, tmp_path, run, reason):
    target = f"version: 1\nimplementation: {{name: mine}}\nsuites: {{broadcastjob: {{}}}}\nrun:\n  {run}"
    (tmp_path / "target.yaml").write_text(target)
    certify("--target=target.yaml").expect(4, reason)


@pytest.mark.parametrize("was_used", [False, True])
def test_someone_elses_files_are_neither_published_nor_removed(certify, tmp_path, was_used):
    (tmp_path / "out").mkdir()
    for name in ["README.md", "private.pem", *[".kubeproof"] * was_used]:
        (tmp_path / "out" / name).write_text("mine")
    certify("--target=bundled").expect(4, "a folder of its own", "README.md, private.pem")
    assert (tmp_path / "out/README.md").read_text() == "mine"
