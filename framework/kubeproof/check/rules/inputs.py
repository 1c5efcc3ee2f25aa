"""Inputs that are odd, that cannot work, or that come too early."""

from kubeproof.api import Object
from kubeproof.check import logs
from kubeproof.check.generation.cases import odd_inputs, unworkable_inputs
from kubeproof.check.patches import merge_patch, patched
from kubeproof.check.rule import Case, Cases, Need, NotJudged, Rule, Subject, Violation, Violations, unless_equal
from kubeproof.check.scenario import Await, CheckService, Create, CreateBeside, Delete, Edit, Expect, Settle, Step
from kubeproof.check.status import complaints
from kubeproof.check.trace import Trace

_LOOKED_AT = (Await(until="acted on", is_required=False), Settle())


def _odd_cases(subject: Subject) -> Cases:
    # Its finalizer reads the spec too.
    rest = (*_LOOKED_AT, CheckService(), Delete(), Await(until="gone", is_required=False), Expect())
    return (Case(name, (Create(patch=patch), *rest)) for name, patch in odd_inputs(subject))


def look_for_crashes(trace: Trace) -> Violations:
    scenario = trace.scenario
    case = scenario.name if scenario.rule == "OP-18" else f"{scenario.rule} {scenario.name}"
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
    missing = (each for each in trace.differences_from(trace.baseline.state) if not (each.path or each.seen))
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
