"""Which scenarios the rules for a running operand make, and which of them may run. No cluster is involved."""

from dataclasses import replace

import pytest

from kubeproof.check.borrowing import borrowed, can_borrow
from kubeproof.check.execution.room import Room
from kubeproof.check.generation.planned import planned_edits
from kubeproof.check.planning import Job
from kubeproof.check.rules import RULES
from kubeproof.check.scenario import Expect, Read
from kubeproof.errors import ClusterError
from kubeproof.runtime.operands import Operands, Scope
from tests.check.recorded import broken, clean, up_to
from tests.check.subjects import MAP, NUMBER, TEXT, block, subject_of

RESOURCES = block(limits=MAP, requests=MAP)


def test_the_planned_edits_scale_what_the_sample_counts_and_prefer_the_fields_that_it_sets():
    schema = block(
        shards=NUMBER, maxSyncReplicas=NUMBER, port=NUMBER, resources=RESOURCES, pod=block(resources=RESOURCES)
    )
    edits = planned_edits(subject_of(schema, {"shards": 3, "port": 80, "pod": {"resources": {"limits": {"cpu": "1"}}}}))
    assert [each.name for each in edits] == [
        "spec.pod.resources",
        "spec.shards shrinks again",
        "spec.shards shrinks again in an edit of spec.pod.resources",
        "spec.shards grows",
        "spec.shards shrinks",
    ]
    assert [(each.start, each.end) for each in edits[3:]] == [({}, {"spec": {"shards": n}}) for n in (4, 2)]


def test_no_size_goes_below_the_schemas_minimum_and_the_maintainers_values_come_first():
    schema = block(size=NUMBER | {"minimum": 3}, image=TEXT, release=TEXT)
    subject = subject_of(schema, {"size": 3, "image": "db:1", "release": "1"}, values={"spec.release": ["2"]})
    edits = {each.name: each.end for each in planned_edits(subject)}
    assert next(iter(edits.items())) == ("spec.release", {"spec": {"release": "2"}})
    assert "spec.size shrinks" not in edits


@pytest.mark.parametrize(
    ("image", "source"), [("db:1-edited-123", "mirror/db:1"), ("web:2-edited-456", "web:2"), ("web:2", "web:2")]
)
def test_an_image_whose_tag_was_edited_is_the_same_image(image, source):
    scope = Scope((), images={"db:1": "mirror/db:1"}, made_up=r"edited-?\d{3}")
    assert Operands().source_of(scope, {"image": image}) == source


@pytest.mark.parametrize("image", ["edited-123/db:1", "edited123", "edited-123.example.com/db:1"])
def test_no_image_is_pulled_by_a_name_that_was_made_up(image):
    with pytest.raises(ClusterError, match="is not pulled"):
        Operands().source_of(Scope((), made_up=r"edited-?\d{3}"), {"image": image})


def as_a_case_of(rule, trace):
    steps = [each for each in trace.scenario.steps if not isinstance(each, Expect)]
    return replace(trace.scenario, rule=rule, steps=(*steps[: steps.index(Read()) + 2], Expect()))


def test_a_trace_is_judged_by_each_rule_whose_case_has_the_same_steps():
    trace = broken("OP-43")
    assert borrowed(as_a_case_of("OP-42", trace), trace, [*RULES]).seen == ()
    [seen] = borrowed(as_a_case_of("OP-43", trace), trace, [*RULES]).seen
    assert seen.violation.title == "an edit takes several members down at once"


def test_a_trace_that_ended_early_or_went_another_way_is_not_borrowed():
    trace = clean("OP-43", "spec.podAnnotations")
    scenario = as_a_case_of("OP-42", trace)
    assert borrowed(scenario, up_to(trace, Read), [*RULES]) is None
    assert not can_borrow(scenario, replace(clean("OP-41").scenario, sample=scenario.sample))


@pytest.mark.parametrize(
    ("running", "room", "load", "is_admitted"),
    [(0, 0, 100, True), (1, 270, 0, True), (1, 250, 0, False), (2, 270, 0, False), (1, 270, 90, False)],
)
def test_a_further_trial_needs_memory_and_a_processor(running, room, load, is_admitted):
    trace = clean("OP-41")
    job = Job(trace.scenario, replace(trace.baseline, memory=100), 0)
    assert Room(lambda: room).admits(job, [job] * running, load) == is_admitted


def test_the_memory_of_a_copys_operands_is_measured():
    assert 5e6 < clean("OP-41").baseline.memory < 200e6
