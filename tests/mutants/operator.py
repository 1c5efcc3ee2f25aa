"""Bugs in the small operator of tests/check, one for each rule."""

import shlex
import shutil
import sys
from pathlib import Path

from tests.mutants import stores
from tests.mutants.mutant import Mutant


class SitesMutant(Mutant):
    source = Path(__file__).parents[1] / "check" / "sites"

    def plant(self, folder):
        copy = self.edited_copy(folder)
        command = shlex.join([sys.executable, str(copy / "manager.py")])
        for name, release in (("manager", 2), ("previous-manager", 1)):
            (copy / name).write_text(f"#!/bin/sh\nSITES_RELEASE={release} exec {command}\n")
            (copy / name).chmod(0o755)
        shutil.copy(self.source / "install.yaml", copy / "previous-install.yaml")
        return copy / "target.yaml"


def bug(rule, name, shown, *edits, advice=False, file="manager.py", control=None):
    edits = [(file, old, new) for old, new in zip(edits[::2], edits[1::2], strict=True)]
    control = control or ("OP-27" if rule == "OP-01" else "OP-01")
    return SitesMutant(name, edits, {rule: shown}, control, outcome="advice" if advice else "failed")


CLEAN = SitesMutant("clean", [], {}, "")
_PAGES = '    put(site, "v1", "ConfigMap", f"{name}-pages", {"data": pages})\n'
_APPLY = '    return client.apply(child, "sites")\n'
_SELECTOR = '    selector = {"app": "site", "site": name}\n'
_PASSWORD = '    password = dig(secret, "data", "password") or secrets.token_hex(12)\n'
_SERVICE = '    put(site, "v1", "Service", name, {"spec": {"selector": selector,'
_DELETE_ROLE = "        client.delete(role_of(key))\n"
_FAILED = '        report(site, "False", "Failed", str(error))\n'
_STATUS = '    wanted = {"observedGeneration": site["metadata"]["generation"], "conditions": [ready]}\n'

