"""What the rules for a running operand say of traces that differ a little from the recorded ones."""

from dataclasses import replace

import pytest

from kubeproof.check.scenario import Await, Read, Write
from tests.check.recorded import broken, clean, ending, verdict, with_change, with_contents, with_status


def without_values(trace):
    return with_contents(with_contents(trace, Write, values=[]), Read, values=[])


def timed_out(trace):
    last = trace.latest(Await)
    return replace(trace, records=[replace(each, is_met=False) if each is last else each for each in trace.records])


def with_container(trace, **status):
    """In its first pod, which is then not ready if the container waits."""
    pod, *others = trace.now.pods
    fields = {"containerStatuses": [pod["status"]["containerStatuses"][0] | status]}
    changed = pod | {"status": pod["status"] | fields | ({"conditions": []} if "state" in status else {})}
    return with_change(ending(trace, pods=[changed, *others]), pod, changed)


def unpullable(trace):
    return timed_out(with_container(trace, state={"waiting": {"reason": "ImagePullBackOff", "message": "no route"}}))


def on_new_claims(trace, count):
    claims = trace.now.claims
    new = [
        each | {"metadata": each["metadata"] | {"uid": f"new-{each['metadata']['name']}"}} for each in claims[:count]
    ]
    return ending(trace, claims=[*new, *claims[count:]])


def later(trace, seconds):
    """All that happened once no pod was ready took that much longer."""
    changes = trace.history.changes
    since = max(each.at for each in changes if each.is_deletion and each.object["kind"] == "Pod")
    moved = [replace(each, at=each.at + seconds * (each.at > since)) for each in changes]
    records = [*trace.records[:-1], replace(trace.last, ended=trace.last.ended + seconds)]
    return replace(trace, records=records, histories={"main": replace(trace.history, changes=moved)})


def edit(rule):
    return clean(rule, "spec.podAnnotations")


def test_a_copy_whose_real_pod_does_not_start_has_not_settled_well():
    waiting = with_container(clean("OP-41"), state={"waiting": {"reason": "CreateContainerConfigError"}})
    as_first_rule = replace(waiting, scenario=replace(waiting.scenario, rule="OP-01"))
    assert verdict(as_first_rule).startswith("not judged: it settles, but this copy is not up: Pod/notes-")


def test_a_member_that_is_ready_only_between_two_crashes_is_not_up():
    assert verdict(timed_out(with_container(clean("OP-41"), restartCount=2))).startswith("failed: it is not up again")


def test_a_store_that_says_ready_and_takes_no_value_is_not_up():
    refusing = with_contents(clean("OP-41"), Write, missing=["a"], takes_values=False)
    assert verdict(refusing) == "failed: it looks up after the loss of one pod, and does not work"


def test_a_member_that_comes_back_on_a_new_claim_has_lost_its_volume():
    assert verdict(on_new_claims(clean("OP-41"), 1)).startswith("failed: it comes back on other volumes")


def test_an_edit_whose_status_stays_at_work_never_finishes():
    assert verdict(timed_out(with_status(edit("OP-40"), phase="Pending"))).startswith("failed: an edit never finishes")


def test_a_store_that_stays_down_after_a_drain_breaks_the_rule_for_losses():
    trace = timed_out(with_status(clean("OP-44"), phase="Pending"))
    assert verdict(trace, "OP-41") == "failed: it is not up again after a drain"


@pytest.mark.parametrize("rule", ["OP-40", "OP-41", "OP-42", "OP-43", "OP-44"])
def test_an_image_that_cannot_be_pulled_is_neither_a_finding_nor_a_pass(rule):
    assert "does not start: no route" in verdict(unpullable(clean(rule)))
    assert verdict(unpullable(clean(rule))).startswith("not judged")


def test_commands_that_never_stored_a_value_pass_nothing():
    trace = with_contents(edit("OP-42"), Write, values=[], missing=["a"], words="no such file")
    assert verdict(trace) == "not judged: the commands under `data` store no value: no such file"


def test_without_commands_a_smaller_store_is_not_judged():
    assert verdict(without_values(clean("OP-42", "spec.members shrinks again"))).startswith("not judged: only a value")


def test_without_commands_claims_that_are_replaced_one_by_one_are_only_advice():
    assert verdict(without_values(edit("OP-42"))) == "passed"
    assert verdict(on_new_claims(without_values(edit("OP-42")), 3)) == "advice: an edit replaces volumes"


def test_values_that_can_be_read_outweigh_new_claims():
    assert verdict(on_new_claims(edit("OP-42"), 3)) == "passed"


def test_a_file_that_is_replaced_by_a_rename_does_not_empty_its_volume():
    trace = broken("OP-42", "empties")
    claims = trace.latest(Write).contents.entries
    trace = with_contents(trace, Write, entries={uid: {1: False} for uid in claims})
    assert verdict(with_contents(trace, Read, entries={uid: {2: False} for uid in claims})) == "passed"


def test_a_service_may_be_without_an_endpoint_only_for_a_failover():
    title = "leaves a Service without an endpoint"
    assert title not in verdict(broken("OP-43"))
    assert title in verdict(later(broken("OP-43"), 60))
    assert verdict(later(edit("OP-43"), 60)) == "passed"
