"""The loopback server that the scheduler calls: one extender for each plugin, between recorders."""

import json
import secrets
import threading
from collections.abc import Callable
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Self

from kubeproof.api import Client, Object, dig, key_of, name_of, version_of
from kubeproof.errors import ClusterError, KubeproofError
from kubeproof.scheduling.plugins import Plugin, PluginFailed
from kubeproof.scheduling.trace import Attempt, Trace

PROBE = "kubeproof.dev/probe"
"""The annotation of a pod that must never be bound, and the resource that makes the scheduler list its nodes."""


@dataclass(eq=False, repr=False)
class Extender:
    client: Client
    plugins: list[Plugin]
    trace: Trace
    seconds: float
    on_error: Callable[[Object, str, KubeproofError], None]

    def __post_init__(self) -> None:
        self._secret = secrets.token_urlsafe(16)  # Other users of this machine can reach the port.
        answer, secret = self._answer, self._secret

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                if not self.path.startswith(f"/{secret}/"):
                    return self.send_error(404)
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                name, _, verb = self.path.removeprefix(f"/{secret}/").partition("/")
                reply = answer(name, verb, request)
                self.send_response(500 if reply is None else 200)
                self.end_headers()
                return self.wfile.writelines([json.dumps(reply).encode()])

            def log_message(self, *_: object, **__: object) -> None:
                """The decision tells it better."""

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.02,), name="extender", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def url_of(self, plugin: Plugin) -> str:
        return self._url(str(self.plugins.index(plugin)))

    def entries(self, others: list[Object]) -> list[Object]:
        """The `extenders` of the scheduler's configuration, around those that the user's own has."""

        def entry(name: str, **fields: object) -> Object:
            # Were we sent whole nodes, the built-in plugins would score our reply's as if they were empty.
            common = {"filterVerb": "filter", "nodeCacheCapable": True, "httpTimeout": f"{self.seconds + 60:f}s"}
            return {"urlPrefix": self._url(name), **common, **fields}

        ours = []
        for number, plugin in enumerate(self.plugins):
            filters, scores = "filter" if plugin.filters else "", "score" if plugin.scores else ""
            ours.append(entry(str(number), filterVerb=filters, prioritizeVerb=scores, weight=plugin.weight))
        list_nodes = entry("list-nodes", nodeCacheCapable=False, managedResources=[{"name": PROBE}])
        return [list_nodes, entry("first"), *ours, *others, entry("last")]

    def _url(self, name: str) -> str:
        return f"http://127.0.0.1:{self._server.server_port}/{self._secret}/{name}"

    def _answer(self, name: str, verb: str, request: Object) -> object:
        pod, attempt = request["Pod"], None
        plugin = self.plugins[int(name)] if name.isdigit() else None
        try:
            attempt = next(reversed(self.trace.attempts(key_of(pod))), None)
            if attempt is None:
                raise ClusterError("the scheduler does not log its attempts as kube-scheduler 1.29 to 1.34 do")
            return self._ask(plugin, verb, attempt, request) if plugin else _record(name, attempt, request)
        except KubeproofError as error:
            if attempt and plugin:
                attempt.failed_plugins.add(plugin.name)
            self.on_error(pod, plugin.name if plugin else name, error)
            cause = f"{plugin.name} failed" if plugin and isinstance(error, PluginFailed) else "kubeproof failed"
            return {"Error": cause} if verb == "filter" else None

    def _ask(self, plugin: Plugin, verb: str, attempt: Attempt, request: Object) -> object:
        pod, names = {"apiVersion": "v1", "kind": "Pod", **request["Pod"]}, request["NodeNames"]
        existing = {name_of(node): node for node in self.client.list("v1/Node")}
        nodes = [existing[name] for name in names if name in existing]
        if verb == "score":
            scores = plugin.ask("score", pod, nodes, self.seconds)
            return [{"Host": name, "Score": scores.get(name, 0)} for name in names]
        verdicts: dict[str, str | None] = dict.fromkeys(names, "the node has been deleted")
        attempt.verdicts[plugin.name] = verdicts = verdicts | plugin.ask("filter", pod, nodes, self.seconds)
        rejected = {name: reason for name, reason in verdicts.items() if reason}
        # Unresolvable, as evicting pods changes nothing that a plugin is shown.
        return {"NodeNames": [name for name in names if name not in rejected], "FailedAndUnresolvableNodes": rejected}


def _record(name: str, attempt: Attempt, request: Object) -> Object:
    if name == "list-nodes":
        attempt.versions = {name_of(node): int(version_of(node)) for node in request["Nodes"]["items"]}
        return {"FailedAndUnresolvableNodes": dict.fromkeys(attempt.versions, "this pod is a probe")}
    names = request["NodeNames"]
    if name == "last":
        attempt.feasible = names
    else:
        attempt.survivors, attempt.nominated = names, dig(request["Pod"], "status", "nominatedNodeName")
        if dig(request["Pod"], "metadata", "annotations", PROBE):
            return {"FailedAndUnresolvableNodes": dict.fromkeys(names, "this pod is a probe")}
    return {"NodeNames": names}
