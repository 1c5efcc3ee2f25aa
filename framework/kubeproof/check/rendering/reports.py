"""A bug as a report that can be filed as it is."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from pprint import pformat
from typing import Any, TypeAlias

from kubeproof.api import name_of, uid_of
from kubeproof.check import logs, stored
from kubeproof.check.execution.recorder import COPY_NAMESPACE
from kubeproof.check.kinds import owners_of
from kubeproof.check.rendering.commands import Commands
from kubeproof.check.rule import Subject
from kubeproof.check.rules import RULES
from kubeproof.check.scenario import Inject
from kubeproof.check.state import changed_fields, dotted, title_of
from kubeproof.check.stored import Stored
from kubeproof.check.trace import Change, Trace
from kubeproof.check.triage import Bug
from kubeproof.targets.inference import Controller

Moment: TypeAlias = tuple[float, str, str | None, str]
_EVIDENCE = 8
_FIELDS_SHOWN = 4
_SOURCE_FILE = re.compile(r"(?<![\w.:/@-])/(?:[\w.@+-]+/)+((?:[\w.@+-]+/){2}[\w.+-]+\.(?:go|py|rs|java))\b")
_TEST = '''\
"""A regression test. Run it with: kubeproof run {file} --target TARGET"""

FINDING = {data}


def {name}(replay_finding):
    replay_finding(FINDING)
'''


def stored_of(bug: Bug) -> Stored:
    violation = bug.violation
    return Stored(
        version=1, rule=bug.rule, instance=violation.instance, title=violation.title, scenario=bug.trial.scenario
    )


def report_of(bug: Bug, controller: Controller | None) -> dict[str, Any]:
    """The fields of a Finding."""
    violation, scenario, trace = bug.violation, bug.trial.scenario, bug.trial.trace
    data = stored_of(bug).as_data()
    files = {stored.FILE: json.dumps(data, indent=2) + "\n"}
    if bug.doubt is None:
        name = f"test_{bug.rule.lower().replace('-', '_')}"
        files[f"{name}.py"] = _TEST.format(file=f"{name}.py", name=name, data=pformat(data, 1, 110, sort_dicts=False))
    fields: dict[str, Any] = {"id": bug.id, "instances": bug.instances, "title": violation.title}
    fields |= {"wanted": violation.wanted, "seen": violation.seen, "requests": violation.requests, "log": violation.log}
    if trace:
        is_own = bug.rule in (scenario.rule, violation.rule) and not (trace.exits or violation.log)
        commands = Commands(trace, controller, with_references=not is_own)
        files |= commands.files
        fields |= {"steps": commands.lines, "timeline": _timeline(trace, commands)}
        fields["requests"] = violation.requests or _requests(trace)
        fields["log"] = violation.log or [*_log(trace), *trace.last_words]
        fields = _as_shown(fields, commands)
    return fields | {
        "why": RULES[bug.rule].why,
        "is_advice": violation.is_advice,
        "accepted": bug.accepted,
        "doubt": bug.doubt,
        "keeps_from_passing": bug.keeps_from_passing,
        "files": files,
        "dialect": {"only": scenario.name if scenario.rule == bug.rule else f"{scenario.rule} {scenario.name}"},
    }


def children_of(subject: Subject) -> dict[str, str | None]:
    """Each one's owner, by title. A child that none of the others owns is put under the sample."""
    copy, sample = subject.baseline.second, f"{subject.sample.kind}/{subject.sample.name}"
    titles = {uid_of(obj): title_of(obj, copy.own_texts, subject.baseline.masks) for obj in copy.children[:100]}
    owners = {
        titles[uid_of(obj)]: next((titles[each["uid"]] for each in owners_of(obj) if each["uid"] in titles), sample)
        for obj in copy.children[:100]
    }
    return {sample: None} | owners


def without_local_paths(text: str) -> str:
    text = _SOURCE_FILE.sub(r"\1", text.replace("\\n\\t/", "\\n\\t /"))
    for folder, short in ((Path.cwd(), ""), (Path.home(), "~/")):
        text = text.replace(f"{folder}/", short) if folder != Path(folder.anchor) else text
    return text


def _as_shown(value: Any, commands: Commands) -> Any:
    if isinstance(value, dict):
        return {key: _as_shown(each, commands) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_as_shown(each, commands) for each in value]
    return without_local_paths(COPY_NAMESPACE.sub("other", commands.shown(value))) if isinstance(value, str) else value


def _requests(trace: Trace) -> list[str]:
    telling = (each for each in trace.requests() if each.is_write or (each.code >= 400 and each.code != 404))
    return _distinct(map(str, telling))


def _log(trace: Trace) -> list[str]:
    """The errors about this copy since the last step, but for those that a sound copy gets too."""
    faults = (each.ended for each in trace.records if isinstance(each.step, Inject))  # They cause errors of their own.
    errors = (each.text for each in trace.log(max([trace.since, *faults])) if logs.is_error(each.text))
    return _distinct(each for each in errors if logs.gist_of(each) not in trace.baseline.usual_errors)


def _distinct(lines: Iterable[str]) -> list[str]:
    """The first few, without those that repeat one but for its numbers."""
    first: dict[str, str] = {}
    for line in lines:
        first.setdefault(logs.gist_of(line), line)
    return [*first.values()][:_EVIDENCE]


def _timeline(trace: Trace, commands: Commands) -> list[Moment]:
    """It names the fields that changed but not their values, which may be secret."""
    moments: list[Moment] = [(at, "step", None, command) for at, command in commands.timed]
    for label, namespace in commands.namespaces.items():
        place = f" in {namespace}" if len(commands.namespaces) > 1 else ""
        moments += _moments(trace.histories[label].changes, place, trace.last.ended)
    return [*sorted(set(moments), key=lambda moment: moment[0]), (trace.last.ended, "failure", None, "")]


def _moments(changes: list[Change], place: str, until: float) -> Iterator[Moment]:
    for each in changes[-300:]:
        if each.at <= until and not each.is_only_of_times:
            kind = "deleted" if each.is_deletion else "changed" if each.previous else "created"
            name = f"{each.object['kind']}/{name_of(each.object)}{place}"
            yield each.at, kind, name, _fields(each) if kind == "changed" else kind


def _fields(change: Change) -> str:
    paths = sorted(changed_fields(change.previous or {}, change.object), key=len)
    more = f", and {len(paths) - _FIELDS_SHOWN} more" if len(paths) > _FIELDS_SHOWN else ""
    return ", ".join(map(dotted, paths[:_FIELDS_SHOWN])) + more
