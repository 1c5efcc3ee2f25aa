"""What `kubeproof check` prints and leaves of the secrets that it is given, and of the plain values beside them."""

import base64
import json
import shlex

import pytest
import yaml

from tests.conftest import project_in
from tests.debug.canaries import canary, leaks
from tests.mutants.operator import SitesMutant

ROUTES = ["values", "old-values", "ini", "redis", "field", "stored"]
SAMPLE = f"""
    apiVersion: v1
    kind: ConfigMap
    metadata: {{name: texts}}
    data:
      site.ini: |
        [mail]
        relay = postbox
        password = {canary("ini")}
      redis.conf: requirepass {canary("redis")}
    ---
    apiVersion: v1
    kind: Secret
    metadata: {{name: given}}
    stringData:
      password: {canary("field")}
      login.json: '{{"retries": 3, "code": "{canary("stored")}"}}'
    ---
    apiVersion: sites.example.com/v1
    kind: Site
    metadata: {{name: shop}}
    spec: {{image: "example.invalid/web:1", content: texts, message: orchard-7f3a9c2e, password: {canary("field")}}}
"""
# It logs each secret without its name, copies plain values into its Secret, and does not restore its Service.
CARELESS = """\
    known = [os.environ["LICENCE"], spec.get("password", ""), *(each.split()[-1] for each in pages.values() if each)]
    print("ERROR with", *known[:4], flush=True)
    plain = {"a": spec.get("message", ""), "b": "child", "c": "Service", "d": "postbox", "e": "deleted"}
    put(site, "v1", "Secret", f"{name}-copied", {"stringData": plain})
"""
_PORT = '    port = dig(spec, "expose", "port", default=80)\n'
EDITS = [
    ("manager.py", _PORT, CARELESS + _PORT),
    ("manager.py", '"v1/Service", "v1/ConfigMap"', '"v1/ConfigMap"'),
    ("install.yaml", "message: {type: string}", "message: {type: string}\n                password: {type: string}"),
    ("install.yaml", "sites:2}", "sites:2, env: [{name: LICENCE, value: '{{ .Values.vendor.apiKey }}'}]}"),
]
OPTIONS = ["--sample=sample.yaml", "--binary=sites/manager", "--dialect=operator.resync=1", "--out=out"]


def write_chart(project, *edits):
    SitesMutant("", [*EDITS, *edits], {}, "").plant(project.folder)
    definition, _, rest = (project.folder / "sites/install.yaml").read_text().partition("---\n")
    project.write("chart/Chart.yaml", "{apiVersion: v2, name: sites, version: 1.0.0}")
    project.write("chart/crds/site.yaml", definition)
    project.write("chart/templates/all.yaml", rest)
    project.write("values.yaml", f"vendor: {{apiKey: {canary('values')}}}")
    project.write("sample.yaml", SAMPLE)


def texts_under(folder):
    return {str(file): file.read_text(errors="replace") for file in folder.rglob("*") if file.is_file()}


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    with project_in(tmp_path_factory.mktemp("secrets")) as project:
        write_chart(project)
        one_case = ["--focus=OP-04", '--dialect=operator.only="Service/shop"', "--dialect=operator.patience=2"]
        project.finished = project.kubeproof("check", "chart", "--values=values.yaml", *OPTIONS, *one_case).expect(1)
        [file] = project.out.glob("failures/OP-04/*/finding.json")
        project.finding, project.files = json.loads(file.read_text()), file.parent
        yield project


def test_no_secret_is_printed_or_written_or_left_in_the_temporary_folder(checked):
    texts = texts_under(checked.out) | texts_under(checked.scratch) | {"screen": checked.finished.output}
    assert leaks(ROUTES, texts) == {}
    assert any("ERROR with [redacted] [redacted] [redacted] [redacted]" in text for text in texts.values())


def test_what_the_operator_copied_into_a_secret_stays_readable(checked):
    assert "[redacted]" not in str([checked.finding[each] for each in ("id", "title", "why", "steps", "replay")])
    assert '--dialect=operator.only="Service/shop"' in shlex.split(checked.finding["replay"])
    assert "message: orchard-7f3a9c2e" in (checked.files / "sample.yaml").read_text()
    assert "relay = postbox" in (checked.files / "beside.yaml").read_text()


def test_the_manifests_have_stand_ins(checked):
    password = yaml.safe_load((checked.files / "sample.yaml").read_text())["spec"]["password"]
    texts, given = yaml.safe_load_all((checked.files / "beside.yaml").read_text())
    stored = given.get("stringData") or {key: base64.b64decode(each).decode() for key, each in given["data"].items()}
    assert stored["password"] == password
    assert json.loads(stored["login.json"])["retries"] == 3
    assert texts["data"]["redis.conf"].startswith("requirepass ")
    assert [file.name for file in checked.files.glob("*.[py][ya]*") if "[redacted]" in file.read_text()] == []


@pytest.mark.nightly
def test_the_values_of_the_previous_release_are_hidden_too(project):
    # The upgrade restarts the pods, which is a finding, so that the log is written.
    write_chart(project, ("manager.py", '"annotations": notes}', '"annotations": notes | {"release": RELEASE}}'))
    project.write("old-values.yaml", f"vendor: {{apiKey: {canary('old-values')}}}")
    for name, values in (("now", "values"), ("before", "old-values")):
        install = [{"helm": {"chart": "./chart", "release": "sites", "valuesFiles": [f"{values}.yaml"]}}]
        run = {"pods": {"binary": "sites/previous-manager" if name == "before" else "sites/manager"}}
        target = {"version": 1, "implementation": {"name": "sites"}, "install": install, "run": run}
        project.write(f"{name}.yaml", json.dumps(target))
    options = ["--sample=sample.yaml", '--dialect=operator.upgradeFrom="before.yaml"', "--focus=OP-31", "--out=out"]
    finished = project.kubeproof("check", "--target=now.yaml", *options)
    texts = texts_under(project.out) | {"screen": finished.output}
    assert leaks(ROUTES, texts) == {}
    assert any("ERROR with [redacted]" in text for text in texts.values()), finished.output
