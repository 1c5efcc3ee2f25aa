"""The operator restarts, and the API server that it reaches first is behind the others."""

from kubeproof.api import is_terminating, uid_of
from kubeproof.check.generation.cases import growth
from kubeproof.check.kinds import HOLD_DATA, is_finished, is_workload
from kubeproof.check.rule import Case, Cases, Need, Rule, Subject, Violation, Violations, need_children
from kubeproof.check.scenario import Await, Create, Edit, Expect, Rewind, Settle, deleted, usual
from kubeproof.check.trace import Trace


def _cases(subject: Subject) -> Cases:
    need_children(subject)
    again = (*deleted(), Create(), Await(until="acted on"), Settle())
    yield Case("made again", (*usual(), *again, Rewind(to="delete"), Settle(), Expect()))
    if grown := growth(subject):  # For that, many an operator deletes a StatefulSet.
        edited = (Edit(patch=grown.patch), Settle(times=2))
        yield Case(grown.name, (*usual(), *edited, Rewind(to="edit"), Settle(), Expect()))


def _judge(trace: Trace) -> Violations:
    """An operator whose lists all ask for the current state cannot be shown an older one, and keeps the rule."""
    before = trace.before(Rewind)
    current = {uid_of(obj): obj for obj in (*before.children, *before.claims) if not is_terminating(obj)}
    lost = (obj for obj in current.values() if is_terminating(trace.now.now(obj) or obj) or not trace.now.now(obj))
    for obj in (obj for obj in lost if trace.latest(Rewind).is_met and not is_finished(obj)):
        is_grave, seen = is_workload(obj) or obj["kind"] in HOLD_DATA, f"{trace.title_of(obj)} was deleted"
        title = f"on an older view it deletes a current {obj['kind']}"
        yield Violation(title, trace.scenario.name, "it stays, as a delete names its uid", seen, not is_grave)


OP_39 = Rule(
    "OP-39",
    "an_older_view_deletes_nothing",
    "resilience",
    "An operator that restarts onto an older view MUST NOT delete a workload or data that is current.",
    "An informer's first list may come from a server that lags. A delete by name alone then hits the namesake.",
    _cases,
    _judge,
    needs=(Need.REQUESTS, Need.RESTARTS),
    of="histories",
)
