"""What an upgrade of the operator does to the resources that exist. One scenario serves all three rules."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kubeproof.api import Object, dig, is_terminating, name_of, uid_of
from kubeproof.check.generation.cases import WITH, usual_edits
from kubeproof.check.generation.edits import Edit
from kubeproof.check.generation.references import supplies_for
from kubeproof.check.kinds import HOLD_DATA, is_finished, is_ready, selected_by, template_of
from kubeproof.check.patches import merge_patch
from kubeproof.check.rule import Case, Cases, Need, NotJudged, Rule, Subject, Violation, Violations, differing
from kubeproof.check.scenario import (
    BETWEEN_PARTS,
    MAIN,
    Await,
    Create,
    Delete,
    DryRun,
    Expect,
    Install,
    Restart,
    Settle,
    Step,
)
from kubeproof.check.state import Difference, Masks, differences
from kubeproof.check.trace import Record, Snapshot, Trace
from kubeproof.system.redaction.names import is_secret_variable

_MOST_OPTIONS, _MOST_CHANGED = 6, 3
_BETWEEN_VARIANTS = "; "
_A_LABEL = {"metadata": {"labels": {"example.com/edited": "yes"}}}
_NEEDS = (Need.PREVIOUS, Need.RESTARTS)


def _cases(subject: Subject) -> Cases:
    if variants := _variants(subject):
        names = _BETWEEN_VARIANTS.join(BETWEEN_PARTS.join(x.name for x in each) for each in variants)
        yield Case(f"{subject.sample.file}{WITH}{names}", (*_steps(subject, variants),))
    yield Case(subject.sample.file, (*_steps(subject, []),))


def _variants(subject: Subject) -> list[list[Edit]]:
    """Each gets a copy: the fields whose schema has changed since, and the options.

    It is for the previous release to accept them, so only its own server is asked beforehand.
    """
    survey = (subject.earlier or subject).survey
    every = survey.planned() if subject.baseline.allows_neighbours else []
    changed = [each for each in every if survey.is_first(each)][:_MOST_CHANGED]
    options = [each for each in every if each.is_option and not each.options and each not in changed][:_MOST_OPTIONS]
    edits = (survey.edit(each.name) if subject.earlier else each for each in (*changed, *options))
    return [[each] for each in edits if each]


def _steps(subject: Subject, variants: Sequence[Sequence[Edit]]) -> Iterator[Step]:
    """The restart and the first dry runs show what is no effect of the upgrade."""
    survey = (subject.earlier or subject).survey
    specs = {MAIN: survey.manifest([])} | {each[0].name: survey.manifest(each) for each in variants}
    edits = [_A_LABEL, *(patch for _, patch in usual_edits(subject)[:1]), None]
    dry_runs = [DryRun(copy=label, patch=patch) for label in specs for patch in edits]
    yield Install(release="previous")
    for label, manifest in specs.items():
        patch = merge_patch(subject.sample.manifest, manifest)
        yield from supplies_for(subject.sample, patch, label)
        yield Create(copy=label, patch=patch, is_optional=label != MAIN)
    yield from (Await(copy=label, until="acted on", is_required=label == MAIN) for label in specs)
    yield from (Settle(copy=label, times=2) for label in specs)
    yield Restart()
    yield from (Settle(copy=label) for label in specs)
    yield from dry_runs
    yield Install(release="current")
    yield from (Settle(copy=label, times=2) for label in specs)
    yield from dry_runs
    yield from (Delete(copy=label, is_optional=True) for label in specs)
    yield from (Await(copy=label, until="gone", is_required=False) for label in specs)
    yield Expect()


class _Copy(NamedTuple):
    """One that had settled under the previous release."""

    label: str
    unrestarted: Snapshot
    before: Snapshot
    after: Snapshot
    settled: Record

    def named(self, instance: str) -> str:
        return instance if self.label == MAIN else f"{instance}{WITH}{self.label}"


def _copies(trace: Trace) -> Iterator[_Copy]:
    if failure := trace.latest(Install).refusal:
        raise NotJudged(f"the upgrade fails, see OP-31: {failure.message.splitlines()[0]}")
    for label in trace.last.copies:
        settles = [each for each in trace.records if isinstance(each.step, Settle) and each.step.copy == label]
        if len(settles) == 3 and settles[0].is_met and settles[1].is_met:
            first, second, third = (each.copies[label] for each in settles)
            yield _Copy(label, first, second, third, settles[2])
        elif label == MAIN:
            raise NotJudged("the sample never settles under the previous release")


def _once_each(violations: Violations) -> Violations:
    """What the sample itself shows is not told again for each variant."""
    seen = set[tuple[str, str]]()
    for each in violations:
        if (key := (each.title, each.instance.partition(WITH)[0])) not in seen:
            seen.add(key)
            yield each


def _judge_what_runs(trace: Trace) -> Violations:
    if failure := trace.latest(Install).refusal:
        kind = trace.scenario.sample.kind
        return iter([Violation("the upgrade fails", kind, "it starts, and the sample can be read", failure.message)])
    return _once_each(each for copy in _copies(trace) for each in (*_unrest(trace, copy), *_losses(trace, copy)))


def _unrest(trace: Trace, copy: _Copy) -> Violations:
    if not copy.settled.is_met:
        instance = copy.named(trace.scenario.sample.kind)
        yield Violation("a stored sample never settles", instance, "an end to the changes", "none")
        return
    upgraded, refused = trace.latest(Install).began, trace.of(copy.label).refused_writes(0)
    usual = {(each.verb, each.resource) for each in refused if each.at < upgraded}
    for each in (x for x in refused if x.at <= copy.settled.ended and (x.verb, x.resource) not in usual):
        title = "its writes to a stored sample's children are refused"
        yield Violation(title, copy.named(f"{each.verb} {each.resource}"), "no refusal", str(each))


def _losses(trace: Trace, copy: _Copy) -> Violations:
    before, after = copy.before, copy.after
    lasting = (
        obj for obj in (*before.children, *before.claims) if copy.unrestarted.now(obj) and not is_terminating(obj)
    )
    left = {trace.title_of(obj, after) for obj in after.children}
    for old in {uid_of(obj): obj for obj in lasting}.values():
        now, title = after.now(old), trace.title_of(old, before)
        if now and not is_terminating(now):
            if found := [each for each in _changes(trace, copy, title) if template_of(old) and _is_of_pods(each)]:
                yield differing("an upgrade restarts pods", copy.named(title), found, is_advice=True)
        elif old["kind"] in HOLD_DATA:
            yield Violation("an upgrade deletes a child with data", copy.named(title), "it stays", "it was deleted")
        elif not is_finished(old):
            what = "replaces" if title in left else "deletes"
            yield Violation(
                f"an upgrade {what} a child", copy.named(title), "it stays", "it was deleted", is_advice=True
            )


def _changes(trace: Trace, copy: _Copy, title: str) -> list[Difference]:
    """Of one child, in the fields that a restart had left alone."""
    masks = Masks(trace.baseline.masks.stable_words)
    first, second, third = (each.state(masks) for each in (copy.unrestarted, copy.before, copy.after))
    restless = {each.path for each in differences(first, second, masks, with_notes=True) if each.child.title == title}
    found = differences(second, third, masks, with_notes=True)
    return [each for each in found if each.child.title == title and each.path and each.path not in restless]


def _is_of_pods(difference: Difference) -> bool:
    return (difference.path or ())[:2] == ("spec", "template")


OP_31 = Rule(
    "OP-31",
    "an_upgrade_keeps_what_runs",
    "resilience",
    "After an upgrade, stored samples MUST be readable and settle, and a child with data MUST NOT be deleted.",
    "An upgrade of the operator touches every resource at once, and its users cannot rehearse it on their data.",
    _cases,
    _judge_what_runs,
    needs=_NEEDS,
)


def _refusals(trace: Trace, copy: _Copy) -> Violations:
    kind = copy.named(trace.scenario.sample.kind)
    own = [each for each in trace.records if each.step.copy == copy.label]
    dry_runs = [each for each in own if isinstance(each.step, DryRun)]
    for before, after in zip(dry_runs, dry_runs[len(dry_runs) // 2 :], strict=False):
        if after.refusal and not before.refusal:
            what = "edited" if isinstance(after.step, DryRun) and after.step.patch else "deleted"
            yield Violation(f"a stored resource can no longer be {what}", kind, "no refusal", after.refusal.message)
    deletion = next(each for each in own if isinstance(each.step, Delete))
    if trace.last.copies[copy.label].sample and not deletion.refusal:
        writes = (each for each in trace.of(copy.label).requests(deletion.began) if each.is_write)
        group = trace.scenario.sample.manifest["apiVersion"].partition("/")[0]
        on_it = [each for each in writes if (each.group, each.name) == (group, name_of(copy.after.written))]
        for last in [each for each in on_it if "/" not in each.resource][-1:]:
            if last.code in (400, 422) or "denied the request" in last.message:
                title = "the operator cannot remove its finalizer from a stored resource"
                yield Violation(title, kind, "the resource goes", str(last))


OP_45 = Rule(
    "OP-45",
    "a_stored_resource_can_be_edited_and_deleted",
    "resilience",
    "A resource that the earlier CRD and webhooks accepted MUST still be editable and deletable after an upgrade.",
    "Stricter validation holds for what is stored too, and can leave a resource that nobody can change or remove.",
    _cases,
    lambda trace: _once_each(each for copy in _copies(trace) for each in _refusals(trace, copy)),
    needs=_NEEDS,
)


def _broken_access(trace: Trace, copy: _Copy) -> Violations:
    for old in copy.before.children:
        title = trace.title_of(old, copy.before)
        if old["kind"] == "Secret":
            renewed = [each for each in _changes(trace, copy, title) if each.wanted and each.seen]
            for key in (str(each.path[1]) for each in renewed if each.path and _is_a_password(trace, each)):
                yield Violation("an upgrade makes a password anew", copy.named(title), f"the same {key}", "another")
        now = next((obj for obj in copy.after.children if trace.title_of(obj, copy.after) == title), None)
        if now and _serves(old, copy.before) and dig(now, "spec", "selector") and not selected_by(now, copy.after.pods):
            seen = f"its selector is {now['spec']['selector']}, which none of the sample's pods has"
            yield Violation("an upgrade leaves a Service without pods", copy.named(title), "it selects its pods", seen)


def _serves(service: Object, copy: Snapshot) -> bool:
    return any(map(is_ready, selected_by(service, copy.pods)))


def _is_a_password(trace: Trace, difference: Difference) -> bool:
    """By its name, or as it is generated. A file, such as a certificate or a configuration, may well change."""
    field, key = (*(difference.path or ()), "", "")[:2]
    is_generated = (difference.child.title, difference.path) in trace.baseline.masks.fields
    return field == "data" and "." not in str(key) and (is_generated or is_secret_variable(str(key)))


OP_46 = Rule(
    "OP-46",
    "an_upgrade_keeps_passwords_and_services",
    "resilience",
    "An upgrade MUST NOT make a password anew, or leave a Service that selects none of its running pods.",
    "The operand runs on as it was, and its clients can no longer log in or reach it.",
    _cases,
    lambda trace: _once_each(each for copy in _copies(trace) for each in _broken_access(trace, copy)),
    needs=_NEEDS,
)
