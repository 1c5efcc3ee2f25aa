"""Following owner references upward."""

from kubeproof.api import ApiError, Object, Resource, UnknownKind, describe, dig, namespace_of, reference, uid_of
from kubeproof.expect.history import History, Stream
from kubeproof.expect.matching import Match


class Descent:
    """Which objects descend from one owner. An object in between counts with every owner that it was seen to have."""

    def __init__(self, history: History, ancestor: Object) -> None:
        self._history = history
        self._ancestor = ancestor
        self._uid = uid_of(ancestor)
        self._owners: dict[str, dict[str, Object]] = {}
        """Of each object in between, by uid."""
        self._read: dict[Stream, int] = {}
        self._unreadable: set[str] = set()

    def is_child(self, obj: Object) -> Match:
        return Match.of(any(owner["uid"] == self._uid for owner in _references(obj)))

    def is_descendant(self, obj: Object) -> Match:
        found, pending, visited = Match.NO, [*_references(obj)], set()
        while pending:
            owner = pending.pop()
            if owner["uid"] == self._uid:
                return Match.YES
            if owner["uid"] not in visited:
                visited.add(owner["uid"])
                above = self._owners_of(owner, namespace_of(obj))
                found = Match.UNSURE if above is None else found
                pending += above or []
        return found

    def why_not_owner(self, resource: Resource, namespace: str | None) -> str | None:
        """If it has descendants of this kind and has never had a child of it, as a Deployment has pods."""
        stream = self._history.stream(resource, namespace)
        latest = {change.uid: change for change in stream.changes[:]}
        objects = [change.object for change in latest.values()]
        if any(self.is_child(obj) for obj in objects):
            return None
        descendant = next((obj for obj in objects if self.is_descendant(obj) is Match.YES), None)
        if descendant is None or any(self.is_child(change.object) for change in stream.changes[:]):
            return None
        return (
            f"{describe(self._ancestor)} owns no {resource.plural} itself, but {describe(descendant)} "
            f"descends from it through a {_references(descendant)[0]['kind']}; select by ancestor= and not by owner="
        )

    def _owners_of(self, owner: Object, namespace: str | None) -> list[Object] | None:
        """None if the owner was gone before it could be seen."""
        uid, client = owner["uid"], self._history.client
        if uid in self._unreadable:
            return None
        try:
            resource = client.resource(f"{owner['apiVersion']}/{owner['kind']}")
            self._learn_from(self._history.stream(resource, namespace))
            if uid not in self._owners:  # Its watch may be behind.
                named = reference(resource.api_version, resource.kind, owner["name"], namespace)
                self._learn(client.get(named))
        except (ApiError, UnknownKind):
            pass
        if uid not in self._owners:
            self._unreadable.add(uid)
            return None
        return [*self._owners[uid].values()]

    def _learn_from(self, stream: Stream) -> None:
        changes = stream.changes[self._read.setdefault(stream, 0) :]
        self._read[stream] += len(changes)
        for change in changes:
            self._learn(change.object)

    def _learn(self, obj: Object) -> None:
        self._owners.setdefault(uid_of(obj), {}).update({owner["uid"]: owner for owner in _references(obj)})


def _references(obj: Object) -> list[Object]:
    references: list[Object] = dig(obj, "metadata", "ownerReferences", default=[])
    return references
