"""The recorded traces, and ways to change what happened in one. `hack/nox -s record_traces` records them again."""

import copy
import json
import lzma
from dataclasses import replace
from functools import cache
from pathlib import Path

from pydantic import TypeAdapter

from kubeproof.api import name_of, uid_of
from kubeproof.check.judging import judge
from kubeproof.check.rules import RULES
from kubeproof.check.trace import Change, LogEntry, Refusal, Trace
from kubeproof.faults.journal import OperatorRequest

FOLDER = Path(__file__).parent / "traces"
ADAPTER = TypeAdapter(Trace)


@cache
def traces_of(rule):
    data = json.loads(lzma.decompress((FOLDER / f"{rule}.json.xz").read_bytes()))
    return {name: ADAPTER.validate_python(each) for name, each in data.items()}


def clean(rule, case=""):
    return next(each for name, each in traces_of(rule).items() if name.startswith(f"clean {case}"))


def broken(rule, bug=""):
    return next(each for name, each in traces_of(rule).items() if not name.startswith("clean ") and bug in name)


def verdict(trace, rule=None):
    """In a word, and then the titles or the reason."""
    rule = rule or trace.scenario.rule
    trial = judge(trace, [*RULES])
    if own := [each.violation for each in trial.seen if each.rule == rule]:
        word = "advice" if all(each.is_advice for each in own) else "failed"
        return f"{word}: {'; '.join(each.title for each in own)}"
    return f"not judged: {trial.why_not_judged}" if trial.why_not_judged and rule == trace.scenario.rule else "passed"


def child(trace, kind):
    """The latest of that kind that the copy has had."""
    return copy.deepcopy(next(each.object for each in reversed(trace.history.changes) if each.object["kind"] == kind))


def up_to(trace, kind, **fields):
    """As it was at the end of the first such step."""
    for number, record in enumerate(trace.records, 1):
        if isinstance(record.step, kind) and all(getattr(record.step, key) == each for key, each in fields.items()):
            return replace(trace, records=trace.records[:number])
    raise AssertionError(f"it has no {kind.__name__} with {fields}")


def ending(trace, **fields):
    """With other fields in the last step's snapshot of its copy."""
    last = replace(trace.last, copies=trace.last.copies | {trace.last.step.copy: replace(trace.now, **fields)})
    return replace(trace, records=[*trace.records[:-1], last])


def with_child(trace, obj):
    others = [each for each in trace.now.children if (each["kind"], name_of(each)) != (obj["kind"], name_of(obj))]
    return ending(trace, children=[*others, obj])


def without_child(trace, kind):
    return ending(trace, children=[each for each in trace.now.children if each["kind"] != kind])


def with_status(trace, **status):
    return ending(trace, sample=trace.now.sample | {"status": trace.now.status | status})


def refused(trace, code, message):
    return replace(trace, records=[*trace.records[:-1], replace(trace.last, refusal=Refusal(code, message))])


def with_contents(trace, kind, **fields):
    record = trace.latest(kind)
    changed = replace(record, contents=replace(record.contents, **fields))
    return replace(trace, records=[changed if each is record else each for each in trace.records])


def with_log(trace, *texts):
    return _with_more(trace, "log", [LogEntry(trace.last.ended, text) for text in texts])


def with_request(trace, verb, resource, code, message="", *, warnings=(), source="", times=1):
    is_write = verb not in ("get", "list", "watch")
    asked = (verb, "", resource, trace.now.namespace, "shop")
    request = OperatorRequest(trace.last.ended, *asked, code, message, warnings, source, is_write)
    return _with_more(trace, "requests", [request] * times)


def with_change(trace, previous, obj, *, times=1, only_times=False):
    """Without `obj` it is a deletion, and without `previous` a creation."""
    change = Change(trace.last.ended, obj or previous, previous, obj is None, not only_times, only_times)
    return _with_more(_with_more(trace, "changes", [change] * times), "child_uids", [uid_of(change.object)])


def with_warning(trace, message):
    event = {"type": "Warning", "reason": "Sync", "message": message, "involvedObject": {"uid": trace.now.uid}}
    return _with_more(trace, "events", [Change(trace.last.ended, event, None, False, True, False)])


def everywhere(trace, old, new):
    """With one text replaced in all that happened."""
    text = ADAPTER.dump_json(trace).decode()
    assert old in text
    return ADAPTER.validate_json(text.replace(old, new))


def _with_more(trace, name, more):
    history = replace(trace.history, **{name: [*getattr(trace.history, name), *more]})
    return replace(trace, histories=trace.histories | {trace.last.step.copy: history})
