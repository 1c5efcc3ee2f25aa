"""An edit leaves pods unable to start."""

from collections.abc import Callable, Iterator
from itertools import zip_longest

from kubeproof.api import Object, dig, uid_of
from kubeproof.check.following import unedited
from kubeproof.check.generation.cases import Input, between, unstartable_inputs
from kubeproof.check.kinds import cannot_start, is_ready, owners_of, template_of
from kubeproof.check.rule import Case, Cases, NotJudged, Rule, Subject, Violation, Violations
from kubeproof.check.scenario import Await, Edit, Expect, Settle, Step, usual
from kubeproof.check.status import claims_of_readiness, conditions_of, is_at_work
from kubeproof.check.trace import Trace

_MOST_INPUTS = 4


def _cases(rest: Callable[[Subject, Input], tuple[Step, ...]]) -> Callable[[Subject], Cases]:
    def cases(subject: Subject) -> Cases:
        if not subject.baseline.second.ready_pods:
            raise NotJudged("the sample has no pods that become ready")
        if not (inputs := unstartable_inputs(subject)):
            raise NotJudged("the schema has no image, node selector or affinity")
        ways = ([x for x in inputs if x.name.lower().endswith(way)] for way in ("nodeselector", "affinity", "image"))
        for each in [each for turn in zip_longest(*ways) for each in turn if each][:_MOST_INPUTS]:
            stuck = (*usual(), Edit(patch=each.patch), Await(until="stuck"), Settle())
            yield Case(each.name, (*stuck, *rest(subject, each)))

    return cases


def _judge_undoing(trace: Trace) -> Violations:
    stuck, wanted = [*filter(cannot_start, trace.now.pods)], unedited(trace).ready_pods
    if not stuck and trace.now.ready_pods >= wanted:
        return
    seen = f"{trace.now.ready_pods} are" + "".join(f", and {trace.title_of(x)} still cannot start" for x in stuck[:1])
    if stuck and all(_waits_for_its_stateful_set(trace, each) for each in stuck):
        title = "after a stuck rollout is undone, a StatefulSet's own order keeps the broken pod"
        yield Violation(title, trace.scenario.name, f"{wanted} pods are ready", seen, is_advice=True)
    else:
        title = "a stuck rollout cannot be undone"
        yield Violation(title, trace.scenario.name, f"{wanted} pods are ready", seen, may_need_operand=True)


def _waits_for_its_stateful_set(trace: Trace, pod: Object) -> bool:
    """That has its old template again, but replaces no pod until all are ready."""
    owners = {each["uid"] for each in owners_of(pod) if each["kind"] == "StatefulSet"}
    for obj in (obj for obj in trace.now.children if uid_of(obj) in owners):
        is_restored = dig(template_of(obj), "spec") == dig(template_of(unedited(trace).now(obj) or {}), "spec")
        is_rolling = dig(obj, "spec", "updateStrategy", "type") == "RollingUpdate"
        return bool(is_restored and is_rolling and dig(obj, "spec", "podManagementPolicy") != "Parallel")
    return False


OP_35 = Rule(
    "OP-35",
    "a_stuck_rollout_can_be_undone",
    "edits",
    "An edit that leaves pods unable to start MUST be undone by the opposite edit.",
    "A mistyped image or selector is the commonest bad edit. If the operator first waits for its pods, nothing helps.",
    _cases(lambda subject, stuck: (Edit(patch=between(subject, stuck.patch, {})), Expect(eventually=True))),
    _judge_undoing,
    of="stuck rollouts",
)


def _judge_status(trace: Trace) -> Violations:
    before, now = unedited(trace), trace.now
    if not any(map(cannot_start, now.pods)):
        raise NotJudged("the rollout did not stay stuck")
    for name in [] if is_at_work(now, before) else [*_claims_about_this_generation(trace)][:1]:
        seen = f"{name}, for the generation {dig(now.sample, 'metadata', 'generation')}"
        title = "it calls a new generation ready while its rollout is stuck"
        yield Violation(title, name, "not ready, or the older generation", seen, may_need_operand=True)
    for workload, pods in _pods_by_workload(before.pods).items():
        if len(pods) > 1 and not any(map(is_ready, _pods_by_workload(now.pods).get(workload, []))):
            title, seen = "a stuck rollout takes all its pods down", f"none of its {len(pods)} pods is ready"
            yield Violation(title, workload, "the pods after the first are left running", seen)


def _claims_about_this_generation(trace: Trace) -> Iterator[str]:
    """`Available` may be true of the old pods, as a Deployment's is."""
    status, generation = trace.now.status, dig(trace.now.sample, "metadata", "generation")
    observed = {f"{each.get('type')}=True": each.get("observedGeneration") for each in conditions_of(status)}
    for name in claims_of_readiness(status, trace.baseline.ready):
        is_current = (observed.get(name) or status.get("observedGeneration")) == generation
        if is_current and (trace.baseline.ready or "available" not in name.lower()):
            yield name


def _pods_by_workload(pods: list[Object]) -> dict[str, list[Object]]:
    found: dict[str, list[Object]] = {}
    for pod in filter(owners_of, pods):
        owner = owners_of(pod)[0]
        is_of_a_deployment = owner["kind"] == "ReplicaSet"
        name = (
            f"Deployment/{owner['name'].rpartition('-')[0]}"
            if is_of_a_deployment
            else f"{owner['kind']}/{owner['name']}"
        )
        found.setdefault(name, []).append(pod)
    return found


OP_36 = Rule(
    "OP-36",
    "a_stuck_rollout_shows",
    "edits",
    "While a rollout is stuck, the status SHOULD NOT call the new generation ready, and other pods SHOULD be spared.",
    "A pipeline that waits for Ready goes on to the next cluster with the same bad edit.",
    _cases(lambda subject, stuck: (Expect(eventually=True),)),
    _judge_status,
    of="stuck rollouts",
)
