"""Opening a watch at the API server in such a way that the proxy can tell its events apart."""

from typing import Literal, TypeAlias

import aiohttp
from aiohttp import web
from multidict import CIMultiDict

from kubeproof.faults.upstream import Upstream

Socket: TypeAlias = "aiohttp.ClientWebSocketResponse[Literal[False]]"


def wants_websocket(incoming: web.BaseRequest) -> bool:
    headers = incoming.headers
    return headers.get("Upgrade", "").lower() == "websocket" and "upgrade" in headers.get("Connection", "").lower()


def offered_protocols(incoming: web.BaseRequest) -> list[str]:
    return incoming.headers.get("Sec-WebSocket-Protocol", "").replace(",", " ").split()


class WatchUpstream(Upstream):
    async def watch(self, incoming: web.BaseRequest) -> "aiohttp.ClientResponse | Socket":
        """By the operator's own transport, and never compressed."""
        headers = CIMultiDict(
            (name, value)
            for name, value in incoming.headers.items()
            if not name.lower().startswith(("upgrade", "sec-websocket-"))
        )
        headers["Accept-Encoding"] = "identity"
        plain = incoming.clone(headers=headers)
        if not wants_websocket(incoming):
            return await self.send(plain, b"")
        try:
            return await self._session.ws_connect(
                self._url(plain),
                headers=self._headers(plain),
                protocols=offered_protocols(incoming),
                server_hostname=self._name,
                max_msg_size=0,
                decode_text=False,
            )
        except aiohttp.WSServerHandshakeError as refusal:
            # The library drops the Status that says why, so ask for it again.
            answer = await self.send(plain, b"")
            if answer.status == refusal.status:
                return answer
            answer.close()
            raise
