"""How soon a TFJob of 500 workers has its pods and services: kubeproof run hack/bench_training.py --target bundled

It fails over 15 s. The real scheduler places the pods on fake nodes, where they start, all within the time measured.
"""

import os
import time

import pytest

from kubeproof import Kube
from kubeproof.testers.training import TFJOB, TrainingTester
from kubeproof.testers.training_dialect import Dialect

WORKERS = int(os.environ.get("WORKERS", "500"))
LIMIT_SECONDS = 15
PODS_PER_NODE = 100


def test_a_large_job(kube: Kube, capsys: pytest.CaptureFixture[str]) -> None:
    jobs = TrainingTester(kube, TFJOB, Dialect())
    kube.nodes.create(-(-WORKERS // PODS_PER_NODE))
    manifest = jobs.manifest({"Worker": jobs.role(WORKERS, nodeName=None, **kube.nodes.placement)}, name="resnet")
    everything = [kube.select(kind) for kind in ("v1/Pod", "v1/Service")]
    began = time.monotonic()
    job = kube.create(manifest)
    for selection in everything:
        kube.eventually(selection, timeout=10 * LIMIT_SECONDS).count(WORKERS)
    seconds = time.monotonic() - began
    jobs.has_services(job, jobs.has_pods(job, jobs.replicas(job)))
    with capsys.disabled():
        print(f"\n{WORKERS} pods and {WORKERS} services in {seconds:.1f} s")
    assert seconds <= LIMIT_SECONDS
