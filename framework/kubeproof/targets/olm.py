"""The objects that Operator Lifecycle Manager would make of a bundle."""

import base64
import copy
from collections.abc import Iterator
from pathlib import Path

from kubeproof.api import Object, dig, name_of, reference
from kubeproof.api.definitions import is_definition
from kubeproof.errors import BadInput
from kubeproof.system import certificates
from kubeproof.targets.rights import RBAC

_SUGGESTED = "operatorframework.io/suggested-namespace"
_CONFIGURATIONS = {
    "MutatingAdmissionWebhook": "MutatingWebhookConfiguration",
    "ValidatingAdmissionWebhook": "ValidatingWebhookConfiguration",
}
_OF_A_WEBHOOK = (
    *("admissionReviewVersions", "failurePolicy", "matchPolicy", "objectSelector", "reinvocationPolicy", "rules"),
    *("sideEffects", "timeoutSeconds"),
)
_CERTIFICATE_FOLDERS = {
    "apiservice-cert": ("/apiserver.local.config/certificates", "apiserver"),
    "webhook-cert": ("/tmp/k8s-webhook-server/serving-certs", "tls"),
}


def is_service_version(obj: Object) -> bool:
    return bool(obj["kind"] == "ClusterServiceVersion" and obj["apiVersion"].startswith("operators.coreos.com/"))


def manifests_folder(path: Path) -> Path:
    """That of a bundle, or else the path itself."""
    return path / "manifests" if (path / "metadata/annotations.yaml").is_file() else path


def expand(objects: list[Object], namespace: str | None) -> list[Object]:
    version, *more = filter(is_service_version, objects)
    if more:
        raise BadInput(f"a bundle has one ClusterServiceVersion, and this has {len(more) + 1}")
    namespace = namespace or dig(version, "metadata", "annotations", _SUGGESTED, default="operators")
    others = [copy.deepcopy(obj) for obj in objects if obj is not version]
    for obj in others:
        obj["metadata"] = dig(obj, "metadata", default={}) | {"namespace": namespace}
    try:
        return [*_Bundle(copy.deepcopy(version), others, str(namespace)).objects(), *others]
    except KeyError as missing:
        raise BadInput(f"the ClusterServiceVersion lacks a field {missing}") from None


