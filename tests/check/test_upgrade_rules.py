"""OP-31, OP-45 and OP-46 on recorded traces, changed to what resembles a bug and to what is one."""

import copy
from dataclasses import replace

import pytest

from kubeproof.check.scenario import MAIN, DryRun, Install, Restart
from kubeproof.check.trace import LogEntry, Refusal
from tests.check.recorded import broken, clean, verdict, with_request

CLAIM = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data-0", "uid": "1"}}


def since(trace, step, change):
    """With each snapshot of the main copy changed from the latest such step on, or without one from the start."""
    start = trace.records.index(trace.latest(step)) if step else 1
    later = [
        replace(each, copies=each.copies | {MAIN: change(each.copies[MAIN])}) if MAIN in each.copies else each
        for each in trace.records[start:]
    ]
    return replace(trace, records=[*trace.records[:start], *later])


def with_field(kind, *path, value):
    def change(snapshot):
        children = copy.deepcopy(snapshot.children)
        for place in (each for each in children if each["kind"] == kind):
            for key in path[:-1]:
                place = place[key]
            place[path[-1]] = value
        return replace(snapshot, children=children)

    return change


def without(kind):
    return lambda snapshot: replace(snapshot, children=[each for each in snapshot.children if each["kind"] != kind])


def noted(value):
    return with_field("Deployment", "spec", "template", "metadata", "annotations", "example.com/hash", value=value)


def stored(key, value):
    return with_field("Secret", "data", key, value=value)


@pytest.mark.parametrize(
    ("rule", "changes", "wanted"),
    [
        ("OP-31", {Install: noted("2")}, "advice: an upgrade restarts pods"),
        ("OP-31", {Restart: noted("1"), Install: noted("2")}, "passed"),
        ("OP-31", {Install: without("Service")}, "advice: an upgrade deletes a child"),
        ("OP-31", {None: lambda x: replace(x, claims=[CLAIM])}, "passed"),
        ("OP-31", {None: lambda x: replace(x, claims=[CLAIM]), Install: lambda x: replace(x, claims=[])}, "failed"),
        ("OP-46", {Install: stored("password", "2")}, "failed: an upgrade makes a password anew"),
        ("OP-46", {Restart: stored("password", "1"), Install: stored("password", "2")}, "passed"),
        ("OP-46", {None: stored("tls.key", "1"), Install: stored("tls.key", "2")}, "passed"),
        ("OP-46", {Install: stored("further-password", "2")}, "passed"),
        ("OP-46", {Install: with_field("Service", "spec", "selector", "new", value="a")}, "failed: an upgrade leaves"),
        ("OP-46", {None: with_field("Service", "spec", "selector", "new", value="a")}, "passed"),
    ],
)
def test_what_an_upgrade_changes(rule, changes, wanted):
    trace = clean(rule)
    for step, change in changes.items():
        trace = since(trace, step, change)
    assert verdict(trace).startswith(wanted)


def test_an_edit_that_was_refused_before_too_is_no_effect_of_the_upgrade():
    trace = broken("OP-45")
    records = [replace(x, refusal=Refusal(422, "no")) if isinstance(x.step, DryRun) else x for x in trace.records]
    assert verdict(replace(trace, records=records)) == "passed"


@pytest.mark.parametrize(("code", "wanted"), [(422, "failed: the operator cannot remove its"), (409, "passed")])
def test_a_finalizer_that_the_server_will_not_let_go(code, wanted):
    trace = clean("OP-45")
    written = trace.now.written
    trace = with_request(since(trace, DryRun, lambda x: replace(x, sample=written)), "update", "sites", code)
    trace.history.requests[-1] = replace(trace.history.requests[-1], group="sites.example.com")
    assert verdict(trace).startswith(wanted)


@pytest.mark.parametrize(("step", "wanted"), [(Restart, "passed"), (DryRun, "failed: it panics")])
def test_only_a_panic_after_the_upgrade_is_this_releases(step, wanted):
    trace = clean("OP-31")
    history = replace(trace.history, log=[LogEntry(trace.latest(step).ended, "panic: oops\n\t/w/app/site.go:42")])
    assert verdict(replace(trace, histories=trace.histories | {MAIN: history}), "OP-18").startswith(wanted)
