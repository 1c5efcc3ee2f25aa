import time

from kubeproof_e2e.training import Dialect
from kubeproof_e2e.training.tester import TFJOB, TrainingTester

WORKERS = 500
PATIENCE = 300
PODS_PER_NODE = 100


def test_a_large_job(kube, record_property):
    jobs = TrainingTester(kube, TFJOB, Dialect())
    kube.nodes.create(-(-WORKERS // PODS_PER_NODE))
    manifest = jobs.manifest({"Worker": jobs.role(WORKERS, nodeName=None, **kube.nodes.placement)}, name="resnet")
    everything = [kube.select(kind) for kind in ("v1/Pod", "v1/Service")]
    began = time.monotonic()
    job = kube.create(manifest)
    for selection in everything:
        kube.eventually(selection, timeout=PATIENCE).count(WORKERS)
    record_property("seconds", [time.monotonic() - began])
    jobs.has_services(job, jobs.has_pods(job, jobs.replicas(job)))
