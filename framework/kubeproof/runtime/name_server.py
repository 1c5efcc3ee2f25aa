"""The pods' name server. It also tells which unknown names a pod wanted, as many a program retries them in silence."""

import contextlib
import socket
import threading
import time
from collections.abc import Callable, Sequence

import dns.exception
import dns.flags
import dns.message
import dns.name
import dns.query
import dns.rcode
import dns.rdata
import dns.rdatatype

from kubeproof.runtime.names import DOMAIN, Record, of_a_pods_address
from kubeproof.runtime.network import NAME_SERVER, PodNetwork
from kubeproof.system.sockets import serve, shut

_SECONDS_TO_LIVE = 5
_REPEAT_SECONDS = 1
_MOST_ALIASES = 8


class NameServer:
    def __init__(
        self, network: PodNetwork, records: Callable[[], Sequence[Record]], on_unknown: Callable[[str, str], None]
    ) -> None:
        """`on_unknown` is given the address of who asked, and the name."""
        self._records = records
        self._on_unknown = on_unknown
        self._told: dict[tuple[str, ...], float] = {}
        self._datagrams = network.listen(NAME_SERVER, 53, kind=socket.SOCK_DGRAM)
        self._streams = network.listen(NAME_SERVER, 53)
        threading.Thread(target=self._serve_datagrams, name="names", daemon=True).start()
        serve(self._streams, self._serve_stream)

    def stop(self) -> None:
        shut(self._datagrams)
        shut(self._streams)

    def _serve_datagrams(self) -> None:
        while True:
            try:
                packet, sender = self._datagrams.recvfrom(2**16)
            except OSError:
                return
            if sender is None:
                return
            with contextlib.suppress(OSError, dns.exception.DNSException):  # The pod is gone, or has sent nonsense.
                query = dns.message.from_wire(packet)
                wire = self._answer(query, sender[0]).to_wire(max_size=query.payload or 512, prefer_truncation=True)
                self._datagrams.sendto(wire, sender)

    def _serve_stream(self, connection: socket.socket) -> None:
        with contextlib.suppress(EOFError, dns.exception.DNSException):
            while True:
                query = dns.query.receive_tcp(connection)[0]
                wire = self._answer(query, connection.getpeername()[0]).to_wire(max_size=2**16 - 1, prepend_length=True)
                connection.sendall(wire)

    def _answer(self, query: dns.message.Message, sender: str) -> dns.message.Message:
        records, response = self._records(), dns.message.make_response(query, recursion_available=True)
        response.flags |= dns.flags.AA
        for question in query.question[:1]:
            name, wanted = _plain(question.name), dns.rdatatype.to_text(question.rdtype)
            if (found := look_up(name, wanted, records)) is None:
                response.set_rcode(dns.rcode.NXDOMAIN)
                self._tell(sender, name, records)
            targets = [each.value.split()[-1].rstrip(".") for each in found or () if each.type == "SRV"]
            more = [each for each in records if each.name in targets and each.type == "A"]
            for section, chosen in ((response.answer, found or []), (response.additional, more)):
                for each in chosen:
                    data = dns.rdata.from_text("IN", each.type, each.value)
                    owner = question.name if each.name == name else dns.name.from_text(each.name)
                    response.find_rrset(section, owner, data.rdclass, data.rdtype, create=True).add(
                        data, _SECONDS_TO_LIVE
                    )
        return response

    def _tell(self, sender: str, name: str, records: Sequence[Record]) -> None:
        """A resolver tries each name with several endings, so the first two labels stand for them all."""
        now, start = time.monotonic(), (sender, *name.split(".")[:2])
        self._told = {each: at for each, at in self._told.items() if now - at < _REPEAT_SECONDS}
        is_on_the_way = name.endswith(DOMAIN) and any(each.name.split(".")[:2] == [*start[1:]] for each in records)
        if start not in self._told and not is_on_the_way:
            self._told[start] = now
            self._on_unknown(sender, name)


def look_up(name: str, wanted: str, records: Sequence[Record]) -> list[Record] | None:
    """None if there is no such name."""
    found: list[Record] = []
    for _ in range(_MOST_ALIASES):
        own = [each for each in records if each.name == name] or [*of_a_pods_address(name)]
        if not own:
            return found or None
        if own[0].type != "CNAME" or wanted == "CNAME":
            return found + [each for each in own if each.type == wanted]
        found.append(own[0])
        name = own[0].value.rstrip(".")
    return found


def _plain(name: dns.name.Name) -> str:
    return name.to_text(omit_final_dot=True).lower()
