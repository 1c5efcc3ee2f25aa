"""Errors around a spec that make its waits pointless or its failure meaningless."""

from kubeproof.api import Object, dig, name_of, uid_of
from kubeproof.errors import ClusterError
from kubeproof.kube.context import SpecContext
from kubeproof.nodes.images import IMAGE_ERRORS, WITHHELD
from kubeproof.nodes.manifest import is_simulated
from kubeproof.nodes.pod_status import container_statuses


def install_guards(context: SpecContext) -> None:
    examined: dict[object, int] = {}

    def supervisor_reports_no_error() -> None:
        if error := context.reservation.error:
            raise error

    def workload_image_can_be_pulled() -> None:
        for key, stream in context.history.streams.items():
            if stream.resource.kind == "Pod":
                for change in stream.changes[examined.get(key, 0) :]:
                    for status in container_statuses(change.object):
                        waiting = dig(status, "state", "waiting", default={})
                        if _blames(waiting, context.settings.workload_image):
                            raise ClusterError(
                                f"the workload image cannot be pulled: {waiting.get('message')}\n"
                                "Name a busybox that the nodes can get with --workload-image."
                            )
                examined[key] = len(stream.changes)

    context.history.guards += [supervisor_reports_no_error, workload_image_can_be_pulled]
    context.reservation.on_error = context.history.wake


def _blames(waiting: Object, image: str) -> bool:
    """By the message, as a container's status names its new image while it still has the old one's error."""
    message = waiting.get("message", "")
    return waiting.get("reason") in IMAGE_ERRORS and f'"{image}"' in message and WITHHELD not in message


def vanished_nodes(context: SpecContext) -> list[str]:
    """The spec's fake nodes that something else has removed, as a cloud's node controller does."""
    made = [obj for obj in context.created if obj["kind"] == "Node" and is_simulated(obj)]
    expected = [node for node in made if uid_of(node) not in context.deleted]
    present = {uid_of(node) for node in context.client.list("v1/Node")} if expected else set()
    return [name_of(node) for node in expected if uid_of(node) not in present]
