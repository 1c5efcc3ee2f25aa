"""Jobs that cannot run."""

from kubeproof import ApiError, Kube, Object, condition, conformance, dig
from kubeproof_e2e.training import Feature
from kubeproof_e2e.training.tester import TFJOB, TrainingTester


def _each_is_rejected(kube: Kube, jobs: TrainingTester, flawed: dict[str, tuple[str, Object]]) -> None:
    """By what is wrong with it: the word that the operator's complaint must hold, and the job."""
    with kube.always(kube.select("v1/Pod")).count(0):
        for flaw, (field, manifest) in flawed.items():
            with kube.step(f"Create a job with {flaw}"):
                try:
                    job = kube.create(manifest)
                except ApiError as error:
                    complaint = error.message
                    assert "failed calling webhook" not in complaint
                else:
                    complaint = dig(condition(jobs.fails(job), "Failed"), "message", default="")
                assert field in complaint, f"the complaint does not name {field}"
    with kube.step("A valid job is not disturbed"):
        pods = jobs.run(jobs.create(jobs.led()))
        kube.throughout(jobs.keeps(kube.select("v1/Pod"), pods.values()))


@conformance("TJ-33", feature=Feature.VALIDATION)
def test_an_invalid_job_is_rejected(kube: Kube, jobs: TrainingTester) -> None:
    """An invalid job MUST be refused or marked Failed, with the field named, and MUST get no pods."""

    def with_worker(*containers: Object) -> Object:
        return jobs.manifest(jobs.led(workers=jobs.role(containers=list(containers))))

    two_leaders = {"Chief": 1, "Master": 1} if jobs.kind == TFJOB else {"Master": 2}
    flawed = {
        "no containers": ("containers", with_worker()),
        "no main container": ("containers", with_worker(jobs.container(name="trainer"))),
        "no image": ("image", with_worker({"name": jobs.kind.container})),
        "two leaders": (jobs.kind.replicas_field, jobs.manifest(two_leaders)),
        "a name that no service can have": ("metadata.name", jobs.manifest(jobs.led(), name="1st")),
    }
    _each_is_rejected(kube, jobs, flawed)


@conformance("TJ-49", feature=Feature.TEMPLATE_VALIDATION)
def test_a_job_whose_pods_cannot_be_made_is_rejected(kube: Kube, jobs: TrainingTester) -> None:
    """A job of which some pod or service could never be created MUST be rejected likewise, before it gets any pod."""
    unmounted = jobs.container(volumeMounts=[{"name": "missing", "mountPath": "/data"}])
    flawed = {
        "a mount of no volume": ("volumeMounts", jobs.manifest(jobs.led(workers=jobs.role(containers=[unmounted])))),
        "a name too long for its services": ("metadata.name", jobs.manifest(jobs.led(workers=1), name="n" * 55)),
        "an unknown replica type": ("Trainer", jobs.manifest({**jobs.led(), "Trainer": 1})),
        "negative replicas": ("replicas", jobs.manifest(jobs.led(workers=-1))),
    }
    _each_is_rejected(kube, jobs, flawed)
