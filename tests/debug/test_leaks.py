"""One run that plants a canary by each route, and a search of all that it prints and writes."""

import json
import re
import shutil
from pathlib import Path

import pytest

from tests.conftest import project_in
from tests.debug.canaries import canary, digits, leaks

SPECS = """
    import base64, logging, warnings, allure, kubeproof, pytest
    from kubeproof.api import reference
    from kubeproof.system.processes import poll
    from tests.debug.canaries import canary, digits, encoded
    from tests.project import client_for
    from tests.samples import config_map, pod

    def secret(kube, value, name="s", **more):
        return kube.create(reference("v1", "Secret", name) | {"stringData": {"p": value}} | more)

    def with_container(**fields):
        made = pod()
        made["spec"]["containers"][0] |= fields
        return made

    def refused(write, *values):
        with pytest.raises(Exception, match="refused") as caught:
            write()
        return f"{caught.value} {values}"

    def test_shortened(kube):
        made = secret(kube, canary("shortened"))
        assert base64.b64decode(made["data"]["p"]).decode() == canary("compared")

    def test_diff(kube):
        secret(kube, value := canary("diff"))
        assert f"{value}@one:{value}" == f"{value}@two:{value}"

    def test_dict(kube):
        assert secret(kube, canary("dict"))["data"] == {"p": encoded("compared-in-dict")}

    def test_variables(kube):
        env = [{"name": "ENCRYPTION_KEY", "value": canary("env")}, {"name": "BYPASS", "value": "the-cache"}]
        args = ["--password=" + canary("flag"), "db://me:" + canary("url").replace("/", "%2F") + "@db"]
        made = with_container(env=env, args=args)
        made["spec"]["tolerations"] = [{"key": "dedicated", "operator": "Exists"}]
        made["spec"]["volumes"] = [{"name": "tls", "secret": {"secretName": "serving-certificate"}}]
        kube.create(made)
        entries = kube.create(config_map("map", DB_PASS=canary("entry")))
        kube.patch(entries, {"data": {"DB_PASS": canary("new-entry")}})
        print(canary("env"), canary("flag"), canary("url"), canary("entry"))
        kube.eventually(entries, timeout=0.2).has({"data": {"colour": "yellow"}})

    def test_wanted(kube):
        wanted = {"data": kubeproof.exactly({"p": encoded("wanted")})}
        kube.eventually(secret(kube, canary("seen")), timeout=0.1).has(wanted)

    def test_values(kube):
        number = int(digits("number"))
        secret(kube, str(number), "number"), secret(kube, canary("key"), "key"), secret(kube, canary("cut"), "cut")
        # Each copy is at another distance from where a long value is cut.
        long = {f"long{shift}": "x" * shift + " ".join([canary("cut")] * 99) + " and so on" * 99 for shift in (0, 5)}
        made = kube.create(config_map("map", password="admin", **long))
        wanted = {"number": number, "list": [number], "map": kubeproof.exactly({canary("key"): 1}), "password": "admin"}
        kube.eventually(made, timeout=0.1).has({"data": wanted | dict.fromkeys(long, "short")})

    def test_lines(kube):
        def objects(_):
            key = "-----{} PRIVATE KEY-----"
            raise AssertionError("\\n".join([key.format("BEGIN"), canary("lines"), key.format("END")]))

        secret(kube, value := canary("step"))
        with kube.step(f"Log in with {value}"):
            kube.eventually(kube.create(config_map("map")), timeout=0.1).satisfies(objects)

    def test_replaced(kube):
        other = client_for(kube.kubeconfig)
        made = other.create(reference("v1", "Secret", "s", kube.namespace) | {"stringData": {"p": canary("replaced")}})
        other.patch(made, {"stringData": {"p": canary("replacing")}})
        kube.eventually(made).has({"data": {"p": encoded("replacing")}})
        raise RuntimeError(canary("replaced"))

    def test_refused(kube):
        made, running = secret(kube, "x", immutable=True), kube.create(with_container(env=[{"name": "DB_PASS"}]))
        entry = [{"op": "add", "path": "/data/p", "value": encoded("json-patch")}]
        variable = [{"op": "add", "path": "/spec/containers/0/env/0/value", "value": canary("json-patch-env")}]
        print(refused(lambda: kube.patch(made, {"stringData": {"p": canary("merge-patch")}}), canary("merge-patch")))
        print(refused(lambda: kube.patch(made, entry), canary("json-patch")))
        print(refused(lambda: kube.update(made, lambda s: s["data"].update(p=encoded("update"))), canary("update")))
        kube.patch(running, variable)

    @pytest.fixture
    def bad_end(kube):
        yield
        secret(kube, canary("teardown"))
        raise RuntimeError(canary("teardown"))

    def test_teardown(bad_end):
        pass

    def test_operator(kube):
        kube.create(config_map("ask"))
        kube.eventually(kube.select("ConfigMap", name="answer")).count(1)
        pytest.fail(kube.operator.log())

    def test_passing(kube, record_property):
        secret(kube, value := canary("passing"))
        with kube.step(f"Log in with {value}"):
            print(value)
            logging.warning(value)
            warnings.warn(value)
            record_property("login", value)
            allure.attach(value, "login")

    def test_subtest(kube, subtests):
        secret(kube, value := canary("subtest"))
        with subtests.test():
            print(value)
            assert not value

    def test_skipped(kube):
        secret(kube, canary("skipped"))
        pytest.skip(canary("skipped"))

    @pytest.mark.xfail
    def test_expected(kube):
        secret(kube, canary("expected"))
        raise RuntimeError(canary("expected"))

    def test_cluster_log(kube):
        secret(kube, value := canary("cluster-log"))
        hook = {"name": "a.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None"}
        hook |= {"clientConfig": {"url": f"https://127.0.0.1:1/{value}"}, "failurePolicy": "Ignore"}
        hook["namespaceSelector"] = {"matchLabels": {"kubernetes.io/metadata.name": kube.namespace}}
        hook["rules"] = [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "operations": ["*"]}]
        kind = reference("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", kube.namespace)
        kube.create(kind | {"webhooks": [hook]})
        log = kube._context.run_folder.joinpath("kube-apiserver.log")
        assert poll(lambda: kube.create(config_map("map"), dry_run=True) and value in log.read_text(), 30)
"""
OF_THE_TARGET = ["manifest", "kustomize", "chart", "operator-env", "operator-flag", "never-seen"]
ROUTES = [*re.findall(r'(?:canary|encoded)\("([\w-]+)"\)', SPECS), *OF_THE_TARGET, "generated", "short-lived"]


