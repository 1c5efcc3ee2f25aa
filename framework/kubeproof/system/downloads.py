"""Fetching one file over HTTP."""

import http.client
import time
import urllib.request
from collections.abc import Iterator
from urllib.parse import unquote, urlsplit

import urllib3

from kubeproof.errors import ClusterError

_SILENT_SECONDS = 60
_CHUNK = 1 << 20


def is_url(text: str) -> bool:
    return text.lower().startswith(("http://", "https://"))


def without_secrets(url: str) -> str:
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], query="", fragment="").geturl()


def chunks_of(url: str, seconds: float) -> Iterator[bytes]:
    """Through the proxy that the environment names. Raises unless all of it has come."""
    deadline, parts = time.monotonic() + seconds, urlsplit(url)
    request = urllib.request.Request(parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl())
    request.add_header("User-Agent", "kubeproof")
    if parts.username:
        login = urllib3.make_headers(basic_auth=unquote(f"{parts.username}:{parts.password or ''}"))
        request.add_unredirected_header("Authorization", login["authorization"])
    try:
        with urllib.request.urlopen(request, timeout=min(seconds, _SILENT_SECONDS)) as answer:
            while chunk := answer.read1(_CHUNK):
                yield chunk
                if time.monotonic() > deadline:
                    raise TimeoutError(f"it did not end within {seconds:g} s")
            if answer.length:
                raise EOFError("it was cut short")
    except (OSError, EOFError, ValueError, http.client.HTTPException) as error:
        cause = str(error).replace(parts.query, "...") if parts.query else error
        raise ClusterError(f"cannot download {without_secrets(url)}: {cause}") from None


def download(url: str, most_bytes: int, seconds: float = 120) -> bytes:
    content = bytearray()
    for chunk in chunks_of(url, seconds):
        content += chunk
        if len(content) > most_bytes:
            raise ClusterError(f"{without_secrets(url)} is larger than {most_bytes >> 20} MiB")
    return bytes(content)
