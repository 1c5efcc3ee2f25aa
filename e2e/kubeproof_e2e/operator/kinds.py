"""The kinds that the cluster serves, and where."""

from dataclasses import dataclass
from urllib.parse import quote

from kubeproof import ApiError, Kube, Object, dig

WORKLOADS = ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "Job", "CronJob", "Pod")
HOLD_DATA = ("PersistentVolumeClaim", "Secret")


@dataclass(frozen=True)
class Kind:
    api_version: str
    name: str
    plural: str
    is_namespaced: bool

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    def path(self, namespace: str | None = None) -> str:
        scope = f"/namespaces/{quote(namespace, safe='')}" if namespace and self.is_namespaced else ""
        return f"{_root(self.api_version)}{scope}/{self.plural}"

    def __str__(self) -> str:
        return f"{self.api_version}/{self.name}"


class Kinds:
    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self._by_version: dict[str, list[Kind]] = {}
        groups = kube.request("GET", "/apis")["groups"]
        # The preferred version comes first.
        self._versions = {"": ["v1"]} | {g["name"]: [each["groupVersion"] for each in g["versions"]] for g in groups}

    def of(self, obj: Object) -> Kind | None:
        return next((each for each in self._in(obj["apiVersion"]) if each.name == obj["kind"]), None)

    def by_plural(self, group: str, plural: str) -> Kind | None:
        kinds = (each for version in self._versions.get(group, []) for each in self._in(version))
        return next((each for each in kinds if each.plural == plural), None)

    def every(self) -> list[Kind]:
        return [each for versions in self._versions.values() for each in self._in(versions[0])]

    def _in(self, api_version: str) -> list[Kind]:
        """Those that can be watched."""
        if api_version not in self._by_version:
            try:
                listed = self._kube.request("GET", _root(api_version))["resources"]
            except ApiError:  # No such version, or an aggregated API that is down.
                listed = []
            self._by_version[api_version] = [
                Kind(api_version, each["kind"], each["name"], each["namespaced"])
                for each in listed
                if "/" not in each["name"] and "watch" in each["verbs"]
            ]
        return self._by_version[api_version]


def is_custom(obj: Object) -> bool:
    group = obj["apiVersion"].rpartition("/")[0]
    return "." in group and (group.count(".") > 2 or not group.endswith(".k8s.io") or group.startswith("gateway."))


def is_workload(obj: Object) -> bool:
    return obj["kind"] in WORKLOADS and not is_custom(obj)


def template_of(obj: Object) -> Object | None:
    template: Object | None = dig(dig(obj, "spec", "jobTemplate", default=obj), "spec", "template")
    return template if isinstance(template, dict) and dig(template, "spec", "containers") else None


def owners_of(obj: Object) -> list[Object]:
    return list(dig(obj, "metadata", "ownerReferences", default=[]))


def namespace_of(obj: Object) -> str | None:
    namespace: str | None = dig(obj, "metadata", "namespace")
    return namespace


def _root(api_version: str) -> str:
    return f"/apis/{quote(api_version)}" if "/" in api_version else f"/api/{quote(api_version)}"
