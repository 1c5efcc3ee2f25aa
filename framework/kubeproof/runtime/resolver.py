"""The files by which a pod resolves names, as a kubelet writes them."""

from collections.abc import Iterator, Mapping

from kubeproof.api import Object, dig
from kubeproof.runtime.names import full_name_of, hostname_of, search_list
from kubeproof.runtime.network import NAME_SERVER

FILES = ("hosts", "resolv.conf")


def files_of(pod: Object, outside: Mapping[str, str]) -> dict[str, str]:
    """By their names in /etc. `outside` has the addresses of further names."""
    lines = (_hosts(pod, outside), _settings(pod))
    return {name: "".join(f"{line}\n" for line in each) for name, each in zip(FILES, lines, strict=True)}


def _hosts(pod: Object, outside: Mapping[str, str]) -> Iterator[str]:
    yield from ("127.0.0.1\tlocalhost", "::1\tlocalhost ip6-localhost ip6-loopback")
    yield "\t".join([pod["status"]["podIP"], *dict.fromkeys([full_name_of(pod), hostname_of(pod)])])
    yield from (f"{address}\t{name}" for name, address in outside.items())
    yield from ("\t".join([each["ip"], *each.get("hostnames", [])]) for each in pod["spec"].get("hostAliases", []))


def _settings(pod: Object) -> Iterator[str]:
    own = dig(pod, "spec", "dnsConfig", default={})
    is_usual = pod["spec"].get("dnsPolicy") not in ("None", "Default")
    options = ({"ndots": "5"} if is_usual else {}) | {
        each["name"]: each.get("value") for each in own.get("options", [])
    }
    if searches := dict.fromkeys([*(search_list(pod) if is_usual else ()), *own.get("searches", [])]):
        yield f"search {' '.join(searches)}"
    servers = [NAME_SERVER] if pod["spec"].get("dnsPolicy") != "None" else []
    yield from (f"nameserver {each}" for each in (*servers, *own.get("nameservers", [])))
    if options:
        yield "options " + " ".join(f"{name}:{value}" if value else name for name, value in options.items())
