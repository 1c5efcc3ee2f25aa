"""Defaults and validation."""

from kubeproof import Kube, conformance, refused
from kubeproof_e2e.broadcastjob import Feature
from kubeproof_e2e.broadcastjob.tester import NAME_LABEL, UID_LABEL, BroadcastJobTester


@conformance("BJ-33", feature=Feature.ADMISSION)
def test_defaults(kube: Kube, jobs: BroadcastJobTester) -> None:
    """A job with only a template MUST be stored with unlimited parallelism and the policies Always and FailFast."""
    manifest = jobs.manifest()
    manifest["spec"] = {"template": manifest["spec"]["template"]}
    with kube.step("The reply to the create has the defaults"):
        spec = kube.create(manifest)["spec"]
        assert spec.get("parallelism") == 2**31 - 1
        assert spec.get("completionPolicy", {}).get("type") == "Always"
        assert spec.get("failurePolicy", {}).get("type") == "FailFast"


@conformance("BJ-34", feature=Feature.ADMISSION)
def test_contradictions_are_refused(kube: Kube, jobs: BroadcastJobTester) -> None:
    """Never with a deadline or a time to live, and restartPolicy Always, MUST be refused with the field named."""
    valid = kube.create(jobs.manifest(completion={"type": "Never"}))
    for field in ("activeDeadlineSeconds", "ttlSecondsAfterFinished"):
        with kube.step(f"Create a Never job with {field}"), refused(field):
            kube.create(jobs.manifest(completion={"type": "Never", field: 60}))
    with kube.step("Create a job whose pods always restart"), refused("restartPolicy"):
        kube.create(jobs.manifest(pod={"restartPolicy": "Always"}))
    with kube.step("Add a time to live to a Never job"), refused("ttlSecondsAfterFinished"):
        jobs.edit(valid, completionPolicy={"ttlSecondsAfterFinished": 60})


@conformance("BJ-35", feature=Feature.STRICT_ADMISSION)
def test_unusable_names_and_templates_are_refused(kube: Kube, jobs: BroadcastJobTester) -> None:
    """A job whose name or template could not make a pod MUST be refused, and a 63-character name MUST work."""
    unusable = {
        "a dot in its name": ("name", jobs.manifest(name="with.dot")),
        "a name of 64 characters": ("name", jobs.manifest(name="n" * 64)),
        "the name label preset": ("label", jobs.manifest(pod_metadata={"labels": {NAME_LABEL: "mine"}})),
        "the uid label preset": ("label", jobs.manifest(pod_metadata={"labels": {UID_LABEL: "mine"}})),
        "no containers": ("containers", jobs.manifest(pod={"containers": []})),
        "no image": ("image", jobs.manifest(pod={"containers": [{"name": "main"}]})),
    }
    for flaw, (field, manifest) in unusable.items():
        with kube.step(f"Create a job with {flaw}"), refused(field):
            kube.create(manifest)
    with kube.step("A name of 63 characters gets its pods"):
        nodes = kube.nodes.create()
        jobs.runs_on(jobs.create(name="n" * 63), nodes)