def write_target(project, *flags):
    def manifest(name, value):
        metadata = {"name": name, "namespace": "talker"}
        return json.dumps({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"p": value}})

    project.write("secret.yaml", manifest("manifest", canary("manifest")))
    generator = {"name": "kustomize", "namespace": "talker", "literals": [f"p={canary('kustomize')}"]}
    project.write("base/kustomization.yaml", json.dumps({"secretGenerator": [generator]}))
    project.write("chart/Chart.yaml", "{apiVersion: v2, name: talker, version: 1.0.0}")
    project.write("chart/templates/secret.yaml", manifest("chart", "{{ .Values.p }}"))
    chart = {"chart": "chart", "release": "talker", "values": {"p": canary("chart")}}
    command = ["${python}", "talker.py", f"--password={canary('operator-flag')}", *flags]
    target = {
        "version": 1,
        "implementation": {"name": "talker"},
        "parameters": {"GIVEN": {"description": "a key"}},
        "install": [{"manifests": "secret.yaml"}, {"kustomize": "base"}, {"helm": chart}],
        "run": {"process": {"command": command, "env": {"ENCRYPTION_KEY": "${GIVEN}"}, "ready": {"log": "serving"}}},
    }
    project.write("target.yaml", json.dumps(target))
    project.env["GIVEN"] = canary("operator-env")
    project.env.pop("CI", None)  # There pytest would shorten less.
    shutil.copy(Path(__file__).with_name("talker.py"), project.folder)


