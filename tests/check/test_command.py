"""`kubeproof check` as a user runs it, on a small operator."""

import gzip
import json
import re
import signal

import pytest

from kubeproof import read_manifests
from kubeproof.api.documents import read_documents, to_yaml
from kubeproof.check.tally import NO_TIME
from kubeproof.cli import main, run
from kubeproof.system.processes import poll
from tests.mutants.operator import CLEAN, MUTANTS, SitesMutant
from tests.project import PATIENCE, ROOT, finish
from tests.samples import controller
from tests.serving import serving

BUGS = {next(iter(each.fails)): each for each in MUTANTS}
SAMPLE = ["sites/install.yaml", "--binary=sites/manager", "--sample=sites/sample.yaml"]
NOT_FOR_THE_BUNDLED = {"OP-17", "OP-25", "OP-31", "OP-32", "OP-33", "OP-35", "OP-36", "OP-37", "OP-38"}
NOT_FOR_THE_BUNDLED |= {f"OP-{number}" for number in range(40, 47)}
QUICK = ["--dialect=operator.patience=3", "--dialect=operator.resync=1", "--out=out"]


def plant(project, *rules):
    SitesMutant("", [edit for rule in rules for edit in BUGS[rule].edits], {}, "").plant(project.folder)


def test_the_clean_operator_keeps_every_rule(project):
    project.patience = 900
    project.kubeproof("check", f"--target={CLEAN.plant(project.folder)}", "--out=out", "--budget=600").expect(
        0, "of 41 of 46 rules", "tried 10 of 10 fields, and 1 of 1 switches"
    )
    assert [*project.outcomes.values()] == ["passed"] * 39 + ["skipped"] * 5 + ["passed"] * 2
    assert "use --operands real" in project.specs["OP-41"].reason
    reached = project.results.check.reach.children
    assert (reached["spec.image"], reached["spec.metrics.enabled"]) == (["Deployment/shop"], ["Service/shop-metrics"])
    assert all(step.seconds > 0 for spec in project.results.specs for step in spec.steps)
    assert "started" in (project.out / "cluster-logs/operator.log").read_text()


def leaving_out(*fields):
    return f"--dialect=operator.exclude={json.dumps({f'spec.{each}': 'it saves time' for each in fields})}"


def test_a_group_of_edits_that_fails_is_shrunk_to_its_field(project):
    plant(project, "OP-16")
    project.kubeproof("check", *SAMPLE, *QUICK, "--focus=OP-16", leaving_out("metrics", "content")).expect(1)
    rule = project.specs["OP-16"]
    assert [each.instances for each in rule.findings] == [["OP-16 spec.image"]]
    assert (rule.cases.judged, len(rule.steps)) == (7, 3)


@pytest.mark.nightly
def test_the_name_of_a_series_replays_it_and_it_is_shrunk(project):
    plant(project, "OP-32")
    moves = ["set spec.metrics.enabled", "wait", "undo spec.metrics.enabled", "wait", "set spec.metrics.enabled"]
    only = json.dumps(", ".join(["set spec.message", *moves]))
    project.kubeproof("check", *SAMPLE, *QUICK, "--focus=OP-32", f"--dialect=operator.only={only}").expect(1)
    [finding] = project.specs["OP-32"].findings
    assert finding.id == f"OP-32 {', '.join(moves)}"


@pytest.mark.nightly
def test_a_value_that_is_kept_for_the_next_resource_is_found_and_traced_to_its_field(project):
    kept = 'port = remembered["port"] = dig(spec, "expose", "port", default=remembered.get("port", 80))'
    SitesMutant("", [("manager.py", 'port = dig(spec, "expose", "port", default=80)', kept)], {}, "").plant(
        project.folder
    )
    others = leaving_out("metrics", "content", "podLabels", "nodeSelector", "message")
    project.kubeproof("check", *SAMPLE, *QUICK, "--focus=OP-14|OP-16|OP-17", "-n1", others).expect(1)
    [finding] = project.specs["OP-14"].findings
    assert finding.title == "it gives a resource what an earlier one asked for"
    assert "spec.ports[http].port is 80" in finding.wanted


def test_a_field_that_only_counts_with_some_option_on_gets_no_advice(project):
    selector = 'spec.get("nodeSelector", {})'
    edit = ("manager.py", selector, f'{selector} if dig(spec, "metrics", "enabled") else {{}}')
    SitesMutant("", [edit], {}, "").plant(project.folder)
    project.kubeproof("check", *SAMPLE, *QUICK, "--focus=OP-34", '--dialect=operator.only="spec.nodeSelector"')
    assert not project.specs["OP-34"].findings
    assert "only with an option on" in project.specs["OP-34"].reason


def test_an_operator_is_shown_an_older_view_if_its_list_allows_that(project):
    plant(project, "OP-39")
    project.kubeproof("check", *SAMPLE, *QUICK, "--focus=OP-39").expect(1, "Secret/shop-login was deleted")