class _Bundle:
    def __init__(self, version: Object, others: list[Object], namespace: str) -> None:
        self._spec = version["spec"]
        self._others = others
        self._namespace = namespace
        modes = {each["type"] for each in self._spec.get("installModes", []) if each.get("supported")}
        self._serves_all = "AllNamespaces" in modes
        self._authority = certificates.Authority("olm-selfsigned")

    def objects(self) -> Iterator[Object]:
        install = self._spec["install"]["spec"]
        yield from self._rights(install)
        for each in install["deployments"]:
            deployment = reference("apps/v1", "Deployment", each["name"], self._namespace) | {"spec": each["spec"]}
            deployment["metadata"]["labels"] = each.get("label") or {}
            self._annotate(each["spec"]["template"])
            yield from self._served_by(deployment)
            yield deployment

    def _rights(self, install: Object) -> Iterator[Object]:
        """An operator for all namespaces has its namespaced rights in all of them."""
        shipped = {name_of(obj) for obj in self._others if obj["kind"] == "ServiceAccount"} | {"default"}
        grants = [("ClusterRole" if self._serves_all else "Role", each) for each in install.get("permissions") or []]
        grants += [("ClusterRole", each) for each in install.get("clusterPermissions") or []]
        for account in sorted({each["serviceAccountName"] for _, each in grants} - shipped):
            yield reference("v1", "ServiceAccount", account, self._namespace)
        for number, (kind, grant) in enumerate(grants):
            account = grant["serviceAccountName"]
            yield reference(RBAC, kind, name := f"{account}-olm-{number}", self._namespace) | {"rules": grant["rules"]}
            yield self._binding(f"{kind}Binding", name, (kind, name), account, self._namespace)

    def _binding(self, kind: str, name: str, role: tuple[str, str], account: str, namespace: str) -> Object:
        return reference(RBAC, kind, name, namespace) | {
            "roleRef": {"apiGroup": RBAC.partition("/")[0], "kind": role[0], "name": role[1]},
            "subjects": [{"kind": "ServiceAccount", "name": account, "namespace": self._namespace}],
        }

    def _annotate(self, template: Object) -> None:
        """Operators read from these which namespaces they are to serve."""
        metadata = template["metadata"] = dig(template, "metadata", default={})
        metadata["annotations"] = dig(metadata, "annotations", default={}) | {
            "olm.operatorGroup": "kubeproof",
            "olm.operatorNamespace": self._namespace,
            "olm.targetNamespaces": "" if self._serves_all else self._namespace,
        }

    def _served_by(self, deployment: Object) -> Iterator[Object]:
        """Its webhooks and APIs, with their Service and certificate."""
        name, pod = name_of(deployment), deployment["spec"]["template"]["spec"]
        hooks = [x for x in self._spec.get("webhookdefinitions") or [] if x["deploymentName"] == name]
        apis = [x for x in dig(self._spec, "apiservicedefinitions", "owned", default=[]) if x["deploymentName"] == name]
        if not (hooks or apis):
            return
        service = f"{name.replace('.', '-')}-service"
        targets = {_port(each): each.get("targetPort") or _port(each) for each in hooks}
        targets |= {443: _port(apis[0])} if apis else {}
        ports = [{"name": str(port), "port": port, "targetPort": target} for port, target in targets.items()]
        spec = {"ports": ports, "selector": deployment["spec"]["selector"]["matchLabels"]}
        yield reference("v1", "Service", service, self._namespace) | {"spec": spec}
        hosts = (f"{service}.{self._namespace}{ending}" for ending in ("", ".svc", ".svc.cluster.local"))
        secret = reference("v1", "Secret", f"{service}-cert", self._namespace)
        yield secret | {"type": "kubernetes.io/tls", "stringData": self._authority.issue(*hosts).files}
        _mount(pod, name_of(secret))
        place = {"name": service, "namespace": self._namespace}
        trust = {"caBundle": base64.b64encode(self._authority.certificate.encode()).decode()}
        for hook in hooks:
            yield from self._webhook(
                hook, trust | {"service": place | {"port": _port(hook), "path": hook.get("webhookPath", "/")}}
            )
        for api in {(each["version"], each["group"]): each for each in apis}.values():
            served = {"group": api["group"], "version": api["version"], "service": place}
            served |= {"groupPriorityMinimum": 2000, "versionPriority": 15}
            named = reference("apiregistration.k8s.io/v1", "APIService", f"{api['version']}.{api['group']}")
            yield named | {"spec": served | trust}
        if apis:
            account, reader = pod.get("serviceAccountName") or "default", "extension-apiserver-authentication-reader"
            yield self._binding("RoleBinding", f"{service}-auth-reader", ("Role", reader), account, "kube-system")
            delegator = ("ClusterRole", "system:auth-delegator")
            yield self._binding("ClusterRoleBinding", f"{service}-auth-delegator", delegator, account, self._namespace)

    def _webhook(self, hook: Object, client: Object) -> Iterator[Object]:
        if hook["type"] == "ConversionWebhook":
            webhook = {"clientConfig": client, "conversionReviewVersions": hook["admissionReviewVersions"]}
            for each in (obj for obj in self._others if is_definition(obj) and name_of(obj) in hook["conversionCRDs"]):
                dig(each, "metadata", "annotations", default={}).pop("cert-manager.io/inject-ca-from", None)
                each["spec"]["conversion"] = {"strategy": "Webhook", "webhook": copy.deepcopy(webhook)}
            return
        webhook = {key: hook[key] for key in _OF_A_WEBHOOK if key in hook}
        webhook |= {"name": hook["generateName"], "clientConfig": client}
        if not self._serves_all:
            webhook["namespaceSelector"] = {"matchLabels": {"kubernetes.io/metadata.name": self._namespace}}
        kind = _CONFIGURATIONS[hook["type"]]
        yield reference("admissionregistration.k8s.io/v1", kind, hook["generateName"]) | {"webhooks": [webhook]}


def _port(served: Object) -> int:
    return int(served.get("containerPort") or 443)


def _mount(pod: Object, secret: str) -> None:
    """In place of whatever the pod had there."""
    for volume, (folder, stem) in _CERTIFICATE_FOLDERS.items():
        items = [{"key": f"tls.{ending}", "path": f"{stem}.{ending}"} for ending in ("crt", "key")]
        replaced = {volume}
        for container in pod["containers"]:
            mounts = container.get("volumeMounts") or []
            replaced |= {each["name"] for each in mounts if each["mountPath"].rstrip("/") == folder}
            kept = [each for each in mounts if each["name"] not in replaced]
            container["volumeMounts"] = [*kept, {"name": volume, "mountPath": folder}]
        kept = [each for each in pod.get("volumes") or [] if each["name"] not in replaced]
        pod["volumes"] = [*kept, {"name": volume, "secret": {"secretName": secret, "items": items}}]
