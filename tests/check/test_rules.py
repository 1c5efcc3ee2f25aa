"""Every rule on recorded traces: of a sound operator, of its planted bugs, and of what only resembles a bug."""

import re
from dataclasses import replace

import pytest

from kubeproof.check import logs
from kubeproof.check.dialect import Dialect
from kubeproof.check.execution.operator_steps import electors
from kubeproof.check.following import unedited
from kubeproof.check.judging import judge
from kubeproof.check.rules import RULES
from kubeproof.check.scenario import OTHER, REFERENCE, Edit, Expect, Read, Restart, Supply
from kubeproof.check.triage import triage
from kubeproof.check.waits import WAITS
from tests.check.recorded import (
    broken,
    child,
    clean,
    ending,
    everywhere,
    refused,
    traces_of,
    up_to,
    verdict,
    with_change,
    with_child,
    with_contents,
    with_log,
    with_request,
    with_status,
    with_warning,
    without_child,
)
from tests.check.subjects import subject_of
from tests.mutants.operator import MUTANTS

PANIC = "panic: runtime error: invalid memory address\n\t/w/app/site.go:42"
FORBIDDEN = 'secrets is forbidden: User "sites" cannot delete resource "secrets"'


@pytest.mark.parametrize("rule", RULES)
def test_a_sound_operator_keeps_the_rule_and_breaks_no_other(rule):
    traces = [trace for name, trace in traces_of(rule).items() if name.startswith("clean ")]
    assert {verdict(trace, each) for trace in traces for each in RULES} == {"passed"}


@pytest.mark.parametrize("mutant", MUTANTS, ids=lambda each: each.name)
def test_a_planted_bug_breaks_its_rule(mutant):
    [rule] = mutant.fails
    assert verdict(broken(rule, mutant.name), rule).startswith(f"{mutant.outcome}: ")


def edited(obj, **fields):
    return obj | {"metadata": obj["metadata"] | fields}


def condition(trace, type, status, reason, **more):
    return with_status(trace, conditions=[{"type": type, "status": status, "reason": reason, **more}])


def with_status_of(**fields):
    return lambda trace: with_status(trace, **fields)


def no_children(trace):
    return ending(trace, children=[], pods=[])


def changed_once(trace):
    pages = child(trace, "ConfigMap")
    return with_change(trace, pages, pages | {"data": {}})


def renewed_a_time(trace):
    pages = child(trace, "ConfigMap")
    return with_change(trace, pages, edited(pages, annotations={"at": "now"}), times=3, only_times=True)


def annotated(kind):
    def change(trace):
        obj = child(trace, kind)
        return with_child(
            trace, edited(obj, annotations=obj["metadata"].get("annotations", {}) | {"example.com/note": "1"})
        )

    return change


def leaving(kind, **metadata):
    return lambda trace: with_child(trace, edited(child(trace, kind), ownerReferences=[], **metadata))


def only_collecting(trace):
    sample = edited(trace.now.written, finalizers=["foregroundDeletion"])
    return ending(trace, sample=sample)


def a_secret_is_deleted(trace):
    return without_child(everywhere(trace, '"child":"Service/shop"', '"child":"Secret/shop-login"'), "Secret")


def sharing_in_peace(trace):
    """Both samples use one ConfigMap, which outlasts the first."""
    pages = next(each for each in trace.records[1].copies["main"].children if each["kind"] == "ConfigMap")

    def shared(record):
        copy = record.copies["main"]
        children = [each for each in copy.children if each["kind"] != "ConfigMap"]
        return replace(record, copies={"main": replace(copy, children=[*children, edited(pages, name="common")])})

    return replace(trace, records=[*map(shared, trace.records)])


def retemplated(trace):
    deployment = child(trace, "Deployment")
    deployment["spec"]["template"]["metadata"]["annotations"] = {"release": "2"}
    return with_child(trace, deployment)


def acting_later(trace):
    parts = tuple(replace(each, must_show=False) for each in trace.scenario.parts)
    return replace(trace, scenario=replace(trace.scenario, parts=parts))


def on_linux_anyway(trace):
    return everywhere(trace, '"containers":[', '"nodeSelector":{"kubernetes.io/os":"linux"},"containers":[')


