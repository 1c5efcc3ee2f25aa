"""What users and their tools expect of any resource."""

import json

from kubeproof.api import Object, dig, uid_of
from kubeproof.check.generation.cases import whole_life
from kubeproof.check.rule import (
    Case,
    Cases,
    Need,
    NotJudged,
    Rule,
    Subject,
    Violation,
    Violations,
    need_own_namespace,
    one_case,
)
from kubeproof.check.scenario import Add, Await, Create, DeleteAll, Expect, LabelNamespace, Restart, Settle, usual
from kubeproof.check.state import changed_fields, dotted
from kubeproof.check.status import claims_of_readiness, conditions_of
from kubeproof.check.trace import Trace

_NO_PODS = Add(
    manifest={
        "apiVersion": "v1",
        "kind": "ResourceQuota",
        "metadata": {"name": "no-pods"},
        "spec": {"hard": {"pods": "0"}},
    }
)
_WARN_OF_PODS = LabelNamespace(labels={"pod-security.kubernetes.io/warn": "restricted"})


def _readiness_cases(subject: Subject) -> Cases:
    baseline = subject.baseline
    if not baseline.second.ready_pods:
        raise NotJudged("the sample has no pods that become ready")
    if not claims_of_readiness(baseline.second.status, baseline.ready):
        never = "its status never says Ready or Available; name what means that as `ready` in the dialect"
        raise NotJudged(f"its operand does not answer. {baseline.why_simulated}" if baseline.dials_operand else never)
    need_own_namespace(subject)
    yield Case("too early", (_NO_PODS, Create(), Await(until="acted on"), Settle(times=2), Expect()))
    lost = (_NO_PODS, DeleteAll(what="pods"), Await(until="no pod ready"), Settle())
    yield Case("too long", (*usual(), Await(until="ready"), *lost, Expect(eventually=True)))


def _judge_readiness(trace: Trace) -> Violations:
    ready = trace.baseline.ready
    usual_claims = claims_of_readiness(trace.baseline.second.status, ready)
    if trace.now.ready_pods:
        raise NotJudged("its pods could not be kept from running")
    if trace.scenario.name == "too early":
        made = {name for state in _states(trace) for name in claims_of_readiness(state.get("status"), ready)}
        for name in (name for name in usual_claims if name in made):
            yield Violation(
                "it says that it is ready before any pod is", name, "not yet", f"{name}, with no pod at all"
            )
    else:
        for name in [name for name in claims_of_readiness(trace.now.status, ready) if name in usual_claims][:1]:
            title = "it still says that it is ready when no pod is"
            yield Violation(title, name, "no longer", f"{name}, with no pod at all", may_need_operand=True)


OP_25 = Rule(
    "OP-25",
    "ready_means_ready",
    "conventions",
    "A status that says Ready or Available SHOULD NOT be true while none of the pods is ready.",
    "`kubectl wait`, Helm and GitOps tools go by it, and so does whoever is on call.",
    _readiness_cases,
    _judge_readiness,
)


def _states(trace: Trace) -> list[Object]:
    return [each.object for each in trace.changes(0) if uid_of(each.object) == trace.now.uid]


def _status_cases(subject: Subject) -> Cases:
    if not subject.baseline.second.status:
        raise NotJudged("the sample has no status")
    another_look = (Restart(),) if Need.RESTARTS in subject.can else ()
    yield Case(subject.sample.file, (*usual(), *another_look, Settle(), Expect()))


def _judge_generation(trace: Trace) -> Violations:
    status, generation = trace.now.status, dig(trace.now.sample, "metadata", "generation")
    observed = [each["observedGeneration"] for each in (status, *conditions_of(status)) if "observedGeneration" in each]
    if generation not in observed:
        seen = f"{max(observed)}, in generation {generation}" if observed else "there is none"
        title = "its status does not say which generation it is about"
        yield Violation(title, "observedGeneration", "the latest generation", seen)


def _look_at_conditions(trace: Trace) -> Violations:
    found: dict[tuple[str, str], Violation] = {}
    for label, copy in trace.last.copies.items():
        conditions = conditions_of(copy.status)
        types = [each.get("type") for each in conditions]
        changes = (each for each in trace.histories[label].changes if uid_of(each.object) == copy.uid)
        pairs = ((dig(each.previous, "status"), each.object.get("status")) for each in changes)
        every = [*(each for pair in pairs for each in _moved_times(*pair)), *_malformed(conditions, types)]
        found |= {(each.title, each.instance): each for each in every}
    return iter(found.values())


