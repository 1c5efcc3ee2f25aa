"""Asking the server what a ServiceAccount may do."""

from collections.abc import Mapping

from kubeproof.api.client import Client


def is_allowed(client: Client, namespace: str, account: str, attributes: Mapping[str, str]) -> bool:
    """`attributes` are the resourceAttributes of a SubjectAccessReview."""
    spec = {
        "user": f"system:serviceaccount:{namespace}:{account}",
        "groups": ["system:serviceaccounts", f"system:serviceaccounts:{namespace}", "system:authenticated"],
        "resourceAttributes": dict(attributes),
    }
    review = {"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "metadata": {}, "spec": spec}
    return bool(client.create(review)["status"]["allowed"])
