"""A cluster that is someone else's: borrowed, and left as it was found."""

from kubeproof.api import ApiError, Client, Connection, dig
from kubeproof.clusters.base import Cluster, EnvironmentSetup
from kubeproof.clusters.kubeconfig import chosen_context, write_kubeconfig
from kubeproof.clusters.watch_list import warn_of_broken_watches
from kubeproof.errors import BadInput, ClusterError
from kubeproof.nodes.manifest import is_simulated
from kubeproof.system.console import say

# What the harness itself does, whatever the specs go on to do: API group, resource and verbs.
_NEEDS = (
    ("", "namespaces", "create get list delete"),
    ("", "serviceaccounts", "create"),
    ("", "nodes", "create get list watch update patch delete"),
    ("", "nodes/status", "patch"),
    ("", "pods", "create get list watch patch delete"),
    ("", "pods/status", "update"),
    ("", "events", "list"),
    ("coordination.k8s.io", "leases", "create list patch delete"),
)


class ExistingCluster(Cluster):
    kind = "existing"
    disposable = False

    def __init__(self, setup: EnvironmentSetup) -> None:
        self._setup = setup

    def start(self) -> Client:
        cluster, user, namespace = chosen_context(self._setup.settings.kubeconfig, self._setup.settings.context)
        say(f"using the existing cluster at {cluster['server']}" + (f" as {user['as']}" if "as" in user else ""))
        if namespace not in (None, "", "default"):
            say(f"the context's namespace {namespace} is not used: each spec gets one of its own")
        write_kubeconfig(self._setup.kubeconfig, cluster, user)
        client = Client(Connection(self._setup.kubeconfig))
        check_permissions(client)
        warn_of_broken_watches(client)
        self.real_containers = not all(is_simulated(node) for node in client.list("v1/Node"))
        return client

    def load_image(self, image: str) -> None:
        raise BadInput("an image can be built and loaded only on kind; push it, and name it in the target file")


def check_permissions(client: Client) -> None:
    try:
        denied = [
            f"{verb} {resource}"
            for group, resource, verbs in _NEEDS
            for verb in verbs.split()
            if not _may(client, verb, group, resource)
        ]
    except ApiError as error:
        raise ClusterError(f"{client.connection.server} does not accept these credentials: {error.message}") from None
    if denied:
        raise ClusterError(f"these credentials may not {', '.join(denied)} on {client.connection.server}")


def _may(client: Client, verb: str, group: str, resource: str) -> bool:
    plural, _, subresource = resource.partition("/")
    attributes = {"verb": verb, "group": group, "resource": plural, "subresource": subresource}
    path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
    review = client.call("POST", path, what="check permissions", body={"spec": {"resourceAttributes": attributes}})
    return bool(dig(review, "status", "allowed"))
