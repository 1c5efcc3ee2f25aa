import threading
import time

from kubeproof.api import Client, Connection, reference

ROUNDS = 300
HEAD_START = 0.02  # For the spec to be asleep in `eventually` when the write is sent.


def test_latency(kube, record_property):
    other, made = (
        Client(Connection(kube._context.reservation.facts.kubeconfig)),
        kube.create(reference("v1", "ConfigMap", "bell")),
    )
    sent, replied, returned = [], [], []

    def write(change):
        sent.append(time.perf_counter())
        other.patch(made, change)
        replied.append(time.perf_counter())

    for number in range(ROUNDS):
        change = {"data": {"round": str(number)}}
        writer = threading.Timer(HEAD_START, write, [change])
        writer.start()
        kube.eventually(made).has(change)
        returned.append(time.perf_counter())
        writer.join()
    for name, times in (("replied", replied), ("returned", returned)):
        record_property(name, [1000 * (end - began) for began, end in zip(sent, times, strict=True)])