def all_output(project, finished):
    files = [path for path in project.out.rglob("*") if path.is_file()]
    return {str(path.relative_to(project.out)): path.read_text() for path in files} | {"screen": finished.output}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    with project_in(tmp_path_factory.mktemp("leaks")) as project:
        write_target(project)
        project.write("test_it.py", SPECS)
        theirs = [f"--junitxml={project.out}/pytest.xml", f"--alluredir={project.out}/pytest-allure"]
        shown = ["-ojunit_logging=all", "-ojunit_family=xunit1", "-rA", "--xfail-tb"]
        project.finished = project.run("test_it.py", "--target=target.yaml", "-n2", "--", *theirs, *shown)
        project.texts = all_output(project, project.finished)
        yield project


def test_no_piece_of_a_canary_is_in_any_output(run):
    assert leaks(ROUTES, run.texts) == {}


def test_the_values_of_a_failure_are_redacted_whatever_their_type_and_before_they_are_cut(run):
    assert [place for place, text in run.texts.items() if digits("number")[:9] in text] == []
    details = {each.path: each for each in run.specs["test_values"].failure.details}
    assert (details["data.number"].wanted, details["data.map"].wanted) == ("[redacted]", {"[redacted]": 1})
    assert (details["data.password"].wanted, details["data.password"].seen) == ("[redacted]", "[redacted]")
    assert details["data.long5"].seen.startswith('"xxxxx[redacted] ')
    assert len(details["data.long5"].seen) < 1010
    lines = run.specs["test_lines"].failure
    assert (lines.step, lines.details[0].text) == ("Log in with [redacted]", "[redacted]")


def test_the_search_finds_a_piece():
    assert leaks(ROUTES, {"here": f"...{canary('teardown')[-6:]}'"}).keys() == {("teardown", "here")}


def test_each_route_was_taken(run):
    others = {"passing": "passed", "cluster_log": "passed", "teardown": "error", "skipped": "skipped"}
    others["expected"] = "known_failure"
    names = re.findall(r"def test_(\w+)", SPECS)
    assert {name: run.outcomes[f"test_{name}"] for name in names} == dict.fromkeys(names, "failed") | others
    for name in ("shortened", "diff", "dict", "wanted", "replaced", "refused", "teardown", "operator"):
        assert "[redacted]" in run.specs[f"test_{name}"].message
    log = run.texts["failures/test_it.py_test_operator/operator.log"]
    assert log.count("installed [redacted] [redacted] [redacted]\n") == 3
    assert "UserWarning: [redacted]" in run.texts["screen"]
    assert '<property name="login" value="[redacted]"' in run.texts["pytest.xml"]
    assert "127.0.0.1:1/[redacted]" in run.texts["cluster-logs/kube-apiserver.log"]
    assert "[redacted]" in [text for name, text in run.texts.items() if name.startswith("pytest-allure")]


def test_the_rest_stays_readable(run):
    folder = "failures/test_it.py_test_variables"
    for text in ("value: the-cache", "key: dedicated", "secretName: serving-certificate", "db://me:[redacted]@db"):
        assert text in run.texts[f"{folder}/objects.yaml"]
    assert 'data.DB_PASS: "[redacted]" -> "[redacted]"' in run.texts[f"{folder}/timeline.txt"]
    assert 'data.colour: wanted "yellow", seen nothing' in run.specs["test_variables"].message
    assert "+ [redacted]@one:[redacted]" in run.specs["test_diff"].message


def test_an_operator_that_fails_to_start_gives_nothing_away(warm_project):
    write_target(warm_project, "--die")
    warm_project.write("test_it.py", "def test_it(kube): ...")
    finished = warm_project.run("test_it.py", "--target=target.yaml")
    finished.expect(3, "exited with status 1", "| installed [redacted]", "| error: made [redacted] in talker")
    assert leaks([*OF_THE_TARGET, "last-words"], all_output(warm_project, finished)) == {}
