"""Whether a copy with another spec than the sample's has come to anything that can be compared with."""

from collections import Counter
from dataclasses import replace

from kubeproof.api import Object, is_terminating
from kubeproof.check import logs
from kubeproof.check.kinds import is_workload
from kubeproof.check.members import members_of
from kubeproof.check.readiness import obstacles, why_not_up
from kubeproof.check.rule import NotJudged
from kubeproof.check.scenario import Create, Edit, Remove, Settle
from kubeproof.check.signs import Signs
from kubeproof.check.status import complaints
from kubeproof.check.trace import Snapshot, Trace

OTHER_VALUE = "give the field a value that works under `values`"
NEVER_SETTLES = "the edited spec never settles; see OP-02"


def require_success(trace: Trace, usual_status: Object) -> None:
    """A copy that is stuck shows nothing of what its spec should come to."""
    known, now, copy = trace.baseline.second, trace.now, trace.last.step.copy
    if any(each.code == 403 and each.is_write for each in trace.requests()):
        raise NotJudged("the operator's roles do not allow what the edited spec needs; see OP-22")
    if trace.refused_writes():
        raise NotJudged(f"the server refuses the children of the edited spec; {OTHER_VALUE}")
    settled = [each.is_met for each in trace.records if isinstance(each.step, Settle) and each.step.copy == copy]
    if settled and not settled[-1]:
        raise NotJudged(NEVER_SETTLES)
    is_down = trace.baseline.has_real_pods and members_of(known) and why_not_up(trace)
    if not trace.baseline.why_not_up and (is_down or any(each.is_lasting for each in obstacles(trace))):
        raise NotJudged(f"a resource with the edited spec does not come up; {OTHER_VALUE}")
    lacking = lacking_kinds(trace)
    has_lost_workloads = any(map(is_workload, known.children)) and not any(map(is_workload, now.children))
    if has_lost_workloads or (known.children and not now.children) or (lacking and new_errors(trace)):
        raise NotJudged(f"a resource with the edited spec gets only some of its children; {OTHER_VALUE}")
    is_edited = any(isinstance(each.step, Edit) and each.step.copy == copy for each in trace.records)
    if (lacking or is_edited) and complaints(trace, usual_status):
        raise NotJudged(f"the operator says that the edited spec is wrong; {OTHER_VALUE}")


def why_unworkable(trace: Trace, copy: str) -> str | None:
    """Of a fresh copy."""
    try:
        require_success(as_of(trace, copy), trace.baseline.second.status)
    except NotJudged as reason:
        return str(reason)
    return None


def as_of(trace: Trace, copy: str) -> Trace:
    """Up to the latest step that was about it, apart from its removal."""
    own = ((number, each.step) for number, each in enumerate(trace.records, 1) if each.step.copy == copy)
    steps = (number for number, step in own if not isinstance(step, Remove))
    return replace(trace, records=trace.records[: max(steps)])


def lacking_kinds(trace: Trace) -> Counter[str]:
    usual_ones, now = trace.baseline.second.children, trace.now.children
    return Counter(obj["kind"] for obj in usual_ones) - Counter(obj["kind"] for obj in now)


def has_lost_a_workload(before: Snapshot, now: Snapshot) -> bool:
    """By kind, as the pods that one leaves behind then count as children."""
    old, new = (
        Counter(obj["kind"] for obj in each.children if is_workload(obj) and not is_terminating(obj))
        for each in (before, now)
    )
    return bool(old - new)


def new_errors(trace: Trace) -> list[str]:
    """In the operator's log, apart from those of a sound copy and those of an operand that does not run."""
    errors = (each.text for each in trace.log() if logs.is_error(each.text))
    errors = (each for each in errors if not logs.FAILED_CONNECTION.search(each))
    return [each for each in errors if logs.gist_of(each) not in trace.baseline.usual_errors]


def blamed_parts(trace: Trace) -> list[tuple[str, ...]]:
    """Those that are named in what the server or the operator says against the spec."""
    if trace.last.refusal:
        said = [trace.last.refusal.message]
    elif any(isinstance(each.step, Create) for each in trace.records):
        said = [each.message for each in trace.refused_writes()] + complaints(trace, trace.baseline.second.status)
        said += [*map(logs.words_of, new_errors(trace)), *(each.cause for each in obstacles(trace) if each.is_lasting)]
    else:
        said = []
    return [(each.name,) for each in Signs(trace.scenario).in_message("\n".join(said))]
