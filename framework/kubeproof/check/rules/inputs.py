"""Inputs that are odd, that cannot work, or that come too early."""

from collections.abc import Sequence
from dataclasses import replace

from kubeproof.api import Object
from kubeproof.check import logs
from kubeproof.check.generation.cases import unworkable_inputs
from kubeproof.check.generation.odd import grouped, odd_edits, odd_resources
from kubeproof.check.generation.references import supplies_for
from kubeproof.check.kinds import is_finished
from kubeproof.check.patches import merge_patch, patched
from kubeproof.check.rule import (
    Breakdown,
    Case,
    Cases,
    Need,
    NotJudged,
    Rule,
    Subject,
    Violation,
    Violations,
    case_of_parts,
    unless_equal,
)
from kubeproof.check.scenario import (
    MAIN,
    Await,
    CheckService,
    Create,
    CreateBeside,
    Delete,
    Edit,
    Expect,
    Part,
    Settle,
    Step,
)
from kubeproof.check.status import complaints
from kubeproof.check.trace import Trace
from kubeproof.check.waits import was_acted_on
from kubeproof.check.workability import blamed_parts, lacking_kinds, new_errors

_LOOKED_AT: tuple[Step, ...] = (Await(until="acted on", is_required=False), Settle())


def _odd_steps(subject: Subject, manifest: Object) -> tuple[Step, ...]:
    patch = merge_patch(subject.sample.manifest, manifest)
    created: tuple[Step, ...] = (
        *supplies_for(subject.sample, patch, MAIN),
        Create(patch=patch),
        *_LOOKED_AT,
        CheckService(),
    )
    # Its finalizer reads the spec too.
    return *created, Expect(label="created"), Delete(), Await(until="gone", is_required=False), Expect()


def _odd_case(subject: Subject, names: Sequence[str]) -> Case | None:
    known = odd_edits(subject.survey.edits)
    if whole := odd_resources(subject.survey.edits).get(names[0]):
        return case_of_parts([Part(names[0])], _odd_steps(subject, whole))
    if not all(name in known for name in names):
        return None
    edits = [known[name] for name in names]
    return case_of_parts(
        (Part(x.name, x.field.path) for x in edits), _odd_steps(subject, subject.survey.manifest(edits))
    )


def _odd_cases(subject: Subject) -> Cases:
    survey = subject.survey
    own = [
        each for each in odd_edits(survey.edits).values() if survey.is_wanted(each.field) and survey.is_mine(each.field)
    ]
    groups = [[each.name for each in group] for group in grouped(own, subject.seed)]
    wholes = [[name] for name in odd_resources(survey.edits) if survey.is_first_shard]
    return filter(None, (_odd_case(subject, names) for names in (*wholes[:1], *groups[:8], *wholes[1:], *groups[8:])))


def _break_down_odd(trace: Trace, violations: Sequence[Violation], why_not: str | None) -> Breakdown:
    """An operator that stops at one of the inputs never meets the others."""
    if any(look_for_crashes(trace)):
        return Breakdown(suspects=[(name,) for name in trace.scenario.part_names])
    if why_not or not isinstance(trace.last.step, Expect):
        return Breakdown(suspects=blamed_parts(trace))
    created = next(number for number, each in enumerate(trace.records, 1) if isinstance(each.step, Expect))
    seen = replace(trace, records=trace.records[:created])
    has_stopped = seen.refused_writes() or new_errors(seen) or complaints(seen, trace.baseline.second.status)
    if has_stopped or sum(lacking_kinds(seen).values()) > 1 or not was_acted_on(seen):
        return Breakdown(suspects=blamed_parts(seen))
    return Breakdown(held=frozenset(trace.scenario.part_names))