def _malformed(conditions: list[Object], types: list[object]) -> Violations:
    for each in conditions:
        faults = [f"no {key}" for key in ("type", "reason", "lastTransitionTime") if not each.get(key)]
        if each.get("status") not in ("True", "False", "Unknown"):
            faults.append(f"the status {json.dumps(each.get('status'))}")
        if types.count(each.get("type")) > 1:
            faults.append("a twin of its type")
        if faults:
            wanted = "one of its type, with a reason, a lastTransitionTime, and True, False or Unknown"
            instance = f"condition {each.get('type')}"
            yield Violation("a condition is not well formed", instance, wanted, f"it has {' and '.join(faults)}")


def _moved_times(before: Object | None, after: Object | None) -> Violations:
    types = [each.get("type") for each in conditions_of(after)]
    earlier = {str(each.get("type")): each for each in conditions_of(before)}
    for each in (each for each in conditions_of(after) if types.count(each.get("type")) == 1):
        was = earlier.get(str(each.get("type")), each)
        times = [one.get("lastTransitionTime") for one in (was, each)]
        if was.get("status") == each.get("status") and all(times) and times[0] != times[1]:
            seen = f"it moved from {times[0]} to {times[1]}, while the status stayed {each.get('status')}"
            instance = f"condition {each.get('type')}"
            yield Violation("lastTransitionTime moves with no transition", instance, "it stays", seen)


OP_26 = Rule(
    "OP-26",
    "its_status_follows_the_conventions",
    "conventions",
    "The status SHOULD have observedGeneration, well-formed conditions, and times that move only on a transition.",
    "Without them, a tool cannot tell whether a status is about the latest spec, or since when something is wrong.",
    _status_cases,
    _judge_generation,
    _look_at_conditions,
)


def _look_at_the_spec(trace: Trace) -> Violations:
    for copy in (each for each in trace.last.copies.values() if each.sample and each.written):
        written, now = copy.written.get("spec") or {}, dig(copy.sample, "spec", default={})
        is_newer = dig(copy.sample, "metadata", "generation") > copy.written["metadata"]["generation"]
        if is_newer and (fields := changed_fields({"spec": written}, {"spec": now})):
            seen = f"it changed {', '.join(map(dotted, fields[:5]))}"
            yield Violation(
                "it writes the sample's spec", trace.scenario.sample.kind, "the spec as it was written", seen
            )
            return


OP_27 = Rule(
    "OP-27",
    "it_leaves_the_spec_alone",
    "conventions",
    "The operator SHOULD NOT write the sample's spec.",
    "The spec is the user's. A GitOps tool sees the change as drift, and reverts it again and again.",
    one_case(*usual(), Settle(), Expect()),
    look=_look_at_the_spec,
)


def _warning_cases(subject: Subject) -> Cases:
    labelled = () if subject.baseline.fixed_namespace else (_WARN_OF_PODS,)
    yield Case(subject.sample.file, (*labelled, *whole_life(subject), Expect()))


def _look_for_warnings(trace: Trace) -> Violations:
    # The server rightly warns of much that an odd input asks for, and the operator only passes on.
    is_about_the_sample = trace.scenario.rule == "OP-28"
    warned = {}
    for request in (each for history in trace.histories.values() for each in history.requests):
        for text in request.warnings:
            if "PodSecurity" in text:
                warned["its pods are not `restricted`", request.resource] = request, text
            elif "unknown field" in text:
                warned["it sends unknown fields", request.resource] = request, text
            elif is_about_the_sample or " is deprecated" in text:
                warned["the server warns it", request.resource] = request, text
    for (title, resource), (request, text) in warned.items():
        yield Violation(title, resource, "no warning", text, requests=(str(request),))


OP_28 = Rule(
    "OP-28",
    "its_requests_draw_no_warning",
    "conventions",
    "The operator's requests SHOULD draw no warning from the server.",
    "A deprecated API will be removed, an unknown field is dropped, and many clusters refuse pods that are not "
    "`restricted`.",
    _warning_cases,
    look=_look_for_warnings,
    needs=(Need.REQUESTS,),
)
