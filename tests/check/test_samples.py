"""Getting a sample up: what is supplied for it, and what is said if it does not come up."""

from kubeproof.check import samples
from tests.check.test_command import QUICK, SAMPLE
from tests.mutants.operator import SitesMutant

WANTED = '    wanted = {"replicas": spec["replicas"],'
NEEDS = """\
    once = {"restartPolicy": "Never", "containers": [container]}
    job = put(site, "batch/v1", "Job", name, {"spec": {"template": {"spec": once}}})
    room = {"requests": {"storage": "1Gi"}}
    claim = {"storageClassName": "fast", "accessModes": ["ReadWriteOnce"], "resources": room}
    put(site, "v1", "PersistentVolumeClaim", name, {"spec": claim})
    if not dig(job, "status", "succeeded"):
        return job
    template["spec"]["nodeSelector"] = {"disk": "ssd"}
    template["spec"]["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]
    template["spec"]["containers"][0]["resources"] = {"requests": {"cpu": "900"}}
"""
RIGHTS = '  - {apiGroups: ["", batch], resources: [jobs, persistentvolumeclaims], verbs: ["*"]}\n'
LOCK = """\
            lock = reference("v1", "ConfigMap", "sites-lock", "sites")
            lock["metadata"]["annotations"] = {"control-plane.alpha.kubernetes.io/leader": secrets.token_hex()}
            client.apply(lock, "sites")
"""


def checked(project, focus, *edits):
    SitesMutant("", edits, {}, "").plant(project.folder)
    return project.kubeproof("check", *SAMPLE, *QUICK, f"--focus={focus}", "--memory=0")


def test_a_resource_is_not_set_beside_one_that_only_selects_a_label_with_its_name(monkeypatch):
    monkeypatch.setattr(samples, "schema_of", lambda _, obj: {"fields": "x" * len(obj["kind"])})
    server = {"kind": "LargeServer", "metadata": {"name": "main"}, "spec": {}}
    for spec, wanted in (({"selector": {"matchLabels": {"app": "main"}}}, "LargeServer"), ({"server": "main"}, "Page")):
        both = [server, {"kind": "Page", "metadata": {"name": "home"}, "spec": spec}]
        assert max(both, key=lambda obj, both=both: samples._rank(None, obj, both))["kind"] == wanted


def test_a_storage_class_a_node_and_the_end_of_a_job_are_supplied(project):
    edits = [("manager.py", WANTED, NEEDS + WANTED), ("manager.py", "WATCHED = [", 'WATCHED = ["batch/v1/Job", ')]
    done = checked(project, "OP-01", *edits, ("install.yaml", "rules:\n", f"rules:\n{RIGHTS}"))
    done.expect(0, "supplied the StorageClass fast", "supplied a node with disk=ssd", "supplied an end to its Jobs")
    assert "Deployment/shop" in [each.name for each in project.specs["OP-01"].children]


def test_a_sample_that_is_not_up_is_never_green_and_other_rules_are_still_judged(project):
    needs_a_secret = '    template["spec"]["containers"][0]["envFrom"] = [{"secretRef": {"name": "keys"}}]\n'
    done = checked(project, "OP-0[19]", ("manager.py", WANTED, needs_a_secret + WANTED)).expect(5)
    first = next(line for line in done.output.splitlines() if line.startswith("kubeproof: ") and "tried" not in line)
    assert "sample.yaml is not up: Pod/shop-" in first
    assert 'secret "keys" not found. Put what it needs beside the sample' in first
    assert (project.results.verdict, project.outcomes) == ("inconclusive", {"OP-01": "skipped", "OP-09": "passed"})


def test_a_leaders_lock_is_no_child_of_a_sample_that_the_operator_does_not_serve(project):
    renewal = "            current = client.find(lease)"
    only_its_own = ("manager.py", "    if site is None:\n", '    if site is None or key[0] != "sites":\n')
    checked(project, "OP-01", only_its_own, ("manager.py", renewal, LOCK + renewal)).expect(0)
    children = [each.name for each in project.specs["OP-01"].children]
    assert "Deployment/shop" in children
    assert [each for each in children if "lock" in each] == []


def test_a_leader_that_cannot_be_told_from_its_lease_is_not_blamed(project):
    done = checked(project, "OP-30", ("manager.py", "socket.gethostname(), ", "secrets.token_hex(), "))
    done.expect(5, "a Lease's holder must be named after its pod")
    assert project.outcomes == {"OP-30": "skipped"}
