"""What BJ-00 cannot do without, by a script that has no namespace of its own, and records and checks nothing."""

import json
import time

from kubeproof.api import Connection
from kubeproof.nodes.manifest import healthy_conditions

NODES, PODS = "/api/v1/nodes", "/api/v1/namespaces/default/pods"
JOBS = "/apis/apps.kruise.io/v1alpha1/namespaces/default/broadcastjobs"


class Script:
    def __init__(self, kubeconfig):
        self.connection = Connection(kubeconfig)

    def call(self, method, path, body=None):
        headers = {"Content-Type": "application/merge-patch+json" if method == "PATCH" else "application/json"}
        return json.loads(self.connection.send(method, path, what=path, headers=headers, body=body).data)

    def wait(self, path, since, holds):
        query = {"watch": "true", "resourceVersion": since["metadata"]["resourceVersion"]}
        response = self.connection.send("GET", path, what=path, headers={}, query=query, stream=True)
        found = next(obj for line in response if holds(obj := json.loads(line)["object"]))
        response.close()
        return found

    def run(self, name):
        room = {"cpu": "8", "memory": "32Gi", "pods": "110"}
        status = {"capacity": room, "allocatable": room, "conditions": healthy_conditions()}
        self.call("POST", NODES, {"metadata": {"name": name}, "status": status})
        template = {"spec": {"restartPolicy": "Never", "containers": [{"name": "main", "image": "busybox"}]}}
        job = {"apiVersion": "apps.kruise.io/v1alpha1", "kind": "BroadcastJob", "metadata": {"name": name}}
        job = self.call("POST", JOBS, job | {"spec": {"template": template}})
        pod = self.wait(PODS, job, lambda pod: pod["spec"].get("nodeName") == name)
        self.call("PATCH", f"{PODS}/{pod['metadata']['name']}/status", {"status": {"phase": "Succeeded"}})
        done = self.wait(JOBS, job, lambda job: job.get("status", {}).get("phase") == "completed")
        self.call("DELETE", f"{JOBS}/{name}")
        self.call("DELETE", f"{NODES}/{name}")
        return done


def seconds_of_floor(kubeconfig, rounds):
    script = Script(kubeconfig)
    for number in range(rounds):
        began = time.perf_counter()
        done = script.run(f"floor-{time.time_ns()}-{number}")
        yield time.perf_counter() - began
        assert done["status"]["succeeded"] == 1
