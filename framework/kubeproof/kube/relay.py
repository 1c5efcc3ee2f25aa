"""The server that `kube.kubeconfig` names. It passes all on, and so tells when another client of the spec writes."""

import atexit
import contextlib
import hmac
import secrets
import tempfile
from collections import Counter
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import aiohttp
from aiohttp import web

from kubeproof.api import Connection
from kubeproof.clusters.kubeconfig import chosen_entries, cluster_entry, write_kubeconfig
from kubeproof.expect.history import History
from kubeproof.faults.request import Request
from kubeproof.faults.server import LoopbackServer
from kubeproof.faults.upstream import Upstream, end_to_end

_COMMANDS = ("kubectl", "helm")


@cache
def relay_to(kubeconfig: Path, run_folder: Path) -> "KubeconfigRelay":
    """One for the life of the process, as a client may outlive the spec that made it."""
    return KubeconfigRelay(kubeconfig, Path(tempfile.mkdtemp(prefix="relay-", dir=run_folder)))


class KubeconfigRelay:
    def __init__(self, real_kubeconfig: Path, folder: Path) -> None:
        self.kubeconfig = folder / "kubeconfig"
        self.token = secrets.token_urlsafe(32)
        self.history: History | None = None
        """Of the spec that is running."""
        self._folder = folder
        self._real_kubeconfig = real_kubeconfig
        self._upstreams: dict[str, Upstream] = {}
        self._watching: Counter[str] = Counter()
        self._server = LoopbackServer(folder)
        cluster = cluster_entry(self._server.run(self._server.listen(self._answer)), self._server.authority.read_text())
        write_kubeconfig(self.kubeconfig, cluster, {"token": self.token})
        atexit.register(lambda: self._server.close(*self._upstreams.values()))

    async def _answer(self, incoming: web.BaseRequest) -> web.StreamResponse:
        request = Request.of(incoming.method, incoming.rel_url.raw_path_qs, await incoming.content.read())
        upstream, response = self._upstream(incoming.headers.get("Authorization", "")), None
        try:
            with self._noted(request, incoming.headers.get("User-Agent", ""), "Upgrade" in incoming.headers):
                if "Upgrade" in incoming.headers:
                    await upstream.tunnel(incoming)
                else:
                    async with await upstream.send(incoming, request.body) as answer:
                        response = web.StreamResponse(status=answer.status, headers=end_to_end(answer.headers))
                        await response.prepare(incoming)
                        async for data in answer.content.iter_any():
                            await response.write(data)
                        return response
        except (aiohttp.ClientError, OSError):
            pass  # The client should meet what the API server did: a broken connection.
        if incoming.transport:
            incoming.transport.abort()
        return response or web.Response()

    @contextlib.contextmanager
    def _noted(self, request: Request, agent: str, is_upgrade: bool) -> Iterator[None]:
        if self.history and request.is_work and not is_upgrade:
            if agent.lower().startswith(_COMMANDS):
                self.history.note_write()
            elif not self._watching[agent]:  # One that watches is an operator, which the spec runs itself.
                self.history.note_write(may_be_an_operators=True)
        self._watching[agent] += request.verb == "watch"
        try:
            yield
        finally:
            self._watching[agent] -= request.verb == "watch"

    def _upstream(self, authorization: str) -> Upstream:
        """Only the relay's own token stands for the run's credentials. Any other is the API server's to judge."""
        token = authorization.partition(" ")[2]
        if token not in self._upstreams:
            kubeconfig = self._real_kubeconfig
            if not hmac.compare_digest(token.encode(errors="replace"), self.token.encode()):
                kubeconfig = self._folder / f"user-{len(self._upstreams)}"
                cluster, _ = chosen_entries(str(self._real_kubeconfig))
                write_kubeconfig(kubeconfig, cluster, {"token": token} if token else {})
            self._upstreams[token] = Upstream(Connection(kubeconfig))
        return self._upstreams[token]
