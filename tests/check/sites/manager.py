"""A small operator that keeps every rule of the suite `operator`. A Site is a web server with a password."""

import contextlib
import os
import secrets
import signal
import socket
import threading
import traceback
import zlib
from pathlib import Path

from kubeproof.api import (
    ApiError,
    Cache,
    Client,
    Conflict,
    Connection,
    NotFound,
    WorkQueue,
    condition,
    controller_of,
    dig,
    is_terminating,
    key_of,
    owner_reference,
    reference,
    timestamp,
)

SITE = "sites.example.com/v1/Site"
FINALIZER = "sites.example.com/role"
OWNER = "sites.example.com/site"
RELEASE = os.environ.get("SITES_RELEASE", "2")
WATCHED = ["apps/v1/Deployment", "v1/Service", "v1/ConfigMap", "v1/Secret", "rbac.authorization.k8s.io/v1/ClusterRole"]
RESTRICTED = {
    "runAsNonRoot": True,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}
LEASE_SECONDS = 3
client = Client(Connection(Path(os.environ["KUBECONFIG"]) if "KUBECONFIG" in os.environ else None), "sites")
remembered = {}


class CannotWork(Exception):
    pass


def reconcile(key):
    site = client.find(reference("sites.example.com/v1", "Site", key[1], key[0]))
    if site is None:
        return
    finalizers = dig(site, "metadata", "finalizers", default=[])
    if is_terminating(site):
        client.delete(role_of(key))
        client.replace(with_finalizers(site, [each for each in finalizers if each != FINALIZER]))
        return
    if FINALIZER not in finalizers:
        site = client.replace(with_finalizers(site, [*finalizers, FINALIZER]))
    try:
        deployment = apply_children(site)
    except (CannotWork, ApiError) as error:
        if isinstance(error, ApiError) and error.code not in (400, 422):
            raise
        report(site, "False", "Failed", str(error))
    else:
        is_ready = dig(deployment, "status", "readyReplicas", default=0) > 0 and is_rolled_out(deployment)
        report(site, str(is_ready), "PodsReady" if is_ready else "PodsNotReady", "")


def is_rolled_out(deployment):
    return dig(deployment, "status", "updatedReplicas") == dig(deployment, "status", "replicas")


def apply_children(site):
    spec, (namespace, name) = site["spec"], key_of(site)
    content = client.find(reference("v1", "ConfigMap", spec["content"], namespace)) if spec["content"] else None
    if content is None:
        raise CannotWork(f"the ConfigMap {spec['content']} is not found")
    selector = {"app": "site", "site": name}
    pages = content.get("data", {}) | ({"message": spec["message"]} if "message" in spec else {})
    put(site, "v1", "ConfigMap", f"{name}-pages", {"data": pages})
    secret = client.find(reference("v1", "Secret", f"{name}-login", namespace))
    password = dig(secret, "data", "password") or secrets.token_hex(12)
    put(site, "v1", "Secret", f"{name}-login", {"data": {"password": password}})
    port = dig(spec, "expose", "port", default=80)
    put(site, "v1", "Service", name, {"spec": {"selector": selector, "ports": [{"name": "http", "port": port}]}})
    client.apply(role_of((namespace, name)), "sites")
    apply_metrics(site, selector)
    container = {"name": "web", "image": spec["image"], "securityContext": RESTRICTED}
    container |= {"resources": spec.get("resources", {}), "envFrom": [{"configMapRef": {"name": spec["content"]}}]}
    notes = {"example.com/checksum": str(zlib.crc32(str(content.get("data")).encode()))}
    template = {
        "metadata": {"labels": spec.get("podLabels", {}) | selector, "annotations": notes},
        "spec": {"containers": [container], "nodeSelector": spec.get("nodeSelector", {})},
    }
    wanted = {"replicas": spec["replicas"], "selector": {"matchLabels": selector}, "template": template}
    return put(site, "apps/v1", "Deployment", name, {"spec": wanted})


def apply_metrics(site, selector):
    metrics, (namespace, name) = site["spec"].get("metrics", {}), key_of(site)
    if metrics.get("enabled"):
        ports = [{"name": "metrics", "port": metrics.get("port", 9090)}]
        put(site, "v1", "Service", f"{name}-metrics", {"spec": {"ports": ports, "selector": selector}})
    elif present := client.find(reference("v1", "Service", f"{name}-metrics", namespace)):
        client.delete(present)


def put(site, api_version, kind, name, fields):
    child = reference(api_version, kind, name, site["metadata"]["namespace"]) | fields
    child["metadata"] |= {"ownerReferences": [owner_reference(site)], "annotations": {"example.com/release": RELEASE}}
    present = client.find(child)
    if present and dig(controller_of(present), "uid") != site["metadata"]["uid"]:
        raise CannotWork(f"the {kind} {name} is another's, and cannot be used")
    return client.apply(child, "sites")


def role_of(key):
    role = reference("rbac.authorization.k8s.io/v1", "ClusterRole", f"site:{key[0]}:{key[1]}")
    role["metadata"]["annotations"] = {OWNER: "/".join(key)}
    return role


def with_finalizers(site, finalizers):
    return site | {"metadata": site["metadata"] | {"finalizers": finalizers}}


def report(site, status, reason, message):
    before = condition(site, "Ready") or {}
    since = before["lastTransitionTime"] if before.get("status") == status else timestamp()
    ready = {"type": "Ready", "status": status, "reason": reason, "message": message, "lastTransitionTime": since}
    wanted = {"observedGeneration": site["metadata"]["generation"], "conditions": [ready]}
    if wanted != site.get("status"):
        client.replace(site | {"status": wanted}, "status")


def on_site(event):
    queue.add(key_of(event.object))


def on_other(event):
    obj = event.object
    if owner := dig(obj, "metadata", "annotations", OWNER):
        queue.add(tuple(owner.split("/")))
    for site in sites.all():
        is_content = obj["kind"] == "ConfigMap" and dig(site, "spec", "content") == key_of(obj)[1]
        is_namesake = key_of(obj)[1].startswith(key_of(site)[1])
        if key_of(site)[0] == key_of(obj)[0] and (is_content or is_namesake):
            queue.add(key_of(site))


def on_error(key, error):
    if not isinstance(error, Conflict | NotFound):
        print(f"ERROR reconciling {'/'.join(key)}", "".join(traceback.format_exception(error)), flush=True)


def lead(on_elected):
    me, lease = socket.gethostname(), reference("coordination.k8s.io/v1", "Lease", "sites", "sites")
    seen, unchanged, is_leader = None, 0, False
    while True:
        with contextlib.suppress(ApiError):
            current = client.find(lease) or client.create(lease | {"spec": {}})
            unchanged, seen = (unchanged + 1) * (current == seen), current
            if current["spec"].get("holderIdentity") in (None, "", me) or unchanged > LEASE_SECONDS:
                spec = {
                    "holderIdentity": me,
                    "leaseDurationSeconds": LEASE_SECONDS,
                    "leaseTransitions": secrets.randbelow(10**9),
                }
                client.replace(current | {"spec": spec})
                if not is_leader:
                    is_leader = True
                    on_elected()
            elif is_leader:
                os._exit(1)
        threading.Event().wait(1)


def start():
    sites.listen(on_site)
    sites.start()
    for kind in WATCHED:
        cache = Cache(client, kind)
        cache.listen(on_other)
        cache.start()
    queue.start(2)


queue, sites = WorkQueue(reconcile, on_error), Cache(client, SITE)
signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
print("started", flush=True)
lead(start)
