"""What users and their tools expect of any resource."""

import json
import re
from collections.abc import Iterator

from kubeproof import Object, conformance, dig, uid_of
from kubeproof_e2e.operator import Feature
from kubeproof_e2e.operator.copies import Copy
from kubeproof_e2e.operator.lifecycle import live_through
from kubeproof_e2e.operator.rules import MARKS, Violations, needs_requests
from kubeproof_e2e.operator.state import changed_fields, dotted
from kubeproof_e2e.operator.tester import RuleTester
from kubeproof_e2e.operator.trial import Case, Trial
from kubeproof_e2e.operator.verdicts import OPERAND_IS_SIMULATED, NotJudged, Violation

pytestmark = MARKS
_READY = re.compile(r"(?<!not)(?<!un)(ready|available)$", re.IGNORECASE)
_NO_PODS = {
    "apiVersion": "v1",
    "kind": "ResourceQuota",
    "metadata": {"name": "no-pods"},
    "spec": {"hard": {"pods": "0"}},
}


@conformance("OP-25", feature=Feature.CONVENTIONS)
def test_ready_means_ready(rule: RuleTester) -> None:
    """A status that says Ready or Available SHOULD NOT be true while none of the pods is ready.

    `kubectl wait`, Helm and GitOps tools go by it, and so does whoever is on call.
    """

    def claims(trial: Trial) -> dict[str, Object]:
        if not trial.baseline.ready_pods:
            raise NotJudged("the sample has no pods that become ready")
        if not (found := _claims_of_readiness(trial.baseline.status)):
            raise NotJudged(
                OPERAND_IS_SIMULATED if trial.baseline.dials_operand else "its status never says Ready or Available"
            )
        if trial.baseline.fixed_namespace or not trial.sample.kind.is_namespaced:
            raise NotJudged("the sample cannot be given a namespace of its own")
        return found

    def too_early(trial: Trial) -> Violations:
        usual, copy = claims(trial), trial.copy()
        copy.add(_NO_PODS)
        trial.create(copy=copy)
        copy.until(copy.was_acted_on, trial.patience)
        copy.settle(2 * trial.baseline.quiet)
        made = {name for state in _states(copy) for name in _claims_of_readiness(state.get("status"))}
        for name in sorted(made & usual.keys()):
            check = f"with kube.never(sample, from_start=True).has({usual[name]!r}):\n    kube.quiet(5)"
            yield Violation(
                "it says that it is ready before any pod is", name, "not yet", f"{name}, with no pod at all", check
            )

    def too_long(trial: Trial) -> Violations:
        usual, copy = claims(trial), trial.settled()
        if not copy.until(lambda: _claims_of_readiness(dig(copy.now(), "status")), trial.patience):
            raise NotJudged("a fresh copy of the sample did not say that it is ready")
        copy.add(_NO_PODS)
        trial.steps.create_beside(copy)
        for pod in copy.pods():
            copy.delete(pod)
        trial.steps.add("kubectl -n repro delete pods --all", 'for pod in kube.list("v1/Pod"):\n    kube.delete(pod)')
        copy.wait(lambda: not copy.ready_pods(), trial.patience)
        copy.settle()
        if copy.ready_pods():
            raise NotJudged("its pods could not be kept from running")

        def left() -> list[str]:
            return sorted(_claims_of_readiness(dig(copy.now(), "status")).keys() & usual.keys())

        def violation() -> Violation:
            check = f"kube.eventually(kube.select({str(trial.sample.kind)!r})).count(0, {usual[left()[0]]!r})"
            seen = f"{left()[0]}, with no pod at all"
            return Violation("it still says that it is ready when no pod is", left()[0], "no longer", seen, check, True)

        yield from trial.unless_it_comes(copy, lambda: not left(), violation)

    runs = {"too early": too_early, "too long": too_long}
    rule.judge_cases(Case(sample, name, run) for sample in rule.samples for name, run in runs.items())


def _claims_of_readiness(status: Object | None) -> dict[str, Object]:
    """Each with the subset of a sample that makes it."""
    claims: dict[str, Object] = {}
    for each in _conditions(status):
        if _READY.search(str(each.get("type"))) and each.get("status") == "True":
            claims[f"{each['type']}=True"] = {"status": {"conditions": [{"type": each["type"], "status": "True"}]}}
    for key, value in (status or {}).items():
        if (isinstance(value, str) and value.lower() in ("ready", "available")) or (
            value is True and _READY.search(key)
        ):
            claims[f"{key}={value}"] = {"status": {key: value}}
    return claims


