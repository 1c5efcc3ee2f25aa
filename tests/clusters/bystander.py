"""A cluster with an audit log, and someone who keeps working in it."""

import itertools
import json
import threading

from kubeproof.api import ApiError, Client, Connection, is_terminating, name_of, namespace_of, reference
from kubeproof.clusters.kubeconfig import chosen_entries, write_kubeconfig
from tests.clusters.assets import assets_with

PREFIX = "bystander-"
_RBAC = "rbac.authorization.k8s.io/v1"
_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [{"level": "None", "userGroups": ["system:masters"]}, {"level": "Metadata"}],
}
_POD = {"containers": [{"name": "main", "image": "busybox"}], "restartPolicy": "Never"}
_CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
_NAMESPACED = [
    ("v1", "Secret", {"stringData": {"a": "b"}}),
    ("v1", "ConfigMap", {"data": {"namespace": "team-a"}}),
    ("v1", "PersistentVolumeClaim", {"spec": _CLAIM}),
    ("v1", "Service", {"spec": {"type": "LoadBalancer", "ports": [{"port": 80}]}}),
    ("v1", "ServiceAccount", {}),
    ("v1", "Pod", {"spec": _POD}),
    ("batch/v1", "Job", {"spec": {"suspend": True, "template": {"spec": _POD}}}),
    (_RBAC, "Role", {}),
]
_CLUSTER_WIDE = [
    ("v1", "Namespace", {}),
    (_RBAC, "ClusterRole", {}),
    ("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", {}),
    ("scheduling.k8s.io/v1", "PriorityClass", {"value": 1}),
]


class AuditedCluster:
    """Its administrator, its own parts and the bystander are not audited. Whoever uses `guest` is."""

    def __init__(self, project):
        self._log, self._read = project.folder / "audit.log", 0
        policy = project.write("policy.json", json.dumps(_POLICY))
        flags = [f"--audit-policy-file={policy}", f"--audit-log-path={self._log}", "--audit-log-maxsize=4000"]
        self.kubeconfig = project.cluster_up(assets_with(project, *flags))
        self.client = client = Client(Connection(self.kubeconfig), "bystander")
        account = client.create(reference("v1", "ServiceAccount", "guest", "kube-system"))
        role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"}
        subject = {"kind": "ServiceAccount", "name": "guest", "namespace": "kube-system"}
        client.create(reference(_RBAC, "ClusterRoleBinding", "guest") | {"roleRef": role, "subjects": [subject]})
        asked = {"spec": {"expirationSeconds": 36000}}
        token = client.call("POST", client.path_of(account, "token"), what="ask", body=asked)["status"]["token"]
        self.guest = project.folder / "guest"
        write_kubeconfig(self.guest, chosen_entries(str(self.kubeconfig))[0], {"token": token})
        self.options = ["--cluster=existing", f"--kubeconfig={self.guest}"]

    def new_requests(self):
        with self._log.open("rb") as log:
            log.seek(self._read)
            lines = [line for line in log if line.endswith(b"\n")]
        self._read += sum(map(len, lines))
        return [each for each in map(json.loads, lines) if "objectRef" in each]


def is_write(request):
    is_review = request["objectRef"]["resource"].endswith("reviews")
    return request["verb"] not in ("get", "list", "watch") and not is_review


class Bystander:
    """Creates objects, half of them with a finalizer, for as long as its `with` block lasts."""

    def __init__(self, client, namespaces, pause=0.1):
        self.made = []
        self._client, self._namespaces, self._pause = client, namespaces, pause
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._work)
        self._errors = []

    def __enter__(self):
        for name in self._namespaces:
            if not self._client.find(namespace := reference("v1", "Namespace", name)):
                self._client.create(namespace)
                self._client.apply(reference("v1", "ServiceAccount", "default", name))
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stopped.set()
        self._thread.join()
        assert self._errors == []

    def lost(self):
        now = ((obj, self._client.find(obj)) for obj in self.made)
        return [
            name_of(obj) for obj, found in now if not found or is_terminating(found) or _guards(found) < _guards(obj)
        ]

    def _work(self):
        places = [(each, kind) for kind in _NAMESPACED for each in self._namespaces]
        places += [(None, kind) for kind in _CLUSTER_WIDE]
        for number, (namespace, (version, kind, fields)) in enumerate(itertools.cycle(places)):
            if self._stopped.wait(self._pause):
                return
            obj = reference(version, kind, "", namespace) | fields
            finalizers = ["example.com/keep"] if (number + number // len(places)) % 2 else []
            obj["metadata"] |= {"generateName": f"{PREFIX}{kind.lower()}-", "finalizers": finalizers}
            try:
                self.made.append(self._client.create(obj))
            except ApiError as error:
                self._errors.append(f"{kind} in {namespace_of(obj)}: {error}")


def _guards(obj):
    return {*obj["metadata"].get("finalizers", [])}
