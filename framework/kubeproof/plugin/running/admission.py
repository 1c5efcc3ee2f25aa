"""Which admission webhooks are certain to have answered a spec's writes."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from kubeproof.api import ApiError, Object, labels_of, name_of, namespace_of, uid_of
from kubeproof.faults.request import Request
from kubeproof.kube.context import SpecContext

_DENIAL = re.compile(r'admission webhook "([^"]+)" denied the request')


class Admissions:
    """Follows the writes of the spec's client from now on."""

    def __init__(self, context: SpecContext) -> None:
        self._context = context
        self._accepted: set[str] = set()
        self._deniers: set[str] = set()
        around = context.client.around_writes

        @contextmanager
        def noted(path: str) -> Iterator[None]:
            __tracebackhide__ = True
            try:
                with around(path):
                    yield
            except ApiError as error:
                self._deniers.update(_DENIAL.findall(error.message))
                raise
            self._accepted.add(path)

        context.client.around_writes = noted

    def reached(self, hook: Object) -> bool:
        if hook["name"] in self._deniers:
            return True
        # An accepted write says nothing of a webhook that may be passed over, or whose CEL we would have to evaluate.
        if hook.get("failurePolicy") != "Fail" or hook.get("matchConditions"):
            return False
        return any(self._intercepts(hook, path) for path in self._accepted)

    def _intercepts(self, hook: Object, path: str) -> bool:
        context, request, parts = self._context, Request.of("POST", path), path.split("/")
        group = parts[2] if parts[1] == "apis" else ""
        objects = [obj for obj in context.created if request.object_path == self._path_of(obj, name_of(obj))]
        if request.object_path is None:
            operation, objects = "CREATE", [obj for obj in context.created if path == self._path_of(obj)]
        else:
            operation = "DELETE" if any(uid_of(obj) in context.deleted for obj in objects) else "UPDATE"
        named = None if request.plural == "namespaces" else re.search(r"/namespaces/[^/]+", path)
        rules = hook.get("rules", [])
        if not any(covers(rule, operation, group, request.resource, namespaced=bool(named)) for rule in rules):
            return False
        if hook.get("objectSelector") and not any(selects(hook["objectSelector"], obj) for obj in objects):
            return False
        if hook.get("namespaceSelector") and request.plural == "namespaces":
            return any(selects(hook["namespaceSelector"], obj) for obj in objects)
        if hook.get("namespaceSelector") and named:
            namespace = context.client.call("GET", f"/api/v1{named[0]}", what="read a namespace")
            return selects(hook["namespaceSelector"], namespace)
        return True

    def _path_of(self, obj: Object, name: str | None = None) -> str:
        return self._context.client.resource(obj).path(namespace_of(obj), name)


def covers(rule: Object, operation: str, group: str, resource: str, *, namespaced: bool) -> bool:
    """Whether a webhook's rule names a resource, such as pods or pods/status."""
    plural, _, subresource = resource.partition("/")
    names = {f"{first}/{second}".removesuffix("/") for first in (plural, "*") for second in (subresource, "*")}
    wanted = {"operations": {operation, "*"}, "apiGroups": {group, "*"}, "resources": names}
    in_scope = rule.get("scope", "*") in ("*", "Namespaced" if namespaced else "Cluster")
    return in_scope and all(not values.isdisjoint(rule.get(field, [])) for field, values in wanted.items())


def selects(selector: Object, obj: Object) -> bool:
    """Whether a label selector matches."""
    labels = labels_of(obj)

    def holds(term: Object) -> bool:
        found = labels.get(term["key"]) in term["values"] if term.get("values") else term["key"] in labels
        return found == (term["operator"] in ("In", "Exists"))

    exact: dict[str, str] = selector.get("matchLabels", {})
    return exact.items() <= labels.items() and all(map(holds, selector.get("matchExpressions", [])))
