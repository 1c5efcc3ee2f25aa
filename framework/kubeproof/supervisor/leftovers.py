"""Finding and removing what a run or a spec left in a cluster."""

import contextlib
from dataclasses import dataclass, field

from kubeproof.api import ApiError, Client, Object, dig, is_terminating, name_of, uid_of
from kubeproof.api.definitions import is_definition
from kubeproof.api.discovery import Resource
from kubeproof.clusters import ownership
from kubeproof.clusters.ownership import Ownership, creating_run, located
from kubeproof.errors import KubeproofError
from kubeproof.labels import SIMULATOR
from kubeproof.system.processes import poll
from kubeproof.targets.installer import WEBHOOK_KINDS
from kubeproof.timeouts import Timeouts

_HOLD_NOTHING = ("Lease", "Endpoints")


@dataclass
class Leftovers:
    own: list[Object] = field(default_factory=list)
    spared: list[str] = field(default_factory=list)
    """For each object that is only suspected, or whose removal would take another's with it: why it stays."""

    def spare(self, obj: Object, why: str) -> None:
        self.spared.append(f"{located(obj)}: {why}. To remove it: {ownership.kubectl('delete', obj)}")


def find_objects(client: Client, *, labels: str | None = None, namespace: str | None = None) -> list[Object]:
    """Of every kind that these credentials may list, events apart."""
    found: dict[str, Object] = {}
    for resource in client.discovery.served():
        is_removable = {"list", "delete"} <= {*resource.verbs}
        if is_removable and resource.kind != "Event" and (resource.namespaced or not namespace):
            try:
                found |= {uid_of(obj): obj for obj in _list(client, resource, namespace, labels)}
            except ApiError as error:
                if error.code == 504:  # A server that hangs would do so for each kind in turn.
                    raise
    return list(found.values())


def sort_out(client: Client, labelled: list[Object]) -> Leftovers:
    """Of objects with kubeproof's label. What has an owner, or lies in a namespace that goes, needs no word."""
    leftovers, runs = Leftovers(), {*filter(None, map(creating_run, labelled))}
    proof = Ownership(client, runs)
    for obj in labelled:
        if not creating_run(obj):
            if not (dig(obj, "metadata", "ownerReferences") or proof.proves(obj)):
                leftovers.spare(obj, "it has kubeproof's label, but kubeproof did not create it")
        elif why := why_needed(client, obj, proof):
            leftovers.spare(obj, why)
        else:
            leftovers.own.append(obj)
    return leftovers


def why_needed(client: Client, obj: Object, proof: Ownership) -> str | None:
    """What of others would go with an object of ours."""
    theirs = []
    if is_definition(obj):
        try:
            theirs = [each for each in ownership.instances_of(client, obj) if not proof.proves(each)]
        except KubeproofError as error:
            return f"kubeproof cannot tell whether it is in use ({error})"
    elif obj["kind"] == "Namespace" and str(creating_run(obj)) not in name_of(obj):
        # Others know this name too, such as that of an operator's namespace.
        theirs = [each for each in find_objects(client, namespace=name_of(obj)) if _may_be_anothers(each)]
    more = f" and {len(theirs) - 1} more" if theirs[1:] else ""
    return f"{located(theirs[0])}{more} would go with it, and may be someone else's" if theirs else None


def start_removing(client: Client, objects: list[Object]) -> None:
    # A webhook whose operator is gone would refuse the rest.
    for obj in sorted(objects, key=lambda obj: (obj["kind"] not in WEBHOOK_KINDS, obj["kind"] == "Namespace")):
        if not is_terminating(obj):
            client.delete(obj)
        if obj["kind"] == "Namespace":
            remove_simulated_pods(client, name_of(obj))


