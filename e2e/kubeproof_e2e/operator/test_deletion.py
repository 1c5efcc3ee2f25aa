"""The sample goes, in every way that a user can make it."""

import time
from functools import partial

from kubeproof import ApiError, Object, conformance, dig, name_of, uid_of
from kubeproof_e2e.operator import Feature
from kubeproof_e2e.operator.copies import Copy
from kubeproof_e2e.operator.deleting import await_collection, leftovers, unless_it_goes
from kubeproof_e2e.operator.kinds import is_custom, namespace_of
from kubeproof_e2e.operator.rules import MARKS, Violations, needs_restarts
from kubeproof_e2e.operator.tester import RuleTester
from kubeproof_e2e.operator.trial import Case, Trial
from kubeproof_e2e.operator.verdicts import NotJudged, Violation

pytestmark = MARKS
_SLOWLY = "foreground with a slow dependent"


@conformance("OP-08", feature=Feature.DELETION)
def test_deletion_finishes(rule: RuleTester) -> None:
    """Deleting the sample MUST finish, in the background and in the foreground.

    Argo CD deletes in the foreground by default. A resource that stays Terminating holds up its whole namespace.
    """

    def run(propagation: str, trial: Trial) -> Violations:
        copy = trial.settled()
        trial.delete(copy, copy.object, propagation)
        yield from unless_it_goes(
            trial, copy, f"a deletion in the {propagation.lower()} does not finish", propagation.lower()
        )

    runs = {way.lower(): partial(run, way) for way in ("Background", "Foreground")} | {_SLOWLY: _delete_slowly}
    rule.judge_cases(Case(sample, name, each) for sample in rule.samples for name, each in runs.items())


def _delete_slowly(trial: Trial) -> Violations:
    """A real pod takes a while to stop. An operator that meanwhile replaces what is collected races the collector."""
    copy = trial.settled()
    usual = {child.title for child in copy.state().values()}
    owner = {key: copy.object[key] for key in ("apiVersion", "kind")}
    owner |= {"name": name_of(copy.object), "uid": uid_of(copy.object), "blockOwnerDeletion": True}
    metadata = {"name": "slow-to-go", "ownerReferences": [owner], "finalizers": ["example.com/slow"]}
    slow = copy.add({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})
    trial.steps.add(
        "# give it a dependent that is slow to go: a ConfigMap with a finalizer and blockOwnerDeletion", None
    )
    trial.delete(copy, copy.object, "Foreground")

    since = copy.touched

    def made() -> list[Object]:
        created = (each.object for each in copy.changes(since) if not (each.previous or each.is_deletion))
        return [obj for obj in created if copy.title_of(obj) in usual]

    copy.settle()
    if not copy.now():
        raise NotJudged("the deletion could not be held up")
    # Its cache may have heard of a child's deletion before the sample's. By now it knows of both.
    if replacements := made():
        since = time.time()
        for obj in replacements:
            copy.delete(obj)
        if copy.until(made, trial.baseline.quiet):
            seen = f"it created {copy.title_of(made()[0])} again, and once more after that was deleted too"
            yield Violation(
                "it replaces the children of a deleted sample", _SLOWLY, "no new child", seen, is_advice=True
            )
    copy.lift_finalizers(slow)


@conformance("OP-09", feature=Feature.DELETION)
def test_nothing_outlives_the_sample(rule: RuleTester) -> None:
    """A workload, a Service or a cluster-scoped child MUST NOT outlive the sample, and other children SHOULD NOT.

    What is left goes on costing money or granting access, and no resource says any longer why it is there.
    """

    def run(trial: Trial) -> Violations:
        copy = trial.settled()
        if not copy.children():
            raise NotJudged("the sample has no children")
        _delete(trial, copy)
        yield from leftovers(trial, copy)

    rule.judge(run)


@conformance("OP-10", feature=Feature.DELETION)
def test_a_deletion_is_not_missed(rule: RuleTester) -> None:
    """A sample that is deleted while the operator is down MUST be cleaned up once it is back.

    An operator that cleans up only on a delete event, with no finalizer or owner reference, never hears of it.
    """
    needs_restarts(rule)

    def run(trial: Trial) -> Violations:
        usual = trial.settled(noted=False)
        usual.delete(usual.object)
        if not usual.until(lambda: not usual.now(), trial.patience):
            raise NotJudged("not even an ordinary deletion finishes; see OP-08")
        left_anyway = {each.instance for each in leftovers(trial, usual)}
        trial.make_way(usual)
        copy = trial.settled()
        trial.steps.add(
            "# stop the operator for the next command", "with kube.operator.stopped():\n    kube.delete(sample)"
        )
        with trial.kube.operator.stopped():
            try:
                copy.delete(copy.object)
            except ApiError as error:
                raise NotJudged(f"it cannot be deleted while the operator is down: {error.message}") from None
        trial.steps.add(trial.steps.kubectl(copy, "delete", copy.object, "--wait=false"), None)
        trial.bench.serves(trial.sample)
        stuck = [*unless_it_goes(trial, copy, "a deletion while it was down does not finish", trial.sample.kind.name)]
        yield from stuck or (each for each in leftovers(trial, copy) if each.instance not in left_anyway)

    rule.judge(run, alone=True)