def test_shards_divide_the_cases_and_a_merge_joins_their_findings_and_holds_the_minimum(project):
    plant(project, "OP-05")
    options = [*SAMPLE, *QUICK, "--focus=OP-05", "--memory=0", '--dialect=operator.minimum={"OP-05": 4}']
    for shard in [project.start("kubeproof", "check", *options, f"--shard={n}/2", f"--out=shard-{n}") for n in (1, 2)]:
        finish(shard).expect(0)
    project.kubeproof("merge", "shard-1", "shard-2", "--out=out").expect(5, "only 3 cases of OP-05 were judged")
    rule = project.specs["OP-05"]
    assert sorted(each.title.partition(":")[0] for each in rule.steps) == [
        "ConfigMap/shop-pages",
        "Deployment/shop",
        "Service/shop",
    ]
    [finding] = rule.findings
    assert (project.out / finding.folder / "report.md").is_file()


@pytest.mark.nightly
def test_of_many_samples_what_does_not_fit_in_the_budget_is_reported_as_not_tried(project):
    CLEAN.plant(project.folder)
    for number in range(15):
        project.write(f"samples/{number}.yaml", (project.folder / "sites/sample.yaml").read_text())
    project.kubeproof("check", *SAMPLE[:2], "--sample=samples", *QUICK, "--budget=60")
    assert project.results.verdict in ("passed", "inconclusive", "nothing_passed")
    assert project.specs["OP-01"].cases.total + len(project.results.check.not_up) == 15
    assert NO_TIME in project.specs["OP-18"].cases.not_judged


@pytest.mark.nightly
def test_the_bundled_operator_passes_with_a_sample_of_each_of_its_kinds(project):
    samples = ROOT / "fixtures/samples"
    installed = read_manifests(ROOT / "fixtures/kubeproof_operator/manifests")
    kinds = {each["spec"]["names"]["kind"] for each in installed if each["kind"] == "CustomResourceDefinition"}
    assert {each["kind"] for each in read_manifests(samples)} == kinds
    project.patience = 1200
    project.kubeproof("check", "--target=bundled", "--run-as=pods", f"--sample={samples}", "--out=out").expect(0)
    assert {rule for rule, outcome in project.outcomes.items() if outcome == "skipped"} <= NOT_FOR_THE_BUNDLED


@pytest.mark.nightly
def test_an_operator_whose_requests_are_not_seen_is_credited_with_its_passes(project):
    target = CLEAN.plant(project.folder)
    existing = ["--cluster=existing", f"--kubeconfig={project.cluster_up(f'--target={target}')}"]
    way = "{installed: {deployment: {namespace: sites, name: sites}}}"
    project.write("installed.yaml", f"{{version: 1, implementation: {{name: sites}}, run: {way}}}")
    options = ["--target=installed.yaml", "--sample=sites/sample.yaml", "--focus=OP-(01|22|27)"]
    project.kubeproof("check", *options, *existing, *QUICK).expect(0)
    seen = {rule: (spec.outcome, spec.exercised) for rule, spec in project.specs.items()}
    assert seen == {"OP-01": ("passed", "operator"), "OP-22": ("skipped", None), "OP-27": ("passed", "operator")}


@pytest.mark.nightly
def test_an_interrupted_run_keeps_what_it_found(project):
    plant(project, "OP-29")
    process = project.start("kubeproof", "check", *SAMPLE, *QUICK, "--focus=OP-29", "--budget=3600")
    assert poll(lambda: [*project.out.glob("failures/OP-29/*/finding.json")], PATIENCE)
    process.send_signal(signal.SIGINT)
    done = finish(process)  # Its finding may quote a traceback of the operator's, which `expect` would refuse.
    assert (done.status, "Findings:\n  OP-29 " in done.output) == (2, True), done.output
    assert "KeyboardInterrupt" not in done.stderr
    assert project.specs["OP-29"].findings


@pytest.mark.nightly
@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("content: texts", "content: 7", "the server refuses"),
        ("kind: Site", "kind: Sight", "has a Sight of sites.example.com/v1, which the install does not define"),
        ("---.*", "", "it has no custom resource, only ConfigMap"),
        ("", "", "the operator ignores"),
    ],
)
def test_a_bad_sample_is_an_error(project, old, new, complaint):
    SitesMutant("", [] if old else [("manager.py", "    queue.start(2)\n", "")], {}, "").plant(project.folder)
    sample = project.folder / "sites/sample.yaml"
    sample.write_text(re.sub(f"(?s){old}", new, sample.read_text()))
    project.kubeproof("check", *SAMPLE, *QUICK).expect(4, complaint, "sample.yaml")
    assert project.results.verdict == "bad_usage"