def remove(client: Client, objects: list[Object], timeouts: Timeouts) -> list[str]:
    """Delete the objects and wait until they are gone. Returns a line for each that is stuck."""
    definitions = [*filter(is_definition, objects)]
    if stuck := _remove_and_wait(client, [obj for obj in objects if not is_definition(obj)], timeouts):
        # A CRD that is deleted under a stuck resource would stay too, and serve nobody meanwhile.
        return [*stuck, *(f"{located(each)} stays until then" for each in definitions[:1])]
    return _remove_and_wait(client, definitions, timeouts)


def remove_simulated_pods(client: Client, namespace: str) -> None:
    """Only where no container is running: a real kubelet must be left to stop its own."""
    pods = client.list("v1/Pod", namespace)
    real = {name_of(node) for node in client.list("v1/Node", labels=f"!{SIMULATOR}")} if pods else set()
    for pod in pods:
        client.delete(pod, force=dig(pod, "spec", "nodeName") not in real)


def remove_finalizers(client: Client, obj: Object, *, only_harmless: bool) -> Object | None:
    """Returns the object, if some still hold it."""
    current = _lookup(client, obj)
    if not (current and (finalizers := current["metadata"].get("finalizers"))):
        return None
    lifted = ownership.harmless_finalizers(current) if only_harmless else finalizers
    kept = [each for each in finalizers if each not in lifted]
    if lifted:
        test = {"op": "test", "path": "/metadata/uid", "value": uid_of(obj)}
        with contextlib.suppress(ApiError):
            client.patch(current, [test, {"op": "replace", "path": "/metadata/finalizers", "value": kept}])
    return current | {"metadata": current["metadata"] | {"finalizers": kept}} if kept else None


def _remove_and_wait(client: Client, objects: list[Object], timeouts: Timeouts) -> list[str]:
    start_removing(client, objects)
    left = list(objects)

    def all_gone() -> bool:
        while left and (current := _lookup(client, left[-1])) is None:
            left.pop()
        if left and current and current["kind"] == "Namespace":
            remove_simulated_pods(client, name_of(current))  # A controller may have made one more.
        return not left

    def still_held() -> list[Object]:
        inside = [each for obj in left for each in _contents(client, obj) if is_terminating(each)]
        held = (remove_finalizers(client, obj, only_harmless=True) for obj in (*inside, *left))
        return [*{uid_of(obj): obj for obj in held if obj}.values()]

    if poll(all_gone, timeouts.seconds("cleanup"), every=0.2):
        return []
    held = still_held()
    if all(_is_kubernetes_own(each) for obj in held for each in obj["metadata"]["finalizers"]):
        if poll(all_gone, timeouts.seconds("garbage_collection"), every=0.2):
            return []
        held = still_held()
    lines = [ownership.stuck(obj) for obj in held if not is_definition(obj)]
    return lines or [f"{located(obj)} is still there long after its deletion" for obj in left if _lookup(client, obj)]


def _contents(client: Client, obj: Object) -> list[Object]:
    if is_definition(obj) and _lookup(client, obj):
        return ownership.instances_of(client, obj)
    return find_objects(client, namespace=name_of(obj)) if obj["kind"] == "Namespace" else []


def _is_kubernetes_own(finalizer: str) -> bool:
    domain = finalizer.rpartition("/")[0]
    return not domain or domain.endswith(("kubernetes.io", "k8s.io")) or finalizer.endswith(".k8s.io")


def _may_be_anothers(obj: Object) -> bool:
    has_owner = bool(dig(obj, "metadata", "ownerReferences"))
    return not (has_owner or creating_run(obj) or obj["kind"] in _HOLD_NOTHING or ownership.is_made_by_kubernetes(obj))


def _list(client: Client, resource: Resource, namespace: str | None, labels: str | None) -> list[Object]:
    if resource.kind == "Secret":
        return client.list_metadata(resource, namespace, labels)
    return client.list(resource, namespace, labels)


def _lookup(client: Client, obj: Object) -> Object | None:
    current = client.find(obj)
    return current if current and uid_of(current) == uid_of(obj) else None
