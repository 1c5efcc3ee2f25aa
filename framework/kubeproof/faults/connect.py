"""A connection to the API server for raw bytes, through the kubeconfig's proxy if it has one."""

import asyncio
import ssl

from yarl import URL

from kubeproof.api.credentials import proxy_headers


async def connect(
    protocol: asyncio.Protocol, server: URL, proxy: str | None, tls: ssl.SSLContext, name: str | None
) -> asyncio.Transport:
    """`name` is the one to expect in the server's certificate, if that is not its host's."""
    loop = asyncio.get_running_loop()
    first = URL(proxy) if proxy else server
    is_tls = first.scheme == "https"
    transport, _ = await loop.create_connection(
        lambda: protocol,
        first.host or "",
        first.port or 0,
        ssl=tls if is_tls else None,
        server_hostname=name if is_tls and not proxy else None,
    )
    if not proxy:
        return transport
    try:
        await _ask_for_tunnel(transport, server, proxy)
        transport.set_protocol(protocol)
        if server.scheme != "https":
            return transport
        secured = await loop.start_tls(transport, protocol, tls, server_hostname=name or server.host)
    except BaseException:
        transport.abort()
        raise
    assert secured
    return secured


async def _ask_for_tunnel(transport: asyncio.Transport, server: URL, proxy: str) -> None:
    answer = asyncio.StreamReader()
    transport.set_protocol(asyncio.StreamReaderProtocol(answer))
    address = f"{server.host_subcomponent}:{server.port}"
    headers = [f"{name}: {value}" for name, value in {"Host": address, **proxy_headers(proxy)}.items()]
    transport.write("\r\n".join([f"CONNECT {address} HTTP/1.1", *headers, "", ""]).encode())
    status = (await answer.readline()).decode(errors="replace").strip().partition(" ")[2]
    if not status.startswith("200"):
        raise ConnectionError(f"the proxy answered {status or 'nothing'}")
    while (await answer.readline()).strip():
        pass
