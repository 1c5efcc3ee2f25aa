"""Finding out a sample's baseline, from two fresh copies of it."""

import secrets
import time
from itertools import pairwise

from kubeproof import ApiError, BadTarget, dig, name_of
from kubeproof_e2e.operator import logs
from kubeproof_e2e.operator.baseline import Baseline
from kubeproof_e2e.operator.copies import Copy
from kubeproof_e2e.operator.kinds import namespace_of
from kubeproof_e2e.operator.samples import Sample
from kubeproof_e2e.operator.state import Masks, in_own_terms
from kubeproof_e2e.operator.workbench import Workbench

_FIRST_QUIET = 3  # Times the timeout `quiet`, while it is not known how long this operator pauses.


def learn(bench: Workbench, sample: Sample) -> Baseline:
    kube = bench.kube
    baseline = bench.baselines[sample] = Baseline(Masks(secrets.token_bytes(16)), _FIRST_QUIET * kube.seconds("quiet"))
    first = _first_copy(bench, sample)
    baseline.settles = _settle(bench, first)
    _refuse_crash(bench, first)
    times = sorted({first.touched, *(each.at for each in first.changes(first.touched) if each.is_structural)})
    baseline.seconds, baseline.ready_pods = min(times[-1] - times[0], kube.seconds("pod_start")), first.ready_pods()
    pause = max((later - earlier for earlier, later in pairwise(times[1:])), default=0)
    baseline.quiet = min(baseline.quiet, max(kube.seconds("quiet"), 1.3 * pause))
    children = first.children()
    had_anonymous_children = _has_anonymous_children(first)
    first_state = first.frozen()
    bench.remove([first], bench.patience(sample))

    second = bench.new_copy(sample)
    second.is_alone = True
    second.add_beside()
    second.create(sample.manifest)
    second.until(lambda: len(second.children()) >= len(children) and second.was_acted_on(), bench.patience(sample))
    second.until(lambda: second.ready_pods() >= baseline.ready_pods, bench.patience(sample))
    if baseline.settles:
        second.settle()
    # What comes with only one copy is the operator's own business, such as what it creates as it starts.
    baseline.has_anonymous_children = had_anonymous_children and _has_anonymous_children(second)
    names = [
        [(obj["kind"], in_own_terms(name_of(obj), copy.own_texts())) for obj in objects]
        for copy, objects in ((first, children), (second, second.children()))
    ]
    masks = baseline.masks.with_names_of(*names)
    baseline.masks = masks.with_fields_of(first_state(masks), second.state(masks))
    baseline.state, baseline.kinds = second.state(), [*bench.recorder.watched.values()]
    baseline.status, baseline.dials_operand = dig(second.now(), "status"), second.cannot_reach_operand(second.began)
    baseline.usual_errors = {logs.gist_of(each) for each in bench.recorder.log(first.began) if logs.ERROR.search(each)}
    bench.remove([second], bench.patience(sample))
    if bench.exits:  # At the deletion, which its own rules will judge.
        bench.recover([first, second])
    return baseline


def _has_anonymous_children(copy: Copy) -> bool:
    return not all(copy.is_named_in(obj) for obj in copy.children() if namespace_of(obj) != copy.namespace)


def _first_copy(bench: Workbench, sample: Sample) -> Copy:
    """An operator may serve only one namespace, or only one name."""
    baseline, began, refusal = bench.baselines[sample], time.time(), None
    own = bench.kube.operator.deployment or bench.kube.operator.service_account
    others = [sample.namespace, namespace_of(own) if own else None] if sample.kind.is_namespaced else []
    places = [(None, False), *((each, False) for each in dict.fromkeys(others) if each)]
    for place in places + [(None, True)] * (not sample.kind.is_namespaced):
        baseline.fixed_namespace, baseline.keeps_name = place
        if baseline.fixed_namespace:
            _ensure_namespace(bench, baseline.fixed_namespace)
        copy = bench.new_copy(sample)
        copy.is_alone = True
        try:
            copy.add_beside()
            copy.create(sample.manifest)
        except ApiError as error:
            refusal = refusal or error
        else:
            if copy.wait(lambda: copy.was_acted_on() or bench.exits, 2 * bench.patience(sample)):  # noqa: B023
                return copy
        _refuse_crash(bench, copy)
        bench.remove([copy], 0)
    if refusal:
        raise BadTarget(f"the server refuses {sample.file}: {refusal.message}")
    denied = [each.message for each in bench.recorder.requests(began) if each.code == 403]
    errors = [each.partition("\n")[0] for each in bench.recorder.log(began) if logs.ERROR.search(each)]
    raise BadTarget(
        f"the operator ignores {sample.file}: in {2 * bench.patience(sample):g} s it neither wrote to the "
        f"{sample.kind.name}, nor created anything, nor sent an event. Check that it serves this kind, and that the "
        "sample has any label or class that it selects by"
        + (f". It was refused: {denied[-1]}" if denied else f". Its last error: {errors[-1]}" if errors else "")
    )


def _settle(bench: Workbench, copy: Copy) -> bool:
    settles = copy.settle()
    if bench.kube.real_containers and copy.pods():
        copy.wait(lambda: copy.ready_pods() == len(copy.pods()), bench.kube.seconds("pod_start"))
        return copy.settle()
    return settles


def _refuse_crash(bench: Workbench, copy: Copy) -> None:
    if bench.exits:
        raise BadTarget(f"no rule can be judged, because on {copy.sample.file} as it is, {bench.exits[0]}")


def _ensure_namespace(bench: Workbench, name: str) -> None:
    manifest = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
    try:
        bench.kube.get(manifest)
    except ApiError:
        bench.kube.create(manifest)


def prepare(bench: Workbench, sample: Sample, baseline: Baseline) -> None:
    """Take up a baseline that another spec has learnt."""
    bench.baselines[sample] = baseline
    for kind in baseline.kinds:
        bench.recorder.watch(kind)
    if baseline.fixed_namespace:
        _ensure_namespace(bench, baseline.fixed_namespace)