@conformance("OP-11", feature=Feature.DELETION)
def test_its_namespace_can_be_deleted(rule: RuleTester) -> None:
    """Deleting the sample's namespace MUST finish, in whichever order its contents go.

    A finalizer that needs a Secret or a child, or must create something, leaves the namespace Terminating for ever.
    """

    def run(is_last: bool, trial: Trial) -> Violations:
        if trial.baseline.fixed_namespace or not trial.sample.kind.is_namespaced:
            raise NotJudged("the sample cannot be given a namespace of its own")
        copy = trial.settled()
        trial.steps.add(
            "kubectl delete namespace repro --wait=false", 'kube.delete(kube.get("v1/Namespace", kube.namespace))'
        )
        copy.delete(trial.kube.get("v1/Namespace", copy.namespace))
        # Kubernetes empties a namespace only after 5 s, and until then the order is ours to choose.
        others = [obj for obj in (*copy.made[:-1], *copy.children()) if namespace_of(obj) == copy.namespace]
        for obj in others if is_last else ():
            if not is_custom(obj):
                trial.delete(copy, obj)
        if is_last:
            copy.settle()
        trial.delete(copy, copy.object)
        order = "with the sample last" if is_last else "with the sample first"
        yield from unless_it_goes(trial, copy, "its namespace cannot be deleted", order)

        def held() -> list[Object]:
            return [obj for obj in copy.objects() if namespace_of(obj) == copy.namespace and _is_held(obj)]

        def violation() -> Violation:
            obj = held()[0]
            seen = f"{obj['kind']}/{name_of(obj)} keeps {', '.join(obj['metadata']['finalizers'])}"
            check = 'kube.eventually(kube.get("v1/Namespace", kube.namespace), timeout=60).gone()'
            return Violation("a child's finalizer holds up its namespace", copy.title_of(obj), "it goes", seen, check)

        if not copy.now():
            copy.wait(
                lambda: all(dig(obj, "metadata", "deletionTimestamp") for obj in held()), trial.kube.seconds("reaction")
            )
            yield from trial.unless_it_comes(copy, lambda: not held(), violation)

    orders = {"first": False, "last": True}
    rule.judge_cases(Case(each, name, partial(run, last)) for each in rule.samples for name, last in orders.items())


def _is_held(obj: Object) -> bool:
    """By a finalizer that is not Kubernetes' own."""
    finalizers = dig(obj, "metadata", "finalizers", default=[])
    return any("kubernetes.io/" not in each and each != "foregroundDeletion" for each in finalizers)


@conformance("OP-12", feature=Feature.DELETION)
def test_the_name_can_be_used_again(rule: RuleTester) -> None:
    """A sample that is deleted and made again under the same name MUST reach the same state as a fresh one.

    Deleting and applying again is every user's first remedy. An operator that remembers by name takes the new
    resource for the old one.
    """

    def run(waits: bool, trial: Trial) -> Violations:
        copy = trial.settled()
        _delete(trial, copy)
        if waits:
            await_collection(trial, copy)
            trial.steps.add("# wait until its children are gone", "kube.quiet(5)")
        kept = {
            child.title
            for child in copy.state().values()
            if child.object["kind"] in ("PersistentVolumeClaim", "Secret")
        }
        trial.create(copy=copy)
        title, instance = "a sample made again differs from a fresh one", "after a while" if waits else "at once"
        yield from trial.unless_it_reaches(
            copy,
            lambda: trial.baseline.state,
            title,
            instance,
            ignore=lambda each: each.child.title in kept and "ownerReferences" in (each.path or ()),
        )

    moments = {"at once": False, "after a while": True}
    rule.judge_cases(Case(each, name, partial(run, waits)) for each in rule.samples for name, waits in moments.items())


def _delete(trial: Trial, copy: Copy) -> None:
    trial.delete(copy, copy.object)
    if not copy.until(lambda: not copy.now(), trial.patience):
        raise NotJudged("the deletion does not finish; see OP-08")
    trial.steps.add("# wait until it is gone", "kube.eventually(sample).gone()")
