"""Removing what a spec made."""

import warnings

from kubeproof.api import Object, UnknownKind, describe, name_of, namespace_of, uid_of
from kubeproof.clusters.ownership import Ownership, located, stuck
from kubeproof.errors import ClusterError, KubeproofError
from kubeproof.kube.context import SpecContext
from kubeproof.supervisor.leftovers import remove_finalizers, remove_simulated_pods, start_removing, why_needed


def clean_up(context: SpecContext, *, leave_namespaces: bool) -> None:
    """Newest first. Waits for what finalizers hold, but not for namespaces, which take 5 s even when empty."""
    client, problems, held = context.client, [], []
    is_shared, proof = context.reservation.facts.is_shared, Ownership(client, [context.run])
    for obj in reversed(context.created):
        try:
            if obj["kind"] == "Namespace" and leave_namespaces:
                remove_simulated_pods(client, name_of(obj))
            elif is_shared and (why := why_needed(client, obj, proof)):
                warnings.warn(f"kubeproof leaves {located(obj)}: {why}", stacklevel=1)
            elif obj["kind"] == "Namespace":
                start_removing(client, [obj])
            elif (lingering := client.delete(obj)) and lingering["metadata"].get("finalizers"):
                held.append(lingering)
        except UnknownKind:
            continue  # The spec has deleted its CRD.
        except KubeproofError as error:
            problems.append(str(error))
    if problems and not isinstance(context.reservation.error, ClusterError):  # That one is already being reported.
        raise ClusterError("could not clean up: " + "\n".join(dict.fromkeys(problems)))
    for obj in _still_held(context, held):
        if still_held := remove_finalizers(client, obj, only_harmless=is_shared):
            warnings.warn(stuck(still_held), stacklevel=1)
        elif context.reservation.error is None:
            finalizers = ", ".join(obj["metadata"]["finalizers"])
            warnings.warn(f"nothing removed {finalizers} from {describe(obj)}, so kubeproof did", stacklevel=1)


def _still_held(context: SpecContext, held: list[Object]) -> list[Object]:
    history = context.history
    history.guards.clear()
    streams = [history.stream(context.client.resource(obj), namespace_of(obj)) for obj in held]

    def left() -> list[Object]:
        return [obj for obj, stream in zip(held, streams, strict=True) if not stream.position_of((uid_of(obj), None))]

    history.wait(lambda: context.reservation.error or not left(), history.timeouts.seconds("cleanup"))
    return [obj for obj in left() if context.client.find(obj)]
