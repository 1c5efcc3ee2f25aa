"""A sample is not alone in its cluster."""

from collections import Counter
from dataclasses import replace

from kubeproof import ApiError, Object, conformance, dig, labels_of, name_of, uid_of
from kubeproof_e2e.operator import Feature
from kubeproof_e2e.operator.deleting import await_collection
from kubeproof_e2e.operator.kinds import namespace_of, owners_of
from kubeproof_e2e.operator.reproduction import selection_of
from kubeproof_e2e.operator.rules import MARKS, Violations, for_children
from kubeproof_e2e.operator.samples import replaced, texts_in
from kubeproof_e2e.operator.state import NAMESPACE, Child, Masks, differences
from kubeproof_e2e.operator.tester import RuleTester
from kubeproof_e2e.operator.trial import Trial, differing
from kubeproof_e2e.operator.verdicts import NotJudged, Violation

pytestmark = MARKS
_THEIRS: dict[str, Object] = {
    "ConfigMap": {"data": {"theirs": "kept"}},
    "Secret": {"data": {"theirs": "e30="}},
    "Service": {"spec": {"selector": {"app": "theirs"}, "ports": [{"port": 1234}]}},
}
_SELECTS_AT_MOST = """\
kube.quiet(5)
selectors = [each["spec"]["selector"] for each in kube.list({}) if each["spec"].get("selector")]
assert max(len(kube.list("v1/Pod", labels=each)) for each in selectors) <= {}"""


@conformance("OP-13", feature=Feature.ISOLATION)
def test_two_samples_in_a_namespace(rule: RuleTester) -> None:
    """Two samples in one namespace MUST NOT share a child, and a Service MUST NOT select the pods of both.

    Otherwise clients of one reach the other, or deleting one breaks the other.
    """

    def run(trial: Trial) -> Violations:
        sample = trial.sample
        if trial.baseline.keeps_name or not trial.baseline.state:
            raise NotJudged("the sample has no children" if not trial.baseline.state else "it must keep its name")
        first = trial.settled()
        before, pods = first.state(), first.pods()
        manifest = replaced(sample.manifest, sample.name, f"{sample.name}-b")
        for obj in sample.beside:  # Those serve both.
            if name_of(obj) == sample.name:
                manifest = sample.manifest | {"metadata": manifest["metadata"]}
        second = trial.copy(first.namespace, beside=False)
        first.ended = second.began
        try:
            trial.create(manifest, second)
        except ApiError as error:
            raise NotJudged(f"a second one is refused: {error.message}") from None
        if not second.until(second.was_acted_on, trial.patience):
            raise NotJudged("the operator serves only one")
        second.until(lambda: len(second.state()) >= len(before) and second.ready_pods() >= len(pods), trial.patience)
        second.settle()
        asked_for = {*texts_in(manifest.get("spec"))}

        def is_meant(obj: Object) -> bool:
            """By the user, who named it in both, or by the operator, which gave it both as owners."""
            owners = {each["uid"] for each in owners_of(first.current(obj) or obj)}
            return name_of(obj) in asked_for or {uid_of(first.object), uid_of(second.object)} <= owners

        kept = [child for child in before.values() if not is_meant(child.object)]
        lacking = Counter(child.object["kind"] for child in kept) - Counter(obj["kind"] for obj in second.children())
        for child in kept:
            if lacking[child.object["kind"]] and sample.name not in name_of(child.object):
                seen = f"the second has no {child.object['kind']} of its own in the place of {child.title}"
                yield Violation("two samples share a child", child.title, "one for each", seen, copy=second)
        changed = (each for each in first.differences_from(before) if not is_meant(each.child.object))
        if disturbed := [each for each in changed if each.path or each.wanted]:
            found = differing("a second sample changes the first one's children", disturbed[0].child.title, disturbed)
            yield replace(found, check=None)  # The usual fix renames the child, so no test may look for this name.
        for own, other in ((first, second), (second, first)):
            for service in (obj for obj in own.children() if obj["kind"] == "Service" and not is_meant(obj)):
                selector = dig(service, "spec", "selector", default={})
                strays = [pod for pod in other.pods() if selector and selector.items() <= labels_of(pod).items()]
                is_users = {*selector.values()} <= asked_for and f"{sample.name}-b" not in selector.values()
                if strays and not is_users:
                    title = own.title_of(service)
                    check = _SELECTS_AT_MOST.format(selection_of(Child(title, service, {})), len(own.pods()))
                    seen = f"its selector {selector} also takes the other's pod {name_of(strays[0])}"
                    yield Violation("a Service selects the pods of both", title, "only its own", seen, check)

    rule.judge(run)


