"""Small objects for tests."""


def config_map(name, **data):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}


def placed(obj, namespace):
    return obj | {"metadata": obj["metadata"] | {"namespace": namespace}}


def pod(name="pod", command=(), **spec):
    containers = [{"name": "main", "image": "busybox", "command": list(command)}]
    spec = {"restartPolicy": "Never", "containers": containers, **spec}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}


def definition(kind, group):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version = {"name": "v1", "served": True, "storage": True, "schema": schema, "subresources": {"status": {}}}
    plural = f"{kind.lower()}s"
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [version],
        },
    }


def network_plugin(image):
    """Lands on every node and takes CPU there, as stock kind's does."""
    labels = {"app": "network-plugin"}
    container = {
        "name": "main",
        "image": image,
        "command": ["sleep", "3600"],
        "resources": {"requests": {"cpu": "100m"}},
    }
    spec = {"tolerations": [{"operator": "Exists"}], "terminationGracePeriodSeconds": 1, "containers": [container]}
    return {
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "metadata": {"name": "network-plugin", "namespace": "kube-system"},
        "spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": spec}},
    }


def workload(kind, replicas, name="web", **container):
    labels = {"app": name}
    spec = {"containers": [{"name": "main", "image": "busybox", **container}]}
    template = {"metadata": {"labels": labels}, "spec": spec}
    return {
        "apiVersion": "apps/v1",
        "kind": kind,
        "metadata": {"name": name},
        "spec": {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template},
    }


def claim(name, **spec):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}, **spec}
    return {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name}, "spec": spec}


def mounting(claim_name, name="pod"):
    manifest = pod(name, volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": claim_name}}])
    manifest["spec"]["containers"][0]["volumeMounts"] = [{"name": "data", "mountPath": "/data"}]
    return manifest


def service(name, **spec):
    spec = {"type": "LoadBalancer", "ports": [{"port": 80}], **spec}
    return {"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec}


def needing_secret(secret, name="pod", **spec):
    manifest = pod(name, **spec)
    manifest["spec"]["containers"][0]["envFrom"] = [{"secretRef": {"name": secret}}]
    return manifest


def controller(name, kind="Deployment", namespace="system", **container):
    """It runs under the account of its own name."""
    labels, containers = {"app": name}, [{"name": "main", "image": "example.invalid/it:1", **container}]
    template = {"metadata": {"labels": labels}, "spec": {"serviceAccountName": name, "containers": containers}}
    spec = {"selector": {"matchLabels": labels}, "template": template}
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name, "namespace": namespace}, "spec": spec}
