"""Whether a copy of a sample is up, and if not, why not in the operator's or the pod's own words."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from kubeproof.api import Object, condition, dig, name_of, uid_of
from kubeproof.check import logs
from kubeproof.check.kinds import ROLL_OUT, is_finished, is_ready, is_workload
from kubeproof.check.members import lacks_readiness, members_of, restarts_of
from kubeproof.check.status import claims_of_readiness, denial_of_readiness
from kubeproof.check.trace import Trace
from kubeproof.nodes.pod_status import container_statuses

_INTO_PODS = ("pods/exec", "pods/portforward", "pods/proxy", "services/proxy")
_ROUTINE_WAITS = ("ContainerCreating", "PodInitializing")
_FAILED_PULLS = ("ErrImagePull", "ImagePullBackOff")
_NOT_SUPPORTED = re.compile(r"kubeproof cannot run|needs more than one user id")
_ERRORS_THAT_STAND = 3
_SECONDS_TO_STAY_UP = 8


class Obstacle(NamedTuple):
    cause: str
    remedy: str
    is_lasting: bool = True
    """False if only more time may be needed."""

    def __str__(self) -> str:
        return f"{self.cause}. {self.remedy}"


def obstacles(trace: Trace) -> Iterator[Obstacle]:
    """The most telling first."""
    yield from _refused_children(trace)
    yield from pods_that_cannot_run(trace)
    yield from _waiting_pods(trace)
    yield from _standing_errors(trace)
    yield from _unfinished_work(trace)
    if denial := denial_of_readiness(trace.now.status, trace.baseline.ready):
        if dialled := failed_connection(trace, since=0):
            yield Obstacle(f"its operand does not answer: {dialled}", trace.baseline.why_simulated)
        remedy = "If something else means ready, name it as `ready` in the dialect"
        yield Obstacle(f"its status says {denial}", remedy, is_lasting=False)


def why_not_up(trace: Trace) -> str | None:
    """Of a copy with real pods, after something has disturbed it."""
    now = trace.now
    if why := why_pods_are_not_ready(trace):
        return why
    if pod := _just_restarted(trace):
        return f"{trace.title_of(pod)} has only just been restarted"
    if now.leaving:
        return f"{trace.title_of(now.leaving[0])} is still being deleted"
    if lacks_readiness(now, trace.baseline):
        return f"its status says {denial_of_readiness(now.status, trace.baseline.ready) or 'that it is not done'}"
    return None if members_of(now) else "it has no pod"


def _just_restarted(trace: Trace) -> Object | None:
    """A container without a readiness probe is ready between two crashes."""
    recent = (each for each in trace.changes(trace.last.ended - _SECONDS_TO_STAY_UP) if each.previous)
    pods = (each for each in recent if each.object["kind"] == "Pod" and trace.now.now(each.object))
    return next((each.object for each in pods if restarts_of(each.object) > restarts_of(each.previous or {})), None)


def why_pods_are_not_ready(trace: Trace) -> str | None:
    return next((each.cause for each in chain(_waiting_pods(trace), _unfinished_work(trace))), None)


def pods_that_cannot_run(trace: Trace) -> Iterator[Obstacle]:
    """For want of something that kubeproof lacks, which is no fault of the operator's."""
    for pod in trace.now.pods if trace.baseline.has_real_pods else ():
        why = "" if is_ready(pod) else _why_waiting(trace, pod) or ""
        cause = f"{trace.title_of(pod)} does not start: {_plain(trace, why)}"
        if any(dig(each, "state", "waiting", "reason") in _FAILED_PULLS for each in container_statuses(pod)):
            yield Obstacle(cause, "Name a copy of it, or an archive, under `run.pods.images` in the target file")
        elif _NOT_SUPPORTED.search(why):
            yield Obstacle(cause, "It runs with --cluster kind")


def restlessness(trace: Trace) -> Obstacle:
    """Of a copy that has not settled."""
    changes = [each for each in trace.changes() if each.is_structural and uid_of(each.object) != trace.now.uid]
    own = [each for each in changes if uid_of(each.object) in trace.history.child_uids] or trace.changes()
    made = Counter(each.object["kind"] for each in own if not (each.previous or each.is_deletion))
    remedy = "Mend that first, as most rules start from a settled sample"
    if made and 2 * max(made.values()) > len(own) and max(made.values()) >= 10:
        [(kind, count)] = made.most_common(1)
        return Obstacle(f"the operator makes children without end: {count} of the kind {kind} so far", remedy)
    changed = Counter(trace.title_of(each.object) for each in own)
    return Obstacle(f"{', '.join(title for title, _ in changed.most_common(3))} kept changing", remedy)


def failed_connection(trace: Trace, since: float | None = None) -> str | None:
    """The operator's words, if it has tried to talk to one of this copy's own pods, which are only simulated."""
    if trace.baseline.has_real_pods:
        return None
    if entered := next((each for each in trace.requests(since) if each.resource in _INTO_PODS), None):
        return f"it asked for {entered.resource} of {entered.name}"
    failures = [each.text for each in trace.log(since) if logs.FAILED_CONNECTION.search(each.text)]
    own = _addresses(trace) if failures else None
    return next((_in_brief(trace, text) for text in failures if own and own.search(text)), None)