@conformance("OP-14", feature=Feature.ISOLATION)
def test_namesakes_in_two_namespaces(rule: RuleTester) -> None:
    """Samples of one name in two namespaces MUST leave each other's children alone, also when one is deleted.

    Teams give their resources the same names. An operator that keys on the name alone lets one team break another.
    """

    def run(trial: Trial) -> Violations:
        if trial.baseline.fixed_namespace or not trial.sample.kind.is_namespaced:
            raise NotJudged("the sample cannot be in two namespaces")
        first = trial.settled()
        before, exact = first.state(), Masks(trial.baseline.masks.salt, trial.baseline.masks.stable_words)
        if not before:
            raise NotJudged("the sample has no children")
        shared = [child.object for child in before.values() if namespace_of(child.object) != first.namespace]
        first.adopted, second = shared, trial.create()

        def disturbance(moment: str) -> Violations:
            found = [each for each in differences(before, first.state(), exact) if each.path or each.wanted]
            found += [each for each in differences(before, first.state(), trial.baseline.masks) if each not in found]
            deleted = (each.object for each in first.changes(since) if each.is_deletion)
            lost = [child for obj in deleted for child in before.values() if uid_of(child.object) == uid_of(obj)]
            if lost:
                yield Violation(f"{moment} its namesake deletes a child", lost[0].title, "it stays", "it was deleted")
            elif found:
                yield differing(f"{moment} its namesake changes its children", found[0].child.title, found)

        since, own = second.touched, {key: each for key, each in trial.baseline.state.items() if _is_inside(each)}
        title = "a namesake in another namespace does not get its children"
        failed = [
            *trial.unless_it_reaches(
                second, lambda: own, title, trial.sample.kind.name, ignore=lambda each: not _is_inside(each.child)
            )
        ]
        second.settle()
        trial.steps.add("# wait until the operator has settled", "kube.quiet(5)")
        if failed := failed or [*disturbance("creating")]:
            yield from failed
            return
        trial.delete(second, second.object)
        if not second.until(lambda: not second.now(), trial.patience):
            raise NotJudged("the deletion does not finish; see OP-08")
        await_collection(trial, second)
        first.settle()
        trial.steps.add(None, "kube.quiet(5)")
        yield from disturbance("deleting")

    rule.judge(run, alone=True)


def _is_inside(child: Child) -> bool:
    return namespace_of(child.object) is not None


@conformance("OP-15", feature=Feature.ISOLATION)
def test_others_objects_are_left_alone(rule: RuleTester) -> None:
    """Someone else's object that has a child's name SHOULD be neither taken over nor deleted with the sample.

    Whoever may create the resource could otherwise overwrite or delete objects that they have no right to.
    """

    def run(title: str, trial: Trial) -> Violations:
        copy, (kind, _, name) = trial.copy(), title.partition("/")
        metadata = {"name": name.replace(NAMESPACE, copy.namespace), "labels": {"app": "theirs"}}
        theirs = copy.add({"apiVersion": "v1", "kind": kind, "metadata": metadata, **_THEIRS[kind]})
        trial.create(copy=copy)
        if not copy.until(copy.was_acted_on, trial.patience) and not trial.bench.serves(trial.sample):
            raise NotJudged("the operator did not act on it")
        copy.settle()
        now, selection = copy.current(theirs), selection_of(Child(title, theirs, {}))
        check = f"kube.quiet(5)\nassert [{{}} for each in kube.list({selection})] == [{{!r}}]"
        field = next(iter(_THEIRS[kind]))
        if now is None or owners_of(now) or now.get(field) != theirs.get(field):
            seen = (
                "it was deleted"
                if now is None
                else "the sample now owns it"
                if owners_of(now)
                else f"its {field} changed"
            )
            check = check.format(f"(each['metadata'].get('ownerReferences'), {_kept(kind)})", (None, True))
            yield Violation("it takes over someone else's object", title, "it stays as it was", seen, check)
            return
        trial.delete(copy, copy.object)
        copy.until(lambda: not copy.now(), trial.patience)
        copy.settle()
        if copy.current(theirs) is None:
            yield Violation(
                "it deletes someone else's object", title, "it stays", "it went with the sample", check.format(1, 1)
            )

    def can_be_forestalled(child: Child) -> bool:
        is_plain = "*" not in child.title and "<uid>" not in child.title
        return is_plain and child.object["kind"] in _THEIRS and child.object["apiVersion"] == "v1"

    rule.judge_cases(
        for_children(rule, run, can_be_forestalled), if_none="no ConfigMap, Secret or Service has a fixed name"
    )


def _kept(kind: str) -> str:
    return "each['spec']['selector'] == {'app': 'theirs'}" if kind == "Service" else "[*each['data']] == ['theirs']"
