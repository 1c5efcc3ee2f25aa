"""What a program that must talk to the run's cluster may not take from the shell."""

import os
import re
from collections.abc import Mapping
from typing import TypeAlias

Changes: TypeAlias = Mapping[str, str | None]
"""To the environment that a child inherits. None removes a variable."""

# In a CI pod, or from the user's profile, these lead to another cluster, and clients prefer them to KUBECONFIG.
# MASTER, AUTH and CERTS are the fabric8 client's.
_OTHER_CLUSTER = re.compile(r"KUBERNETES_(SERVICE_HOST|(SERVICE_)?PORT(_.*)?|MASTER|AUTH_.*|CERTS_.*)|HELM_KUBE.*")
_PROXIES = ("http_proxy", "https_proxy", "all_proxy")
_LOOPBACK = ("127.0.0.1", "localhost")


def changed(changes: Changes | None) -> dict[str, str]:
    return {name: value for name, value in {**os.environ, **(changes or {})}.items() if value is not None}


def for_own_cluster(wanted: Mapping[str, str]) -> Changes:
    """`wanted`, and what else must change. A proxy stays in force for every host but this machine."""
    changes: dict[str, str | None] = {**dict.fromkeys(filter(_OTHER_CLUSTER.fullmatch, os.environ)), **wanted}
    result = changed(changes)
    if any(value for name, value in result.items() if name.lower() in _PROXIES):
        for name, twin in (("no_proxy", "NO_PROXY"), ("NO_PROXY", "no_proxy")):  # Clients differ in which they read.
            hosts = [host.strip() for host in (result.get(name) or result.get(twin, "")).split(",") if host.strip()]
            changes[name] = "*" if hosts == ["*"] else ",".join(dict.fromkeys([*hosts, *_LOOPBACK]))
    return changes