def with_versions(current, earlier):
    def change(trace):
        trace = everywhere(trace, "shop-pages", current)
        pages = child(trace, "ConfigMap")
        return with_child(trace, edited(pages, name=earlier, uid="earlier"))

    return change


def with_a_default(trace):
    def defaulted(record):
        copy = record.copies["main"]
        written = copy.written | {"spec": copy.written["spec"] | {"theme": "dark"}}
        return replace(record, copies={"main": replace(copy, written=written)})

    first = next(number for number, each in enumerate(trace.records) if isinstance(each.step, Edit))
    return replace(trace, records=[*trace.records[:first], *map(defaulted, trace.records[first:])])


def of_a_stateful_set(trace):
    """Its template is as before the edit, and it owns the pods."""
    old = next(each for each in unedited(trace).children if each["kind"] == "Deployment")
    owner = {"kind": "StatefulSet", "name": "shop", "uid": old["metadata"]["uid"]}
    restored = old | {"spec": old["spec"] | {"updateStrategy": {"type": "RollingUpdate"}}}
    return ending(with_child(trace, restored), pods=[edited(pod, ownerReferences=[owner]) for pod in trace.now.pods])


def as_after_a_restart(trace):
    unchanged = trace.before(Supply, REFERENCE)
    last = replace(trace.last, copies=trace.last.copies | {REFERENCE: unchanged})
    return replace(trace, records=[*trace.records[:-1], last])


def on_an_older_view(lost_kind):
    def change(trace):
        records = [replace(each, is_met=True) for each in trace.records]
        return without_child(replace(trace, records=records), lost_kind)

    return change


def with_a_reference_in_mid_edit(trace):
    reference = without_child(trace, "Deployment").now
    reference = replace(reference, children=[*reference.children, *reference.pods])
    return replace(
        trace,
        records=[*trace.records[:-1], replace(trace.last, copies=trace.last.copies | {REFERENCE: reference})],
        histories=trace.histories | {REFERENCE: trace.history},
    )


def locked_out(trace):
    return with_contents(trace, Read, takes_values=False)


def all_unready_for_a_moment(trace):
    for pod in trace.now.pods:
        trace = with_change(trace, pod, pod | {"status": pod["status"] | {"conditions": []}})
    return trace


def closed_budget():
    return child(broken("OP-44"), "PodDisruptionBudget")


