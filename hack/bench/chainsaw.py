"""The same ten scenarios, written for kubeproof and for Chainsaw."""

import json
from pathlib import Path


def _job(command: str = "sleep 3600", pod: dict | None = None, **spec: object) -> dict:
    container = {"name": "main", "image": "busybox", "command": ["sh", "-c", command]}
    template = {"spec": {"restartPolicy": "Never", "containers": [container], **(pod or {})}}
    return {
        "apiVersion": "apps.kruise.io/v1alpha1",
        "kind": "BroadcastJob",
        "metadata": {"name": "job"},
        "spec": {"template": template, **spec},
    }


SCENARIOS = {
    "runs": (_job(), {"desired": 3, "active": 3}),
    "one-at-a-time": (_job(parallelism=1), {"desired": 3, "active": 1}),
    "half-at-a-time": (_job(parallelism="50%"), {"desired": 3, "active": 2}),
    "paused": (_job(paused=True), {"phase": "paused"}),
    "one-node": (_job(pod={"nodeSelector": {"kubernetes.io/hostname": "worker-2"}}), {"desired": 1, "active": 1}),
    "completes": (_job("exit 0"), {"phase": "completed", "succeeded": 3}),
    "completes-in-turn": (_job("exit 0", parallelism=1), {"phase": "completed", "succeeded": 3}),
    "never-completes": (_job("exit 0", completionPolicy={"type": "Never"}), {"phase": "running", "succeeded": 3}),
    "fails-fast": (_job("exit 1", failurePolicy={"type": "FailFast"}), {"phase": "failed"}),
    "continues": (_job("exit 1", failurePolicy={"type": "Continue"}), {"failed": 3}),
}
"""A job for the local cluster's three workers, and the status that it must reach."""
_SPEC = """
import pytest

@pytest.mark.parametrize(("job", "status"), {0!r})
def test_it(kube, job, status):
    kube.eventually(kube.create(job)).has({{"status": status}})
"""


def write_scenarios(folder: Path) -> None:
    (folder / "test_it.py").write_text(_SPEC.format([*SCENARIOS.values()]))
    for name, (job, status) in SCENARIOS.items():
        wanted = {key: job[key] for key in ("apiVersion", "kind", "metadata")} | {"status": status}
        steps = [{"try": [{"create": {"resource": job}}, {"assert": {"resource": wanted}}]}]
        test = {"apiVersion": "chainsaw.kyverno.io/v1alpha1", "kind": "Test", "metadata": {"name": name}}
        (folder / name).mkdir()
        (folder / name / "chainsaw-test.yaml").write_text(json.dumps(test | {"spec": {"steps": steps}}))
