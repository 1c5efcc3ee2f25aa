"""Names and Services, as real pods meet them."""

import pytest

from tests.fidelity.scenario import READY

CONNECT = "cat < /dev/tcp/{}/{}"


def full(real, name):
    return f"{name}.{real.kube.namespace}.svc.cluster.local"


def test_a_service_has_short_and_long_names(real):
    real.service()
    pod, namespace = real.started(), real.kube.namespace
    real.spread()
    for name in ("db", f"db.{namespace}", f"db.{namespace}.svc", f"{full(real, 'DB')}.", "absent", "example.invalid"):
        real.note(
            name.replace(namespace, "NAMESPACE"),
            real.run(pod, f"set -o pipefail; getent hosts {name} | {{ read a b; echo $a; }}"),
        )
    real.note("AAAA", real.ask(pod, full(real, "db"), "AAAA"))


@pytest.mark.parametrize("publishes_all", [False, True])
def test_a_headless_service_names_its_ready_pods(real, publishes_all):
    real.service(clusterIP="None", publishNotReadyAddresses=publishes_all)
    pod = real.server("db-0", hostname="db-0", subdomain="db")
    real.server("db-1", hostname="db-1", subdomain="db", is_ready=False)
    real.server("stray", hostname="stray")
    real.spread()
    for name in ("db", "db-0.db", "db-1.db", "stray.db"):
        real.note(name, real.ask(pod, full(real, name), "A"))
    real.note("SRV", real.ask(pod, full(real, "_web._tcp.db"), "SRV"))


def test_a_headless_service_without_ready_pods_has_no_name(real):
    real.service(clusterIP="None")
    pod = real.server("db-0", is_ready=False)
    real.spread()
    real.note("db", real.ask(pod, full(real, "db"), "A"))


def test_addresses_have_names_too(real):
    service = real.service("front")
    real.service(clusterIP="None", selector={"app": "db"})
    pod = real.server("db-0", hostname="db-0", subdomain="db")
    real.spread()
    backwards = ".".join(reversed(service["spec"]["clusterIP"].split(".")))
    real.note("of the Service", real.ask(pod, f"{backwards}.in-addr.arpa", "PTR"))
    real.note("SRV", real.ask(pod, full(real, "_web._tcp.front"), "SRV"))
    dashed = pod["status"]["podIP"].replace(".", "-")
    real.note("of the pod", real.ask(pod, f"{dashed}.{real.kube.namespace}.pod.cluster.local", "A"))


def test_an_external_name_is_an_alias(real):
    real.service()
    real.service("alias", type="ExternalName", externalName=full(real, "db"), selector=None, ports=None)
    pod = real.started()
    real.spread()
    real.note("alias", real.ask(pod, full(real, "alias"), "A"))


def test_a_pod_knows_its_own_names(real):
    aliases = [{"ip": "192.0.2.9", "hostnames": ["old-db"]}]
    config = {"searches": ["example.com"], "options": [{"name": "ndots", "value": "2"}]}
    pod = real.started(hostname="db-0", subdomain="db", hostAliases=aliases, dnsConfig=config)
    for script in ("uname -n", "echo $HOSTNAME", "echo $(getent hosts db-0)", "echo $(getent hosts old-db)"):
        real.note(script, real.run(pod, script))
    settings = real.run(pod, "cat /etc/resolv.conf").splitlines()
    real.note("resolv.conf", [*settings[0].split()[:4], settings[0].split()[-1], settings[-1]])


def test_a_service_leads_to_its_ready_pods_which_see_the_client(real):
    real.service()
    for name in ("one", "two", "unready"):
        real.server(name, is_ready=name != "unready")
    client = real.started(name="client")
    real.spread()
    answers = real.run(client, f"for each in {{1..40}}; do {CONNECT.format('db', 80)}; echo; done")
    real.note("answers", sorted({*answers.splitlines()}))


def test_a_service_without_ready_pods_refuses(real):
    real.service()
    pod = real.server("unready", is_ready=False)
    real.spread()
    real.note(
        "refused", "Connection refused" in real.kube.pods.exec(pod, "bash", "-c", CONNECT.format("db", 80)).stderr
    )


def test_a_service_follows_the_labels_of_its_pods(real):
    real.service(selector={"role": "primary"})
    pods, client = [real.server(name) for name in ("one", "two")], real.started(name="client")
    for primary in pods:
        for pod in pods:
            real.kube.patch(pod, {"metadata": {"labels": {"role": "primary" if pod is primary else "replica"}}})
        real.spread()
        real.note(primary["metadata"]["name"], real.run(client, CONNECT.format("db", 80)))


def test_pods_reach_each_other_and_their_containers_share_a_loopback(real):
    server = real.server("server")
    client = real.started(real.container(), real.container(name="other"), name="client")
    real.note("by address", real.run(client, CONNECT.format(server["status"]["podIP"], 8080)))
    real.note("a closed port", real.run(client, CONNECT.format(server["status"]["podIP"], 8081)))
    real.note("another pod's loopback", real.run(client, CONNECT.format("localhost", 8080)))
    real.note("its own loopback", real.run(server, CONNECT.format("localhost", 8080)))


def test_a_pod_finds_the_api_server_and_earlier_services(real):
    real.service()
    real.spread()
    pod = real.until(real.started(), READY)
    real.note("a Service", real.run(pod, "echo $DB_SERVICE_HOST $DB_SERVICE_PORT_WEB"))
    real.note("the API server", real.run(pod, "exec 3<> /dev/tcp/kubernetes.default.svc/$KUBERNETES_SERVICE_PORT"))