NEAR_MISSES = [
    ("OP-01", "a kind that has no children", clean, no_children, "passed"),
    ("OP-02", "one late change", clean, changed_once, "passed"),
    ("OP-02", "a time that is renewed", clean, renewed_a_time, "advice: it keeps rewriting a time"),
    ("OP-03", "a child gains a note", clean, annotated("Deployment"), "passed"),
    ("OP-04", "a Secret stays away", broken, a_secret_is_deleted, "advice: "),
    ("OP-05", "another child is missing", clean, lambda trace: without_child(trace, "Secret"), "passed"),
    ("OP-06", "it adds a note of its own", clean, annotated("Service"), "passed"),
    ("OP-07", "a write loses a race", clean, lambda trace: with_request(trace, "update", "services", 409), "passed"),
    ("OP-08", "Kubernetes is slow", lambda rule: clean(rule, "foreground"), only_collecting, "not judged: Kubernetes"),
    ("OP-09", "data is kept", clean, leaving("Secret"), "advice: data outlives"),
    ("OP-10", "data is on its way out", clean, leaving("Secret", deletionTimestamp="now"), "passed"),
    ("OP-11", "Kubernetes' finalizer", clean, leaving("Service", finalizers=["service.kubernetes.io/x"]), "passed"),
    ("OP-12", "a child gains a note", clean, annotated("Deployment"), "passed"),
    ("OP-13", "a child is shared", clean, sharing_in_peace, "passed"),
    ("OP-13", "one is shared so far", lambda rule: up_to(clean(rule), Expect), sharing_in_peace, "passed"),
    ("OP-14", "a child gains a note", clean, annotated("Service"), "passed"),
    ("OP-15", "it is told of the clash", clean, lambda trace: with_request(trace, "create", "services", 409), "passed"),
    ("OP-16", "it says no", broken, lambda trace: condition(trace, "Ready", "False", "ImageIsImmutable"), "passed"),
    ("OP-16", "a warning says no", broken, lambda trace: with_warning(trace, "the image stays"), "passed"),
    ("OP-17", "it says no", broken, lambda trace: condition(trace, "Degraded", "True", "Pages"), "passed"),
    ("OP-18", "an error", clean, lambda trace: with_log(trace, "ERROR the port is missing"), "passed"),
    ("OP-19", "an event says why", broken, lambda trace: with_warning(trace, "the Service is invalid"), "passed"),
    ("OP-20", "a child differs", clean, retemplated, "passed"),
    ("OP-20", "a job has ended", broken, with_status_of(phase="Failed", completionTime="now"), "not judged: the res"),
    ("OP-20", "a failed phase is no end", broken, with_status_of(phase="Failed"), "failed: "),
    ("OP-20", "something else has ended", broken, with_status_of(completionTime="now"), "failed: "),
    ("OP-21", "a child gains a note", clean, annotated("Service"), "passed"),
    ("OP-22", "a quota", clean, lambda trace: with_request(trace, "create", "pods", 403, "exceeded quota"), "passed"),
    ("OP-22", "a read", clean, lambda trace: with_request(trace, "list", "nodes", 403, FORBIDDEN), "advice: "),
    ("OP-23", "no child has an owner", broken, no_children, "not judged: no child has"),
    ("OP-24", "no role", broken, lambda trace: replace(trace, access=replace(trace.access, roles=[])), "not judged"),
    ("OP-25", "a pod is ready", broken, lambda trace: ending(trace, pods=trace.baseline.second.pods), "not judged"),
    (
        "OP-26",
        "only a condition has the generation",
        broken,
        lambda trace: condition(trace, "Ready", "True", "Up", lastTransitionTime="now", observedGeneration=1),
        "passed",
    ),
    (
        "OP-27",
        "a label",
        clean,
        lambda trace: ending(trace, sample=edited(trace.now.sample, labels={"a": "b"})),
        "passed",
    ),
    (
        "OP-28",
        "a warning of what an odd input asks for",
        lambda rule: clean("OP-18"),
        lambda trace: with_request(trace, "create", "services", 201, warnings=("a dot is not recommended",)),
        "passed",
    ),
    ("OP-29", "a child gains a note", lambda rule: clean_creation(), annotated("Service"), "passed"),
    (
        "OP-30",
        "another controller of the install writes",
        lambda rule: up_to(clean(rule), Expect),
        lambda trace: with_request(trace, "update", "sites/status", 200, source="127.9.9.9"),
        "passed",
    ),
    ("OP-32", "it says no", broken, lambda trace: with_warning(trace, "metrics cannot be turned on again"), "passed"),
    ("OP-32", "a child gains a note", clean, annotated("Service"), "passed"),
    (
        "OP-33",
        "it only lacked another field",
        broken,
        lambda trace: replace(trace, histories=trace.histories | {OTHER: replace(trace.history, requests=[])}),
        "not judged: the option needs something else",
    ),
    ("OP-33", "a write loses a race", clean, lambda trace: with_request(trace, "create", "services", 409), "passed"),
    ("OP-29", "the reference was not done", broken, with_a_reference_in_mid_edit, "not judged: even without a fault"),
    ("OP-17", "an earlier version stays", clean, with_versions("pages-7413906c", "pages-fec3d32f"), "passed"),
    ("OP-17", "another ConfigMap stays", clean, with_versions("pages-7413906c", "backup-fec3d32f"), "failed: "),
    ("OP-17", "a feature's ConfigMap stays", clean, with_versions("pages-main", "pages-exporter"), "failed: "),
    ("OP-17", "a webhook's default stays", broken, with_a_default, "not judged: the server has added spec.theme"),
    ("OP-34", "it shows in the status", broken, lambda trace: with_status(trace, nodes="linux"), "passed"),
    ("OP-34", "it is the operator's default", broken, on_linux_anyway, "not judged: the children have that value"),
    ("OP-34", "it may act later", broken, acting_later, "not judged: the field changed no child"),
    ("OP-35", "a StatefulSet's own order", broken, of_a_stateful_set, "advice: after a stuck rollout is undone"),
    ("OP-36", "it is only available", broken, lambda trace: condition(trace, "Available", "True", "Old"), "passed"),
    ("OP-36", "it is of the older spec", broken, lambda trace: with_status(trace, observedGeneration=1), "passed"),
    ("OP-37", "a restart would not help", broken, as_after_a_restart, "passed"),
    (
        "OP-38",
        "pods do not read it at their start",
        broken,
        lambda trace: everywhere(trace, '"envFrom"', '"volumesFrom"'),
        "not judged: no pod reads",
    ),
    ("OP-39", "a Service is replaced", clean, on_an_older_view("Service"), "advice: on an older view"),
    ("OP-39", "what is old is deleted", clean, on_an_older_view("ReplicaSet"), "passed"),
    (
        "OP-40",
        "the status says why",
        broken,
        lambda trace: with_status(trace, message="a member cannot join"),
        "passed",
    ),
    ("OP-41", "it notices only after the wait", clean, lambda trace: with_status(trace, phase="Pending"), "passed"),
    ("OP-42", "the edit changes the way to log in", broken, locked_out, "not judged: the commands under `data` no"),
    ("OP-43", "the others are unready for a moment", clean, all_unready_for_a_moment, "passed"),
    ("OP-44", "a budget is closed after the drain", clean, lambda trace: with_child(trace, closed_budget()), "passed"),
]


