"""`check --against`, on two builds of the small operator."""

import pytest

from tests.check.test_command import BUGS, QUICK
from tests.mutants.operator import SitesMutant

OPTIONS = ["sites/install.yaml", "--binary=sites/manager", "--sample=sites/sample.yaml", *QUICK, "--budget=600"]
FEW_FIELDS = '--dialect=operator.exclude={"spec.content": "time", "spec.podLabels": "time", "spec.expose": "time"}'
FEATURE = [
    ("manager.py", '"securityContext": RESTRICTED}', '"securityContext": RESTRICTED, "args": ["--fast"]}'),
    ("manager.py", '{"name": "metrics", "port"', '{"name": "metrics", "appProtocol": "http", "port"'),
    ("install.yaml", "message: {type: string}", "message: {type: string, maxLength: 99, description: Shown}"),
    ("install.yaml", "verbs: [get, create, update]", "verbs: [get, create, update, delete]"),
]


def builds(project, base, new):
    SitesMutant("", base, {}, "").plant(project.folder / "main")
    SitesMutant("", new, {}, "").plant(project.folder)


def test_a_change_is_told_from_what_was_there_before(project):
    old, mended, new = (BUGS[rule].edits for rule in ("OP-03", "OP-14", "OP-09"))
    builds(project, [*old, *mended], [*old, *new, *FEATURE])
    project.kubeproof("check", *OPTIONS, "--against=main", "--focus=OP-(03|09|14|31)", FEW_FIELDS).expect(1)
    against = project.results.check.against
    assert {each.partition(" ")[0] for each in against.new} == {"OP-09", "OP-31"}
    assert [each.partition(" ")[0] for each in (*against.shared, *against.gone)] == ["OP-03", "OP-14"]
    assert project.outcomes == {"OP-03": "known_failure", "OP-09": "failed", "OP-14": "passed", "OP-31": "advice"}
    owner = against.children.pop(3)
    assert (owner.subject, owner.added) == ("Service/shop metadata.ownerReferences[shop]", [])
    assert [(each.spec, each.subject, each.removed, each.added) for each in against.children] == [
        ("sample.yaml", "ClusterRole/site:shop", ["it exists"], []),
        ("sample.yaml", "ClusterRole/site:<namespace>:shop", [], ["it exists"]),
        ("sample.yaml", "Deployment/shop spec.template.spec.containers[web].args", [], ['["--fast"]']),
        (
            "sample.yaml, with spec.metrics.enabled",
            "Service/shop-metrics spec.ports[metrics].appProtocol",
            [],
            ['"http"'],
        ),
    ]
    [restart] = against.upgrade
    assert "restarts pods" in restart.subject
    assert "--fast" in restart.added[0]
    assert [each.added for each in against.definitions] == [["maxLength: 99"]]
    assert [(each.removed, each.added) for each in against.rights] == [([], ["delete leases.coordination.k8s.io"])]
    assert '```diff\n+ ["--fast"]\n```' in (project.out / "summary.md").read_text()
    assert "<ins>+ maxLength: 99</ins>" in (project.out / "report.html").read_text()


@pytest.mark.nightly
def test_a_build_with_a_bug_passes_against_itself(project):
    builds(project, [], BUGS["OP-16"].edits)
    done = project.kubeproof("check", *OPTIONS, "--against=sites/manager", "--focus=OP-(01|16|45)", FEW_FIELDS)
    done.expect(0, "No difference was seen")
    assert project.results.seed == 1
    assert project.outcomes == {"OP-01": "passed", "OP-16": "known_failure", "OP-45": "passed"}


@pytest.mark.nightly
def test_advice_that_comes_each_time_is_new(project):
    builds(project, [], BUGS["OP-26"].edits)
    project.kubeproof("check", *OPTIONS, "--against=main", "--focus=OP-(01|26)", FEW_FIELDS).expect(0, "New advice")
    assert {each.partition(" ")[0] for each in project.results.check.against.new} == {"OP-26"}


def test_a_sample_that_only_the_base_takes_fails_the_run(project):
    builds(project, [], [("install.yaml", "content: {type: string}", "content: {type: string, maxLength: 1}")])
    project.kubeproof("check", *OPTIONS, "--against=main", "--focus=OP-0[13]").expect(1, "What no longer works")
    against = project.results.check.against
    assert "the server refuses sample.yaml" in against.broken
    assert [each.added for each in against.definitions] == [["maxLength: 1"]]
    assert project.outcomes == {"OP-01": "failed", "OP-03": "skipped"}
    assert "No difference" not in (project.out / "summary.md").read_text()


@pytest.mark.nightly
def test_a_gate_that_had_time_for_almost_nothing_does_not_pass(project):
    builds(project, [], [])
    slow = ("--budget=1", "--dialect=operator.patience=60")  # No case is begun in the last 1.6 times the patience.
    project.kubeproof("check", *OPTIONS, *slow, "--against=main", "--focus=OP-(01|16)").expect(5, "the minimum is 10")