@pytest.fixture
def check(tmp_path, monkeypatch, capsys):
    """Up to where it would start the run."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(run, "main", lambda arguments: 0)
    for name in (
        "config/default/kustomization.yaml",
        "config/samples/a.yaml",
        "bin/manager",
        "my-op/Chart.yaml",
        "v.yaml",
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    return lambda *arguments: (main(["check", *arguments]), capsys.readouterr().err)


def test_a_kubebuilder_project_needs_only_its_binary(check, tmp_path):
    assert check("--binary=bin/manager", "--save-target=target.yaml")[0] == 0
    [target] = read_documents(tmp_path / "target.yaml")
    assert target["install"] == [{"kustomize": "config/default"}]
    assert target["run"] == {"pods": {"binary": "bin/manager"}}
    assert target["suites"] == {"operator": {"dialect": {"samples": ["config/samples"]}}}


def test_a_projects_usual_folders_are_its_examples_and_the_options_are_saved(check, tmp_path):
    (tmp_path / "examples").mkdir()
    assert check("--binary=bin/manager", "--coverage", "--save-target=a.yaml")[0] == 0
    assert check("--binary=bin/manager", "--example=v.yaml", "--save-target=b.yaml")[0] == 0
    [usual], [named] = (read_documents(tmp_path / name) for name in ("a.yaml", "b.yaml"))
    assert (usual["suites"]["operator"]["dialect"]["examples"], usual["coverage"]) == (["./examples"], True)
    assert (named["suites"]["operator"]["dialect"]["examples"], "coverage" in named) == (["./v.yaml"], False)


def test_a_chart_and_its_previous_release(check, tmp_path):
    assert check("my-op", "--sample=v.yaml", "--values=v.yaml", "--upgrade-from=my-op", "--save-target=t.yaml")[0] == 0
    [target], [previous] = (read_documents(tmp_path / name) for name in ("t.yaml", "t-previous.yaml"))
    helm = {"chart": "./my-op", "release": "my-op", "valuesFiles": ["./v.yaml"]}
    assert target["install"] == previous["install"] == [{"helm": helm}]
    assert target["suites"]["operator"]["dialect"]["upgradeFrom"] == "./t-previous.yaml"


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["my-op"], "as --sample FILE"),
        (["--sample=absent.yaml"], "absent.yaml does not exist"),
        (["--values=v.yaml"], "--values is for a Helm chart"),
        (["--save-target=v.yaml"], "already exists"),
        (["my-op", "--target=bundled"], "cannot go with INSTALL"),
        (["--target=bundled"], "names no samples"),
        (
            ["http://127.0.0.1:1/install.yaml?ref=v1", "--sample=v.yaml"],
            "cannot download http://127.0.0.1:1/install.yaml:",
        ),
        (["-", "--sample=v.yaml", "--save-target=t.yaml"], "can be read only once"),
        (["--target=bundled", "--operator=Deployment/a"], "cannot go with --operator"),
        (["--dialect=budget=1"], "SUITE.FIELD=JSON"),
    ],
)
def test_bad_arguments(check, arguments, complaint):
    status, said = check(*arguments)
    assert (status, complaint in said) == (4, True), said


def saved(check, folder, *arguments):
    status, said = check(*arguments, "--sample=v.yaml", "--out=out")
    assert status == 0, said
    return read_documents(folder / "out/check-target.yaml")[0]


def test_the_options_of_an_install_are_saved(check, tmp_path):
    options = ["--namespace=ops", "--omit=Job/a", "--omit=Secret", "--operator=StatefulSet/big"]
    target = saved(check, tmp_path, "my-op", "v.yaml", *options)
    chart, manifests = target["install"]
    assert (chart["helm"]["namespace"], manifests["namespace"]) == ("ops", "ops")
    assert chart["omit"] == manifests["omit"] == ["Job/a", "Secret"]
    assert target["run"] == {"pods": {"operator": "StatefulSet/big"}}


@pytest.mark.parametrize(
    ("namespace", "workloads", "name"),
    [
        ("system", ["shop-operator-controller-manager"], "shop-operator"),
        ("shop-system", ["controller-manager"], "shop"),
        ("system", ["secrets-webhook", "secrets"], "secrets"),
    ],
)
def test_a_run_is_named_after_its_operator(check, tmp_path, namespace, workloads, name):
    (tmp_path / "crd.yaml").write_text(to_yaml(*(controller(each, namespace=namespace) for each in workloads)))
    assert saved(check, tmp_path, "crd.yaml")["implementation"] == {"name": name}


def test_a_url_is_told_by_its_content_and_its_secret_stays_out_of_the_reports(check, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    with serving({"/latest": (text := to_yaml(controller("shop")).encode()), "/chart": gzip.compress(b"")}) as server:
        assert saved(check, tmp_path, f"{server.url}/latest")["install"] == [{"manifests": f"{server.url}/latest"}]
        assert saved(check, tmp_path, f"{server.url}/chart")["install"][0]["helm"]["chart"] == f"{server.url}/chart"
        target = saved(check, tmp_path, f"{server.url}/latest?token=hunter2")
    assert "hunter2" not in str(target)
    assert (tmp_path / target["install"][0]["manifests"]).read_bytes() == text
