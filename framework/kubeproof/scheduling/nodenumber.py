"""The example plugin."""

from kubeproof.api import Object, name_of


class NodeNumber:
    """Prefers the nodes whose name ends in the same digit as the pod's; with `reverse`, those that end in another."""

    def __init__(self, reverse: bool = False) -> None:
        self.reverse = reverse

    def score(self, pod: Object, node: Object) -> int:
        ours, theirs = name_of(pod)[-1], name_of(node)[-1]
        if not (ours.isdigit() and theirs.isdigit()):
            return 0
        return 10 if (ours == theirs) != self.reverse else 0
