"""Gathering the evidence about a failed spec, before its teardown."""

import time

import pytest

from kubeproof.debug.dump import Dump, gather
from kubeproof.errors import ClusterError, RunAborted
from kubeproof.expect.failure import ExpectationFailed
from kubeproof.kube.guards import vanished_nodes
from kubeproof.plugin.running.redacting import Redaction
from kubeproof.plugin.running.state import STATE


def gather_evidence(item: pytest.Item, error: BaseException, dump: Dump, redaction: Redaction) -> bool:
    """Fill the dump, and say whether the environment is to blame."""
    kube, context = item.stash[STATE].kube, item.stash[STATE].context
    if not (kube and context):
        return False
    broken, vanished = context.reservation.error, []
    if isinstance(broken, RunAborted):
        return True
    failed_at = error.at if isinstance(error, ExpectationFailed) else time.time()
    if broken and broken is not error:
        dump.suspect(str(broken))
    with dump.gathering("the fake nodes"):
        if vanished := vanished_nodes(context):
            dump.suspect(
                f"something other than this spec removed the fake node {', '.join(vanished)}, as a cloud's node "
                "controller does. That is an error of the environment, not of the operator"
            )
    outage = next((each.watch.outage for each in context.history.streams.values() if each.watch.outage), None)
    if outage and not broken:
        dump.suspect(f"the API server was away during this spec, so it says nothing of the operator: {outage}")
    gather(dump, kube.operator, context, redaction.redactor, failed_at)
    if not (outage or dump.problems):
        redaction.read_secrets()
    context.history.guards.clear()  # So that a hook may wait.
    with dump.gathering("an after-failure hook"):
        item.ihook.pytest_kubeproof_after_failure(kube=kube, dump=dump)
    return bool(vanished or outage) or isinstance(broken, ClusterError)