def clean_creation():
    return next(each for name, each in traces_of("OP-29").items() if name.startswith("clean") and "in create" in name)


@pytest.mark.parametrize(
    ("rule", "recorded", "change", "wanted"),
    [pytest.param(rule, *rest, id=f"{rule} {id}") for rule, id, *rest in NEAR_MISSES],
)
def test_a_near_miss_fails_no_run(rule, recorded, change, wanted):
    assert verdict(change(recorded(rule)), rule).startswith(wanted)


@pytest.mark.parametrize(
    ("field", "warning", "wanted"),
    [
        ("imageName", "ImageName change ignored", "not judged: the operator warns of imageName"),
        ("imageName", "VolumeClaimTemplates change ignored", "failed: "),
        ("image", "cannot look up the image", "failed: "),
    ],
)
def test_a_warning_that_comes_anyway_never_passes_an_edit(field, warning, wanted):
    trace = with_warning(everywhere(broken("OP-16"), '"image"', f'"{field}"'), warning)
    baseline = replace(trace.baseline, usual_errors=[logs.gist_of(warning)])
    assert verdict(replace(trace, baseline=baseline)).startswith(wanted)


def test_every_rule_has_a_near_miss():
    assert {each[0] for each in NEAR_MISSES} == RULES.keys() - {"OP-31", "OP-45", "OP-46"}  # See test_upgrade_rules.


@pytest.mark.parametrize("rule", RULES)
def test_a_panic_or_a_forbidden_write_counts_in_any_rules_scenario(rule):
    assert (
        verdict(with_log(clean(rule), PANIC), "OP-18")
        == "failed: it panics: runtime error: invalid memory address at app/site.go:42"
    )
    assert verdict(with_request(clean(rule), "delete", "secrets", 403, FORBIDDEN), "OP-22").startswith("failed: ")


def test_an_operator_that_no_longer_serves_after_a_restart_fails():
    stalled = replace(up_to(clean("OP-03"), Restart), has_stalled=True, cut_short="the operator went down")
    assert verdict(stalled).startswith("not judged")
    assert verdict(stalled, "OP-18") == "failed: it stops serving other samples"


def test_a_template_that_changes_every_few_seconds_once_an_option_is_on_fails():
    trace = clean("OP-02")
    schema = {"properties": {"metrics": {"type": "boolean"}}}
    switched = RULES["OP-02"].combine(subject_of(schema, trace.scenario.sample.manifest["spec"]), ["spec.metrics"])
    assert switched.steps[0].patch == {"spec": {"metrics": True}}
    trace = replace(trace, scenario=RULES["OP-02"].scenario(trace.scenario.sample, switched))
    before, after = child(trace, "Deployment"), retemplated(trace).now.children[-1]
    assert verdict(with_change(trace, before, after, times=2)) == "failed: it keeps changing a settled object"


