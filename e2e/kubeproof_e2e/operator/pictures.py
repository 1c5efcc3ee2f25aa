"""What the reports draw: a sample's children, and the timeline of a trial."""

from collections.abc import Iterator
from typing import TypeAlias

from kubeproof import Object, name_of, uid_of
from kubeproof_e2e.operator.copies import Copy
from kubeproof_e2e.operator.kinds import owners_of
from kubeproof_e2e.operator.recorder import Change
from kubeproof_e2e.operator.state import changed_fields, dotted
from kubeproof_e2e.operator.trial import Trial

Moment: TypeAlias = tuple[float, str, str | None, str]
_FIELDS_SHOWN = 4


def owners_in(copy: Copy) -> dict[str, str | None]:
    """By title. A child that none of the others owns is put under the sample."""
    sample = f"{copy.sample.kind.name}/{copy.sample.name}"
    titles = {uid_of(obj): copy.title_of(obj) for obj in copy.children()}

    def owner(obj: Object) -> str:
        return next((titles[each["uid"]] for each in owners_of(obj) if each["uid"] in titles), sample)

    return {sample: None} | {titles[uid_of(obj)]: owner(obj) for obj in copy.children() if uid_of(obj) in titles}


def timeline_of(trial: Trial) -> list[Moment]:
    """Up to the violation. It names the fields that changed but not their values, which may be secret."""
    steps = trial.steps
    steps.freeze([], [])
    moments: list[Moment] = [(at, "step", None, command) for at, command in steps.timed]
    for copy in steps.copies:
        moments += _moments(copy, f" in {steps.namespace_of(copy)}" * (len(steps.namespaces) > 1), steps.frozen_at)
    return [*sorted(set(moments), key=lambda moment: moment[0]), (steps.frozen_at, "failure", None, "")]


def _moments(copy: Copy, place: str, until: float) -> Iterator[Moment]:
    for each in copy.changes(copy.began):
        obj = each.object
        is_noise = obj["kind"] == "Event" or name_of(obj) in ("default", "kube-root-ca.crt") or each.is_only_of_times
        if each.at <= until and not is_noise:
            kind = "deleted" if each.is_deletion else "changed" if each.previous else "created"
            name = f"{obj['kind']}/{name_of(obj)}".replace(copy.namespace, "repro")
            yield each.at, kind, name + place, _fields(each) if kind == "changed" else kind


def _fields(change: Change) -> str:
    paths = sorted(changed_fields(change.previous or {}, change.object), key=len)
    more = f", and {len(paths) - _FIELDS_SHOWN} more" if len(paths) > _FIELDS_SHOWN else ""
    return ", ".join(map(dotted, paths[:_FIELDS_SHOWN])) + more