MUTANTS = [
    bug(
        "OP-01",
        "pages-carry-a-random-value",
        "it never settles",
        _PAGES,
        '    pages["nonce"] = secrets.token_hex()\n    threading.Event().wait(0.2)\n' + _PAGES,
        control="OP-24",
    ),
    bug(
        "OP-02",
        "status-counts-reconciles",
        "it keeps changing a settled object",
        _STATUS,
        _STATUS
        + '    wanted["checks"] = dig(site, "status", "checks", default=0) + 1\n    threading.Event().wait(0.3)\n',
    ),
    bug(
        "OP-03",
        "password-is-kept-in-memory",
        "a restart makes a Secret anew",
        _PASSWORD,
        '    password = remembered.setdefault(site["metadata"]["uid"], secrets.token_hex(12))\n',
    ),
    bug(
        "OP-04", "services-are-not-watched", "does not come back until the operator is restarted", '"v1/Service", ', ""
    ),
    bug(
        "OP-05",
        "pages-are-applied-once-a-generation",
        "an edited field is not restored",
        _APPLY,
        '    generation = site["metadata"]["generation"]\n'
        '    if present and kind == "ConfigMap" and dig(site, "status", "observedGeneration") == generation:\n'
        "        return present\n" + _APPLY,
        advice=True,
    ),
    bug(
        "OP-06",
        "pages-are-replaced-whole",
        "it removes others' labels",
        _APPLY,
        '    if present and kind == "ConfigMap":\n        return client.replace(child)\n' + _APPLY,
        advice=True,
    ),
    bug(
        "OP-07",
        "selector-has-the-sites-labels",
        "makes the server refuse its writes",
        _SELECTOR,
        '    selector = dig(site, "metadata", "labels", default={}) | {"app": "site", "site": name}\n',
    ),
    bug(
        "OP-08",
        "another-finalizer-is-removed",
        "does not finish",
        "if each != FINALIZER]",
        "if each != OWNER]",
    ),
    bug(
        "OP-08",
        "children-are-applied-during-a-deletion",
        "it replaces the children of a deleted sample",
        _DELETE_ROLE,
        '        if "foregroundDeletion" in finalizers:\n            apply_children(site)\n' + _DELETE_ROLE,
        advice=True,
    ),
    bug(
        "OP-09",
        "service-has-no-owner",
        "Service/shop: a child outlives the sample",
        "    present = client.find(child)\n",
        '    if kind == "Service":\n        del child["metadata"]["ownerReferences"]\n'
        '        return client.apply(child, "sites")\n    present = client.find(child)\n',
    ),
    bug(
        "OP-10",
        "role-goes-on-the-delete-event",
        "a child outlives the sample",
        "    if FINALIZER not in finalizers:\n",
        "    if False:\n",
        "def on_site(event):\n",
        "def on_site(event):\n    if event.deleted:\n        client.delete(role_of(key_of(event.object)))\n",
        control="OP-09",
    ),
    bug(
        "OP-11",
        "finalizer-needs-the-content",
        "its namespace cannot be deleted",
        _DELETE_ROLE,
        '        client.get(reference("v1", "ConfigMap", site["spec"]["content"], key[0]))\n' + _DELETE_ROLE,
        control="OP-08",
    ),
    bug(
        "OP-12",
        "services-are-remembered-by-name",
        "there is no Service/shop",
        _SERVICE,
        '    if remembered.setdefault((namespace, name), site["metadata"]["uid"]) == site["metadata"]["uid"]:\n    '
        + _SERVICE,
    ),
    bug(
        "OP-13",
        "service-selects-every-site",
        "a Service selects the pods of both",
        '{"selector": selector, "ports"',
        '{"selector": {"app": "site"}, "ports"',
    ),
    bug(
        "OP-14",
        "role-name-lacks-the-namespace",
        "its namesake changes its children",
        'f"site:{key[0]}:{key[1]}"',
        'f"site:{key[1]}"',
        '        queue.add(tuple(owner.split("/")))\n',
        "        pass\n",
    ),
    bug(
        "OP-15",
        "ownership-is-not-checked",
        "it takes over someone else's object",
        '    if present and dig(controller_of(present), "uid") != site["metadata"]["uid"]:\n',
        "    if False:\n",
        advice=True,
    ),
    bug(
        "OP-16",
        "image-is-set-only-at-creation",
        "spec.image: Deployment/shop does not follow an edit",
        _APPLY,
        '    if present and kind == "Deployment":\n'
        '        [old], [new] = (each["spec"]["template"]["spec"]["containers"] for each in (present, child))\n'
        '        new["image"] = old["image"]\n' + _APPLY,
    ),
    bug(
        "OP-17",
        "pages-are-only-added",
        "spec.message: ConfigMap/shop-pages does not follow the undoing of an edit",
        _APPLY,
        '    if present and kind == "ConfigMap":\n        child["data"] = present["data"] | child["data"]\n' + _APPLY,
    ),
    bug(
        "OP-18",
        "empty-expose-ends-the-process",
        "spec.expose empty: the operator exits",
        '    port = dig(spec, "expose", "port", default=80)\n',
        '    port = spec["expose"]["port"] if "expose" in spec else 80\n',
        "def on_error(key, error):\n",
        "def on_error(key, error):\n    if isinstance(error, KeyError):\n"
        "        traceback.print_exception(error)\n        os._exit(2)\n",
    ),
    bug("OP-19", "failure-is-only-logged", "it fails only in its log", _FAILED, "        print(error)\n", advice=True),
    bug(
        "OP-20",
        "a-failed-site-is-given-up",
        "a corrected input does not recover",
        "    try:\n        deployment = apply_children(site)\n",
        '    if dig(condition(site, "Ready"), "reason") == "Failed":\n        return\n'
        "    try:\n        deployment = apply_children(site)\n",
    ),
    bug("OP-21", "content-is-not-watched", "does not catch up until", "(is_content or is_namesake)", "is_namesake"),
    bug(
        "OP-22",
        "roles-may-not-be-deleted",
        "delete clusterroles.rbac.authorization.k8s.io",
        "[clusterroles], verbs: [get, list, watch, create, patch, delete]",
        "[clusterroles], verbs: [get, list, watch, create, patch]",
        file="install.yaml",
    ),
    bug(
        "OP-23",
        "finalizers-are-not-granted",
        "it lacks a right that its owner references need",
        "[sites/finalizers]",
        "[sites/scale]",
        file="install.yaml",
        advice=True,
    ),
    bug(
        "OP-24",
        "all-verbs-on-leases",
        "its roles have wildcards",
        "verbs: [get, create, update]",
        'verbs: ["*"]',
        file="install.yaml",
        advice=True,
    ),
    bug(
        "OP-25",
        "ready-goes-by-the-spec",
        "it says that it is ready before any pod is",
        '"status", "readyReplicas"',
        '"spec", "replicas"',
        advice=True,
    ),
    bug(
        "OP-26",
        "generation-is-not-reported",
        "which generation it is about",
        _STATUS,
        '    wanted = {"conditions": [ready]}\n',
        advice=True,
    ),
    bug(
        "OP-27",
        "default-is-written-back",
        "it writes the sample's spec",
        "    if FINALIZER not in finalizers:\n",
        '    if FINALIZER not in finalizers:\n        site["spec"].setdefault("expose", {"port": 80})\n',
        advice=True,
    ),
    bug("OP-28", "pods-may-run-as-root", "not `restricted`", '    "runAsNonRoot": True,\n', "", advice=True),
    bug(
        "OP-29",
        "service-is-made-with-the-secret",
        "there is no Service/shop",
        _SERVICE,
        '    if not secret or client.find(reference("v1", "Service", name, namespace)):\n    ' + _SERVICE,
    ),
    bug("OP-30", "standby-works-too", "both replicas write", "lead(start)\n", "start()\nlead(lambda: None)\n"),
    bug(
        "OP-31",
        "old-secret-is-made-anew",
        "an upgrade deletes a child with data",
        _PASSWORD,
        '    if secret and secret["metadata"]["annotations"]["example.com/release"] != RELEASE:\n'
        "        secret = client.delete(secret)\n" + _PASSWORD,
    ),
    bug(
        "OP-45",
        "metrics-now-need-a-message",
        "a stored resource can no longer be edited",
        "              required: [image, content]\n",
        "              required: [image, content]\n"
        '              x-kubernetes-validations: [{rule: "!has(self.metrics) || has(self.message)"}]\n',
        file="install.yaml",
    ),
    bug(
        "OP-46",
        "old-password-is-replaced",
        "an upgrade makes a password anew",
        _PASSWORD,
        '    if secret and secret["metadata"]["annotations"]["example.com/release"] != RELEASE:\n'
        "        secret = None\n" + _PASSWORD,
    ),
    bug(
        "OP-32",
        "metrics-are-made-only-once",
        "set spec.metrics.enabled: Service/shop-metrics does not follow a series of edits",
        '    if metrics.get("enabled"):\n',
        '    if metrics.get("enabled") and site["metadata"]["uid"] not in remembered:\n',
        "        client.delete(present)\n",
        '        remembered[site["metadata"]["uid"]] = client.delete(present)\n',
    ),
    bug(
        "OP-33",
        "metrics-port-has-a-bad-name",
        "spec.metrics.enabled: an option gets its writes of services refused",
        '"name": "metrics"',
        '"name": "Metrics_Port"',
    ),
    bug(
        "OP-34",
        "node-selector-is-ignored",
        "a field has no effect",
        ', "nodeSelector": spec.get("nodeSelector", {})',
        "",
        advice=True,
    ),
    bug(
        "OP-35",
        "a-rollout-is-waited-for",
        "a stuck rollout cannot be undone",
        _APPLY,
        '    if present and kind == "Deployment" and not is_rolled_out(present):\n        return present\n' + _APPLY,
    ),
    bug(
        "OP-36",
        "old-pods-count-as-ready",
        "it calls a new generation ready while its rollout is stuck",
        " and is_rolled_out(deployment)",
        "",
        advice=True,
    ),
    bug(
        "OP-37",
        "only-new-content-is-noticed",
        "a changed ConfigMap does not reach its children until the operator is restarted",
        "(is_content or is_namesake)",
        "((is_content and not event.previous) or is_namesake)",
        control="OP-21",
    ),
    bug("OP-38", "no-checksum", "pods run on with an old value", ', "annotations": notes', "", advice=True),
    bug(
        "OP-39",
        "logins-are-swept-by-name",
        "on an older view it deletes a current Secret",
        "def start():\n",
        "def start():\n"
        '    listed = client.call("GET", client.resource(SITE).path(), what="list", query={"resourceVersion": "0"})\n'
        '    for namespace, name in map(key_of, filter(is_terminating, listed["items"])):\n'
        '        client.delete(reference("v1", "Secret", f"{name}-login", namespace))\n',
    ),
    *stores.MUTANTS,
]
