import json
import subprocess
import sys

import jsonschema
import pytest

from kubeproof.api.documents import read_documents
from kubeproof.errors import BadInput
from kubeproof.targets.target import load_target
from kubeproof.targets.variables import Variables
from kubeproof_operator import TARGET_FILE
from tests.project import ROOT

SCHEMA = ROOT / "docs/reference/target.schema.json"
HEAD = "version: 1\nimplementation: {name: mine}\n"
VALID = HEAD + "run: {installed: {}}\n"


def load(tmp_path, text):
    (tmp_path / "target.yaml").write_text(text)
    return load_target(tmp_path / "target.yaml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "expected one YAML mapping"),
        (VALID.replace("version: 1", "version: 2"), "version: 2 needs a newer kubeproof"),
        (VALID.replace("version: 1\n", ""), "version: this field is required"),
        (
            VALID.replace("mine", "mine, version: 1.10"),
            "implementation.version: expected text, and YAML reads this as 1.1;",
        ),
        (HEAD + "run: {}", "run: expected at least one of process, pods and installed"),
        (HEAD + "run: {proces: {}}", "run.proces: no such field; did you mean process?"),
        (HEAD + "run: {process: {command: go run, ready: {log: x}}}", "run.process.command: expected a valid list"),
        (HEAD + "run: {process: {command: [x], ready: {log: '('}}}", "run.process.ready.log: expected a valid regular"),
        (VALID + "install: [{manifests: a, kustomize: b}]", "install[0]: expected exactly one of"),
        (VALID + "suites: {broadcast: {}}", "suites.broadcast: no such suite"),
        (VALID + "suites: {broadcastjob: {features: [fly]}}", "suites.broadcastjob.features: no feature 'fly'"),
        (VALID + "suites: {broadcastjob: {dialect: {a: 1}}}", "suites.broadcastjob.dialect: this suite has no"),
        (
            VALID + "suites: {broadcastjob: {knownFailures: {BJ-01: {}}}}",
            "suites.broadcastjob.knownFailures.BJ-01.reason",
        ),
    ],
)
def test_a_wrong_file_names_the_file_the_field_and_what_was_expected(tmp_path, text, message):
    with pytest.raises(BadInput) as error:
        load(tmp_path, text)
    assert f"{tmp_path}/target.yaml: {message}" in str(error.value)


def test_a_target_file_is_not_read_as_a_manifest_is(tmp_path):
    values = "{a: y, b: 1e3, c: 0o7, d: 2.0, e: 22:30, f: own, <<: {f: merged}}"
    helm = f"install: [{{helm: {{chart: c, release: n, values: {values}}}}}]\n"
    file = load(tmp_path, VALID + helm + "configurations: {y: {args: [n, 1e3], env: {N: 08}}}").file
    assert (file.configurations["y"].args, file.configurations["y"].env) == (["n", "1e3"], {"N": "08"})
    assert file.install[0].helm.values == {"a": "y", "b": "1e3", "c": "0o7", "d": 2.0, "e": "22:30", "f": "own"}


def test_a_target_file_in_json_means_what_json_does(tmp_path):
    values = {"decay": 0.00001, "greeting": "\N{ROCKET}"}
    install = [{"helm": {"chart": "c", "release": "r", "values": values}}]
    target = {"version": 1, "implementation": {"name": "mine"}, "install": install, "run": {"installed": {}}}
    assert load(tmp_path, json.dumps(target)).file.install[0].helm.values == values


def test_variables_are_filled_in_once_and_stay_text(tmp_path, monkeypatch):
    (tmp_path / "beside").touch()
    parameters = (
        "parameters: {A: {description: a}, B: {description: the b}, C: {description: c, default: beside, path: true}}"
    )
    variables = Variables(load(tmp_path, VALID + parameters))
    monkeypatch.setenv("A", "${B} $(id); x")
    assert variables.expand(["${A}", "$${A}", "${C}"]) == ["${B} $(id); x", "${A}", str(tmp_path / "beside")]
    assert variables.expand("${port.a}") == variables.expand("${port.a}") != variables.expand("${port.b}")
    with pytest.raises(BadInput, match="needs the environment variable B: the b"):
        variables.expand("${B}")
    with pytest.raises(BadInput, match=r"\$\{HOME\}: no such variable"):
        variables.expand("${HOME}")


def test_the_published_schema_is_current():
    generated = subprocess.check_output([sys.executable, ROOT / "hack/target_schema.py"], text=True)
    assert generated == SCHEMA.read_text(), "run: python hack/target_schema.py > docs/reference/target.schema.json"


@pytest.mark.parametrize(
    "path", [TARGET_FILE, *sorted(ROOT.glob("fixtures/targets/*.yaml"))], ids=lambda path: path.name
)
def test_the_shipped_targets_load_and_fit_the_schema(path):
    assert load_target(path).file.suites
    [document] = read_documents(path)
    schema = json.loads(SCHEMA.read_text())
    jsonschema.validate(document, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(document | {"run": {"proces": {}}}, schema)