@pytest.mark.parametrize(
    ("code", "message", "own", "of_crashes"),
    [
        (422, "spec.image: field is immutable", "passed", "passed"),
        (500, 'admission webhook "v.example.com" denied the request: no', "passed", "passed"),
        (500, 'failed calling webhook "v.example.com": no endpoints available', "not judged", "passed"),
        (504, "the server was unable to return a response", "not judged", "passed"),
        (403, f'admission webhook "v.example.com" denied the request: {PANIC}', "not judged", "failed: its webhook"),
    ],
)
def test_only_a_deliberate_refusal_of_an_edit_is_a_pass(code, message, own, of_crashes):
    trace = refused(up_to(clean("OP-16"), Edit), code, message)
    assert verdict(trace).startswith(own)
    assert verdict(trace, "OP-18").startswith(of_crashes)


def test_an_operator_that_waits_for_its_operand_to_come_up_is_only_suspected_of_ignoring_an_edit():
    trace = broken("OP-16")
    waiting = replace(trace, baseline=replace(trace.baseline, waits_for_operand=True))
    trials = [judge(waiting, ["OP-16"]), replace(judge(clean("OP-16"), ["OP-16"]), held_without_operand=True)]
    [bug] = triage(trials, Dialect(samples=["a"])).bugs
    assert "could not reach its operand" in bug.doubt


def test_a_webhook_that_is_down_is_no_violation():
    down = refused(up_to(clean("OP-07"), Edit), 500, 'failed calling webhook "v.example.com": no endpoints available')
    assert verdict(down).startswith("not judged: the server failed at the step `edit`")


@pytest.mark.parametrize(
    "change",
    [
        lambda trace: condition(trace, "FailoverReady", "True", "Standby"),
        lambda trace: with_status(trace, message="3 synced, 0 failed"),
        lambda trace: condition(trace, "Ready", "False", "Invalid", observedGeneration=1),
        lambda trace: with_warning(trace, "the object has been modified"),
        lambda trace: with_warning(trace, "failed to update the Service: context canceled"),
    ],
)
def test_a_word_in_the_status_is_no_report_of_a_failed_edit(change):
    assert verdict(change(broken("OP-16"))).startswith("failed: ")


@pytest.mark.parametrize(
    ("change", "why"),
    [
        (lambda trace: with_request(trace, "create", "pods", 403, FORBIDDEN), "the operator's roles do not allow"),
        (lambda trace: with_request(trace, "create", "pods", 422, "invalid"), "the server refuses the children"),
        (lambda trace: without_child(trace, "Deployment"), "a resource with the edited spec gets only some"),
    ],
)
def test_a_reference_that_failed_is_no_reference(change, why):
    assert verdict(change(up_to(broken("OP-16"), Expect))).startswith(f"not judged: {why}")


def test_a_stateful_sets_claim_counts():
    trace = clean("OP-03")
    claim = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data-0", "uid": "1"}}
    before = trace.records.index(trace.latest(Restart)) - 1
    earlier = ending(replace(trace, records=trace.records[: before + 1]), claims=[claim])
    lost = replace(trace, records=[*earlier.records, *trace.records[before + 1 :]])
    assert verdict(lost).startswith("failed: ")
    assert verdict(ending(lost, claims=[claim])) == "passed"


def test_a_trace_has_a_secrets_values_only_as_digests():
    assert re.fullmatch(r"<secret \w{8}>", child(clean("OP-03"), "Secret")["data"]["password"])


def test_a_siblings_pods_are_not_waited_for_as_garbage():
    trace = clean("OP-13")
    assert trace.now.pods
    assert WAITS["collected"].is_over(trace)
    unlisted = without_child(trace, "Deployment")  # As that of a resource beside the sample is.
    assert WAITS["collected"].is_over(unlisted)
    [deployment] = (each for each in trace.now.children if each["kind"] == "Deployment")
    assert not WAITS["collected"].is_over(with_change(unlisted, deployment, None))


def test_a_helpers_lease_does_not_stand_for_a_second_replica():
    asked = {"127.1.0.1": 5.0, "127.1.0.2": 5.0, "127.1.0.3": 1.0}
    assert electors(asked, {"127.1.0.1": "manager-a", "127.1.0.3": "manager-b"}, since=2) == {"127.1.0.1"}
