"""A stand-in for an operator that logs every secret it can get at. talker.py FLAG..."""

import base64
import os
import signal
import sys
from urllib.parse import quote

from kubeproof.api import Client, Connection, Watch, reference
from tests.debug.canaries import canary

client = Client(Connection(os.environ["KUBECONFIG"]))


def log(*words):
    print(*words, flush=True)


def create(name, namespace):
    made = client.create(reference("v1", "Secret", name, namespace) | {"stringData": {"p": canary(name)}})
    log("error: made", canary(name), "in", namespace)
    return made


def on_events(events):
    for event in events:
        name, namespace = event.object["metadata"]["name"], event.object["metadata"]["namespace"]
        if name == "ask" and not event.previous:
            client.delete(create("short-lived", namespace))
            create("generated", namespace)
            print_secrets()
            client.create(reference("v1", "ConfigMap", "answer", namespace))


def print_secrets():
    for secret in client.list("v1/Secret", "talker"):
        value = base64.b64decode(secret["data"]["p"]).decode()
        log("installed", value, quote(value, safe=""), secret["data"]["p"])
    log("started with", os.environ["ENCRYPTION_KEY"], sys.argv[1].partition("=")[2])
    log(f"dial postgres://me:{canary('never-seen')}@db")


if "--die" in sys.argv:
    print_secrets()
    create("last-words", "talker")
    log("x" * 290, canary("last-words"))
    os._exit(1)
Watch(client, "v1/ConfigMap", on_events).start()
log("serving")

signal.pause()