def look_for_crashes(trace: Trace) -> Violations:
    scenario = trace.scenario
    case = scenario.title if scenario.rule == "OP-18" else f"{scenario.rule} {scenario.title}"
    entries = (each.text for history in trace.histories.values() for each in history.log)
    panics = {cause: text for text in entries if (cause := logs.panic_in(text))}
    # A panic is often logged once without its stack, and once with it.
    causes = [cause for cause in panics if " at " in cause] or [*panics]
    if trace.exits:
        title = f"the operator exits: {causes[-1]}" if causes else "the operator exits"
        evidence = tuple(panics[cause] for cause in causes[-1:])
        yield Violation(title, case, "the operator keeps running", trace.exits[0], log=evidence)
        return
    for refusal in (each.refusal for each in trace.records if each.refusal):
        if cause := logs.panic_in(refusal.message):
            evidence = tuple(panics[each] for each in causes[:1])
            yield Violation(
                f"its webhook panics: {(causes or [cause])[0]}", case, "an answer", refusal.message, log=evidence
            )
            return
    for cause in causes:
        yield Violation(f"it panics: {cause}", case, "an error at worst", cause, log=(panics[cause],))
    if trace.has_stalled:
        yield Violation("it stops serving other samples", case, "a further sample is acted on", "it is not")


OP_18 = Rule(
    "OP-18",
    "no_input_crashes_it",
    "inputs",
    "An input that the schema and webhooks accept MUST NOT make the operator exit, panic, or stop serving others.",
    "One operator serves every namespace, so anyone who may create a resource could stop it for all.",
    _odd_cases,
    look=look_for_crashes,
    combine=_odd_case,
    break_down=_break_down_odd,
    share=2,
    of="odd inputs",
)


def _failing(subject: Subject) -> list[tuple[str, Object, tuple[Step, ...]]]:
    inputs = unworkable_inputs(subject)
    if not inputs:
        raise NotJudged("the schema has no field that is known to take what Kubernetes refuses")
    return [(name, patch, (Create(patch=patch), Await(until="refused"))) for name, patch in inputs]


def _judge_report(trace: Trace) -> Violations:
    if not complaints(trace, trace.baseline.second.status):
        wanted = "a status or a warning event that says why"
        seen = f"neither; the operator was told: {trace.refused_writes(0)[0]}"
        yield Violation("it fails only in its log", trace.scenario.name, wanted, seen)


OP_19 = Rule(
    "OP-19",
    "failure_is_reported",
    "inputs",
    "An accepted input that cannot be carried out SHOULD be reported in the status or in an event.",
    "The resource's owner usually may not read the operator's log, and sees only that nothing happens.",
    lambda subject: [Case(name, (*steps, Expect(eventually=True))) for name, _, steps in _failing(subject)],
    _judge_report,
    needs=(Need.REQUESTS,),
    of="unworkable inputs",
)


def _correction_cases(subject: Subject) -> Cases:
    sample = subject.sample.manifest
    for name, patch, steps in _failing(subject):
        correction = Edit(patch=merge_patch(patched(sample, patch), sample))
        yield Case(name, (*steps, Settle(), correction, Expect(eventually=True)))


def _judge_recovery(trace: Trace) -> Violations:
    """Whether children that already exist follow an edit is for OP-16 and OP-17 to say."""
    missing = [each for each in trace.differences_from(trace.baseline.state) if not (each.path or each.seen)]
    if missing and is_finished(trace.now.sample or {}) and trace.now.status.get("completionTime"):
        raise NotJudged("the resource has ended with a completionTime, which is final, as for a Job")
    return unless_equal("a corrected input does not recover", trace.scenario.name, missing)


OP_20 = Rule(
    "OP-20",
    "a_correction_recovers",
    "inputs",
    "Correcting an input that could not be carried out MUST recover, with no restart.",
    "Otherwise one typing mistake can be mended only by deleting the resource, and its data with it.",
    _correction_cases,
    _judge_recovery,
    needs=(Need.REQUESTS,),
    of="unworkable inputs",
)


def _order_cases(subject: Subject) -> Cases:
    if not subject.sample.beside:
        raise NotJudged("the sample has no other objects beside it; put any that it uses in its file")
    yield Case(subject.sample.file, (Create(with_beside=False), *_LOOKED_AT, CreateBeside(), Expect(eventually=True)))


def _judge_order(trace: Trace) -> Violations:
    title = "a sample that came first does not catch up"
    return unless_equal(title, trace.scenario.sample.kind, trace.differences_from(trace.baseline.state))


OP_21 = Rule(
    "OP-21",
    "the_order_of_creation_does_not_matter",
    "inputs",
    "A sample that is created before the objects beside it MUST reach the same state once they exist.",
    "Helm, Kustomize and secret operators give no guarantee of the order in which things appear.",
    _order_cases,
    _judge_order,
)