def _addresses(trace: Trace) -> re.Pattern[str] | None:
    """Of all the pods and Services that the copy has had."""
    objects = [each.object for each in trace.history.changes if each.object["kind"] in ("Pod", "Service")]
    numbers = {dig(obj, "status", "podIP") or dig(obj, "spec", "clusterIP") for obj in objects} - {None, "None"}
    forms = [rf"(?<![\d.]){re.escape(each)}(?!\d)" for each in numbers]
    forms += {rf"{re.escape(name_of(obj))}(?:\.[a-z]|:\d| on \d)" for obj in objects}
    return re.compile("|".join(forms)) if forms else None


def _refused_children(trace: Trace) -> Iterator[Obstacle]:
    latest = {(each.resource, each.name): each for each in trace.requests(0) if each.is_write or each.code == 403}
    made = {each.resource: each.at for each in trace.requests(0) if each.code == 201}
    for each in latest.values():
        is_overcome = each.name is None and made.get(each.resource, 0) > each.at
        if each.code in (400, 403, 422) and each.is_write and not is_overcome:
            remedy = "Mend the operator's roles" if "cannot " in each.message else "Mend the operator or the sample"
            yield Obstacle(f"the server refuses the operator's {each.verb}: {_plain(trace, each.message)}", remedy)


def _waiting_pods(trace: Trace) -> Iterator[Obstacle]:
    remedy = "Put what it needs beside the sample, in its file, or mend the operator"
    for pod in trace.now.pods:
        if not (is_ready(pod) or is_finished(pod)) and (why := _why_waiting(trace, pod)):
            yield Obstacle(f"{trace.title_of(pod)} does not start: {_plain(trace, why)}", remedy)
    for obj in _short_of_pods(trace):
        warnings = (each.object for each in reversed(trace.history.events) if each.object["reason"] == "FailedCreate")
        if warning := next(warnings, None):
            yield Obstacle(f"{trace.title_of(obj)} gets no pod: {_plain(trace, warning['message'])}", remedy)


def _why_waiting(trace: Trace, pod: Object) -> str | None:
    for status in container_statuses(pod):
        waiting = dig(status, "state", "waiting", default={})
        if waiting.get("reason") == "CrashLoopBackOff":
            code = dig(status, "lastState", "terminated", "exitCode")
            return f"its container {status['name']} keeps exiting with the status {code}"
        if waiting.get("reason") not in (None, *_ROUTINE_WAITS):
            return str(waiting.get("message") or waiting["reason"])
    if dig(scheduled := condition(pod, "PodScheduled"), "status") == "False":
        return str(dig(scheduled, "message", default="it cannot be scheduled"))
    events = (each.object for each in reversed(trace.history.events) if each.object.get("type") == "Warning")
    return next((each.get("message") for each in events if dig(each, "involvedObject", "uid") == uid_of(pod)), None)


def _standing_errors(trace: Trace) -> Iterator[Obstacle]:
    """Those that come again and again, after all else has come to rest.

    Each write of the status brings a reconcile. If that says ready, what those log as an error has stopped nothing.
    """
    says_ready = bool(claims_of_readiness(trace.now.status, trace.baseline.ready))
    changes = (each for each in trace.changes(0) if not each.is_only_of_times or uid_of(each.object) != trace.now.uid)
    progress = [each.at for each in changes if says_ready or uid_of(each.object) != trace.now.uid]
    errors = [each for each in trace.log(max(progress, default=0)) if logs.is_error(each.text)]
    counts = Counter(logs.gist_of(each.text) for each in errors)
    for each in reversed(errors):
        if counts[logs.gist_of(each.text)] >= _ERRORS_THAT_STAND and each.at > errors[0].at + trace.baseline.quiet / 4:
            if logs.FAILED_CONNECTION.search(each.text) and (dialled := failed_connection(trace, since=0)):
                yield Obstacle(f"its operand does not answer: {dialled}", trace.baseline.why_simulated)
            remedy = "Give the operator what it lacks, or mend it; cluster-logs/operator.log has the rest"
            yield Obstacle(f"every reconcile fails: {_in_brief(trace, each.text)}", remedy)
            return


def _unfinished_work(trace: Trace) -> Iterator[Obstacle]:
    remedy = "If it only needs longer, raise --timeout-scale"
    for obj in (*trace.now.pods, *trace.now.children):
        is_job = obj["kind"] == "Job" and is_workload(obj) and not dig(obj, "spec", "suspend")
        if is_job and dig(condition(obj, "Failed"), "status") == "True":
            yield Obstacle(f"{trace.title_of(obj)} has failed", "See its pods' logs")
        elif is_job and dig(obj, "status", "failed") and not is_finished(obj):
            yield Obstacle(f"{trace.title_of(obj)} is not finished, and a pod of it has failed", "See its log", False)
        elif (is_job or (obj["kind"] == "Pod" and not is_ready(obj))) and not is_finished(obj):
            yield Obstacle(f"{trace.title_of(obj)} is not {'finished' if is_job else 'ready'}", remedy, False)
    for obj in _short_of_pods(trace):
        yield Obstacle(f"{trace.title_of(obj)} has fewer ready pods than it wants", remedy, False)


def _short_of_pods(trace: Trace) -> list[Object]:
    workloads = (obj for obj in trace.now.children if obj["kind"] in ROLL_OUT and is_workload(obj))
    return [
        obj
        for obj in workloads
        if dig(obj, "status", "readyReplicas", default=0) < dig(obj, "spec", "replicas", default=0)
    ]


def _in_brief(trace: Trace, entry: str) -> str:
    return _plain(trace, logs.words_of(entry))


def _plain(trace: Trace, text: str) -> str:
    own = trace.now.namespace
    return " ".join((text if trace.baseline.fixed_namespace else text.replace(own, "<namespace>")).split()).rstrip(".")
