from tests.fidelity.scenario import MISSING_IMAGE, READY

SUCCEEDED = {"status": {"phase": "Succeeded"}}
FAILED = {"status": {"phase": "Failed"}}
STRATEGIC = "application/strategic-merge-patch+json"


def set_image(kube, pod, image):
    kube.patch(pod, [{"op": "replace", "path": "/spec/containers/0/image", "value": image}])


def add_debugger(scenario, **fields):
    pod = scenario.until(scenario.pod(), READY)
    added = {"spec": {"ephemeralContainers": [scenario.container("debugger", **fields)]}}
    scenario.kube.request("PATCH", pod, "ephemeralcontainers", body=added)
    return pod


def test_a_pod_starts(scenario):
    scenario.until(scenario.pod(), READY)


def test_a_pod_succeeds(scenario):
    scenario.until(scenario.pod(scenario.container(exits=0), restartPolicy="Never"), SUCCEEDED)


def test_a_pod_fails(scenario):
    scenario.until(scenario.pod(scenario.container(exits=3), restartPolicy="Never"), FAILED)


def test_a_failing_container_is_restarted_and_then_backs_off(scenario):
    scenario.end_at_backoff(scenario.pod(scenario.container(exits=3), restartPolicy="OnFailure"))


def test_a_container_that_succeeds_is_restarted_under_always(scenario):
    scenario.end_at_backoff(scenario.pod(scenario.container(exits=0)))


def test_a_pod_runs_on_when_one_container_has_ended(scenario):
    pod = scenario.pod(scenario.container(), scenario.container("brief", exits=0), restartPolicy="Never")
    scenario.until(pod, {"status": {"containerStatuses": [{"state": {"terminated": {}}}]}})


def test_one_failed_container_fails_the_pod(scenario):
    containers = (
        scenario.container("good", exits=0),
        scenario.container("bad", exits=1, after=2 if scenario.is_real else 20),
    )
    scenario.until(scenario.pod(*containers, restartPolicy="Never"), FAILED)


def test_a_running_pod_is_deleted(scenario, kube):
    kube.delete(pod := scenario.until(scenario.pod(), READY))
    scenario.until_gone(pod)


def test_a_readiness_probe_fails(scenario):
    pod = scenario.pod(scenario.container(readinessProbe={"exec": {"command": ["sh", "-c", "exit 1"]}}))
    scenario.until_event(pod, "Unhealthy")
    scenario.until(pod, {"status": {"phase": "Running"}})


def test_a_readiness_gate_holds_a_pod_back(scenario, kube):
    pod = scenario.pod(readinessGates=[{"conditionType": "example.com/in-sync"}])
    for status in ("True", "False"):
        if status == "True":
            gated = scenario.until(pod, {"status": {"conditions": [{"reason": "ReadinessGatesNotReady"}]}})
            scenario.note("message", [each["message"] for each in gated["status"]["conditions"] if "message" in each])
        gate = {"status": {"conditions": [{"type": "example.com/in-sync", "status": status}]}}
        kube.request("PATCH", pod, "status", body=gate, content_type=STRATEGIC)
        scenario.until(pod, {"status": {"conditions": [{"type": "Ready", "status": status}]}})


def test_init_containers_run_in_order(scenario):
    first, second = scenario.container("second-by-name", exits=0), scenario.container("first-by-name", exits=0)
    pod = scenario.pod(initContainers=[first, second])
    states = [{"name": first["name"], "state": {"running": {}}}, {"name": second["name"], "state": {"waiting": {}}}]
    scenario.until(pod, {"status": {"initContainerStatuses": states}})
    scenario.until(pod, READY)


def test_a_failing_init_container_fails_the_pod(scenario):
    inits = [scenario.container("migrate", exits=3), scenario.container("later", exits=0)]
    scenario.until(scenario.pod(initContainers=inits, restartPolicy="Never"), FAILED)


def test_a_failing_init_container_backs_off(scenario):
    pod = scenario.pod(initContainers=[scenario.container("migrate", exits=3)])
    scenario.end_at_backoff(pod, "initContainerStatuses")


def test_a_pod_is_deleted_during_its_init_container(scenario, kube):
    init = (
        scenario.container("migrate") if scenario.is_real else scenario.container("migrate", command=["sleep", "600"])
    )
    pod = scenario.pod(initContainers=[init])
    kube.delete(scenario.until(pod, {"status": {"initContainerStatuses": [{"state": {"running": {}}}]}}))
    scenario.until_gone(pod)


def test_a_sidecar_runs_beside_the_container(scenario):
    scenario.until(scenario.pod(initContainers=[scenario.container("proxy", restartPolicy="Always")]), READY)


