"""The local cluster's storage driver. It provisions, expands and reclaims volumes that hold nothing."""

import contextlib
from typing import Self

from kubeproof.api import (
    AlreadyExists,
    Cache,
    Client,
    Conflict,
    NotFound,
    Object,
    WorkQueue,
    condition,
    dig,
    is_terminating,
    key_of,
    name_of,
    quantity,
    reference,
    timestamp,
    uid_of,
)
from kubeproof.api.cache import Key
from kubeproof.nodes import events
from kubeproof.nodes.kubelet import log_failure
from kubeproof.nodes.withheld import Withheld

DRIVER = "simulated.kubeproof.dev"
_WANTED_FROM = "volume.kubernetes.io/storage-provisioner"
_PROVISIONED_BY = "pv.kubernetes.io/provisioned-by"
DEFAULT_CLASS: Object = {
    "apiVersion": "storage.k8s.io/v1",
    "kind": "StorageClass",
    "metadata": {"name": "standard", "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}},
    "provisioner": DRIVER,
    "volumeBindingMode": "WaitForFirstConsumer",  # As on kind and the large clouds.
    "allowVolumeExpansion": True,
}


class SimulatedVolumes:
    """Kubernetes' own controllers bind and release the volumes, and say when a claim is to get one."""

    def __init__(self, client: Client, withheld: Withheld) -> None:
        self._client = client.named("kubeproof-kubelet")
        self._withheld = withheld
        self._claims = Cache(self._client, "v1/PersistentVolumeClaim")
        self._volumes = Cache(self._client, "v1/PersistentVolume")
        self._work: WorkQueue[Key] = WorkQueue(self._sync, log_failure)
        for cache in (self._claims, self._volumes):
            cache.listen(lambda event: self._work.add(key_of(event.object)))

    def __enter__(self) -> Self:
        with contextlib.suppress(AlreadyExists):  # The target has installed its own.
            self._client.create(DEFAULT_CLASS)
        self._claims.start()
        self._volumes.start()
        self._work.start(workers=2)
        return self

    def __exit__(self, *_: object) -> None:
        for part in (self._claims, self._volumes, self._work):
            part.stop()

    def _sync(self, key: Key) -> None:
        with contextlib.suppress(AlreadyExists, Conflict):  # A newer event is on its way.
            if volume := self._volumes.get(*key):
                self._reclaim(volume)
            elif (claim := self._claims.get(*key)) and not is_terminating(claim):
                if dig(claim, "status", "phase") == "Bound":
                    self._expand(claim)
                elif _annotation(claim, _WANTED_FROM) == DRIVER and not claim["spec"].get("volumeName"):
                    self._provision(claim)

    def _provision(self, claim: Object) -> None:
        spec, name = claim["spec"], f"pvc-{uid_of(claim)}"
        if spec.get("selector"):
            self._record(claim, "Warning", "ProvisioningFailed", "a claim with a selector cannot be provisioned")
        elif not self._is_withheld(claim):
            storage_class = self._client.get(reference("storage.k8s.io/v1", "StorageClass", spec["storageClassName"]))
            namespace, claim_name = key_of(claim)
            volume = {
                "accessModes": spec["accessModes"],
                "capacity": {"storage": spec["resources"]["requests"]["storage"]},
                "claimRef": {"apiVersion": "v1", "kind": claim["kind"], "uid": uid_of(claim)}
                | {"namespace": namespace, "name": claim_name},
                "csi": {"driver": DRIVER, "volumeHandle": name},
                "mountOptions": storage_class.get("mountOptions"),
                "persistentVolumeReclaimPolicy": storage_class["reclaimPolicy"],
                "storageClassName": spec["storageClassName"],
                "volumeMode": spec["volumeMode"],
            }
            metadata = {"name": name, "annotations": {_PROVISIONED_BY: DRIVER}}
            self._client.create({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": metadata, "spec": volume})
            self._record(claim, "Normal", "ProvisioningSucceeded", f"Successfully provisioned volume {name}")

    def _expand(self, claim: Object) -> None:
        wanted, status = claim["spec"]["resources"]["requests"]["storage"], claim["status"]
        if quantity(wanted) <= quantity(dig(status, "capacity", "storage", default=wanted)):
            return
        volume = self._client.find(reference("v1", "PersistentVolume", claim["spec"]["volumeName"]))
        if dig(volume, "spec", "csi", "driver") != DRIVER or volume is None:
            return
        others = [each for each in status.get("conditions", []) if each["type"] != "Resizing"]
        with contextlib.suppress(NotFound):
            if not condition(claim, "Resizing"):
                resizing = {"type": "Resizing", "status": "True", "lastTransitionTime": timestamp()}
                self._client.replace(claim | {"status": status | {"conditions": [*others, resizing]}}, "status")
            elif not self._is_withheld(claim):
                capacity = {"capacity": {"storage": wanted}}
                self._client.patch(volume, {"spec": capacity})
                self._client.replace(claim | {"status": status | capacity | {"conditions": others}}, "status")
                self._record(claim, "Normal", "VolumeResizeSuccessful", "Resize volume succeeded")

    def _reclaim(self, volume: Object) -> None:
        is_ours = _annotation(volume, _PROVISIONED_BY) == DRIVER and not is_terminating(volume)
        policy = volume["spec"]["persistentVolumeReclaimPolicy"]
        if is_ours and policy == "Delete" and dig(volume, "status", "phase") == "Released":
            self._client.delete(volume)

    def _is_withheld(self, claim: Object) -> bool:
        key = key_of(claim)
        return self._withheld.holds("volume", name_of(claim), key[0], self._work.add, key)

    def _record(self, claim: Object, type_: str, reason: str, message: str) -> None:
        events.record(self._client, claim, events.Occurrence(type_, reason, message), DRIVER)


def _annotation(obj: Object, key: str) -> object:
    return dig(obj, "metadata", "annotations", key)