def _conditions(status: Object | None) -> list[Object]:
    listed = dig(status, "conditions", default=[])
    return [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []


def _states(copy: Copy) -> list[Object]:
    return [each.object for each in copy.changes(copy.began) if uid_of(each.object) == uid_of(copy.object)]


@conformance("OP-26", feature=Feature.CONVENTIONS)
def test_its_status_follows_the_conventions(rule: RuleTester) -> None:
    """The status SHOULD have observedGeneration, well-formed conditions, and times that move only on a transition.

    Without them, a tool cannot tell whether a status is about the latest spec, or since when something is wrong.
    """

    def run(trial: Trial) -> Violations:
        copy = trial.settled()
        if not dig(copy.now(), "status"):
            raise NotJudged("the sample has no status")
        if trial.kube.operator.can_be_stopped:
            trial.restart(copy)
        yield from _unconventional(_states(copy))

    rule.judge(run)


def _unconventional(states: list[Object]) -> Iterator[Violation]:
    status, generation = states[-1].get("status") or {}, states[-1]["metadata"]["generation"]
    conditions, now = _conditions(status), "kube.get(sample)"
    observed = [each["observedGeneration"] for each in (status, *conditions) if "observedGeneration" in each]
    if generation not in observed:
        seen = f"{max(observed)}, in generation {generation}" if observed else "there is none"
        check = f"assert f\"'observedGeneration': {{{now}['metadata']['generation']}}\" in str({now}['status'])"
        yield Violation(
            "its status does not say which generation it is about",
            "observedGeneration",
            "the latest generation",
            seen,
            check,
        )
    types = [each.get("type") for each in conditions]
    for each in conditions:
        faults = [f"no {key}" for key in ("type", "reason", "lastTransitionTime") if not each.get(key)]
        faults += [f"the status {json.dumps(each.get('status'))}"] * (
            each.get("status") not in ("True", "False", "Unknown")
        )
        faults += ["a twin of its type"] * (types.count(each.get("type")) > 1)
        if faults:
            wanted = "one of its type, with a reason, a lastTransitionTime, and True, False or Unknown"
            yield Violation(
                "a condition is not well formed",
                f"condition {each.get('type')}",
                wanted,
                f"it has {' and '.join(faults)}",
            )
    latest: dict[object, Object] = {}
    moved: dict[object, str] = {}
    for each in (
        each for state in states for each in _conditions(state.get("status")) if types.count(each.get("type")) == 1
    ):
        before, latest[each.get("type")] = latest.get(each.get("type"), each), each
        times = [one.get("lastTransitionTime") for one in (before, each)]
        if before.get("status") == each.get("status") and all(times) and times[0] != times[1]:
            moved[each.get("type")] = (
                f"it moved from {times[0]} to {times[1]}, while the status stayed {each.get('status')}"
            )
    for name, seen in moved.items():
        yield Violation("lastTransitionTime moves with no transition", f"condition {name}", "it stays", seen)


@conformance("OP-27", feature=Feature.CONVENTIONS)
def test_it_leaves_the_spec_alone(rule: RuleTester) -> None:
    """The operator SHOULD NOT write the sample's spec.

    The spec is the user's. A GitOps tool sees the change as drift, and reverts it again and again.
    """

    def run(trial: Trial) -> Violations:
        copy = trial.settled()
        copy.settle()
        written = copy.object.get("spec") or {}
        if fields := changed_fields({"spec": written}, {"spec": dig(copy.now(), "spec", default=written)}):
            seen = f"it changed {', '.join(map(dotted, fields[:5]))}"
            check = 'assert kube.get(sample).get("spec") == sample.get("spec")'
            yield Violation(
                "it writes the sample's spec", trial.sample.kind.name, "the spec as it was created", seen, check
            )

    rule.judge(run)


@conformance("OP-28", feature=Feature.CONVENTIONS)
def test_its_requests_draw_no_warning(rule: RuleTester) -> None:
    """The operator's requests SHOULD draw no warning from the server.

    A deprecated API will be removed, an unknown field is dropped, and many clusters refuse pods that are not
    `restricted`.
    """
    needs_requests(rule)

    def run(trial: Trial) -> Violations:
        copy = trial.copy()
        if not trial.baseline.fixed_namespace:
            warn = {"metadata": {"labels": {"pod-security.kubernetes.io/warn": "restricted"}}}
            trial.kube.request("PATCH", f"/api/v1/namespaces/{copy.namespace}", body=warn)
            trial.steps.create_beside(copy)
            python = f'kube.patch(kube.get("v1/Namespace", kube.namespace), {warn!r})'
            trial.steps.add("kubectl label namespace repro pod-security.kubernetes.io/warn=restricted", python)
        live_through(rule, trial, copy)
        warned = {}
        for request in trial.bench.recorder.requests(trial.began):
            for text in request.warnings:
                cause = (
                    "its pods are not `restricted`"
                    if "PodSecurity" in text
                    else "it sends unknown fields"
                    if "unknown field" in text
                    else None
                )
                warned[cause or "the server warns it", request.resource] = request, text
        for (title, resource), (request, text) in warned.items():
            trial.steps.freeze([request], [])
            check = f"assert not any(x.warnings for x in kube.operator.requests() if x.resource == {resource!r})"
            yield Violation(title, resource, "no warning", text, check)

    rule.judge(run, alone=True)