def test_a_sidecar_is_stopped_when_the_work_is_done(scenario):
    sidecar = scenario.container("proxy", restartPolicy="Always", on_term=0)
    pod = scenario.pod(scenario.container(exits=0), initContainers=[sidecar], restartPolicy="Never")
    scenario.until(pod, SUCCEEDED)


def test_a_sidecar_is_restarted_even_under_never(scenario):
    sidecar = scenario.container("proxy", restartPolicy="Always", exits=1)
    pod = scenario.pod(initContainers=[sidecar], restartPolicy="Never")
    ended = scenario.until(
        pod, {"status": {"initContainerStatuses": [{"restartCount": 1, "state": {"terminated": {}}}]}}
    )
    scenario.until_event(pod, "BackOff")
    scenario.end(at=ended)


def test_an_ephemeral_container_starts(scenario):
    scenario.until(add_debugger(scenario), {"status": {"ephemeralContainerStatuses": [{"state": {"running": {}}}]}})


def test_an_ephemeral_container_is_not_restarted(scenario):
    ended = {"status": {"ephemeralContainerStatuses": [{"state": {"terminated": {}}}]}}
    scenario.until(add_debugger(scenario, exits=2), ended)


def test_a_deadline_ends_a_running_pod(scenario, kube):
    pod = scenario.until(scenario.pod(), READY)
    kube.patch(pod, {"spec": {"activeDeadlineSeconds": 1}})
    scenario.note("message", scenario.until(pod, FAILED)["status"]["message"])


def test_a_deadline_ends_a_pod_that_never_started(scenario):
    waiting = scenario.container(envFrom=[{"secretRef": {"name": "absent"}}])
    scenario.until(scenario.pod(waiting, activeDeadlineSeconds=20 if scenario.is_real else 2), FAILED)


def test_a_changed_spec_is_observed(scenario, kube):
    pod = scenario.until(scenario.pod(), READY)
    kube.update(pod, lambda fresh: fresh["spec"]["tolerations"].append({"key": "more", "operator": "Exists"}))
    observed = scenario.until(pod, {"status": {"observedGeneration": 2}})
    scenario.note("of the conditions", {each.get("observedGeneration") for each in observed["status"]["conditions"]})


def test_an_image_cannot_be_pulled(scenario):
    with scenario.missing_image():
        scenario.until_waiting(scenario.pod(scenario.container(image=MISSING_IMAGE)), "ImagePullBackOff")
        scenario.end()


def test_an_image_may_not_be_pulled(scenario):
    with scenario.missing_image():
        pod = scenario.pod(scenario.container(image=MISSING_IMAGE, imagePullPolicy="Never"))
        scenario.until_waiting(pod, "ErrImageNeverPull")
        scenario.end()


def test_an_image_has_no_legal_name(scenario):
    scenario.until_waiting(scenario.pod(scenario.container(image="example.com/app:")), "InvalidImageName")


def test_a_corrected_image_starts_the_pod(scenario, kube):
    pod = scenario.pod(scenario.container(image="example.com/App"))
    scenario.until_waiting(pod, "InvalidImageName")
    set_image(kube, pod, kube.workload_image)
    scenario.until(pod, READY)


def test_a_changed_image_restarts_the_container(scenario, kube):
    pod = scenario.until(scenario.pod(restartPolicy="Never"), READY)
    set_image(kube, pod, scenario.other_image(pod))
    restarted = scenario.until(pod, {"status": {"containerStatuses": [{"restartCount": 1, "ready": True}]}})
    ids = {each["status"]["containerStatuses"][0]["containerID"] for each in (pod, restarted)}
    scenario.note("containers and addresses", (len(ids), len({pod["status"]["podIP"], restarted["status"]["podIP"]})))


def test_a_changed_image_cannot_be_pulled(scenario, kube):
    pod = scenario.until(scenario.pod(), READY)
    with scenario.missing_image():
        set_image(kube, pod, MISSING_IMAGE)
        scenario.until_waiting(pod, "ImagePullBackOff")
        scenario.end()


def test_root_is_refused_where_it_is_forbidden(scenario):
    pod = scenario.pod(scenario.container(securityContext={"runAsUser": 0}), securityContext={"runAsNonRoot": True})
    scenario.note("message", scenario.until_waiting(pod, "CreateContainerConfigError").partition(" (")[0])


def test_a_job_counts_a_failure_and_gives_up(scenario, kube):
    template = {"spec": {"containers": [scenario.container(exits=1)], "restartPolicy": "Never"}}
    spec = {"backoffLimit": 0, "template": template}
    job = kube.create({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "job"}, "spec": spec})
    status = scenario.until(job, {"status": {"conditions": [{"type": "Failed"}]}})["status"]
    scenario.note("job", (status["failed"], [(each["type"], each["reason"]) for each in status["conditions"]]))
