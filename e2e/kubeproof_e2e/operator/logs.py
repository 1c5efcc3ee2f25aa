"""What an operator's log and a sample's status say, in any of the usual languages."""

import re

FAILED_CONNECTION = re.compile(
    r"dial (tcp|udp)|connection refused|no such host|no route to host|network is unreachable|i/o timeout"
    r"|cannot connect|could not connect|connect call failed|failed to connect|name or service not known"
    r"|failure in name resolution|UnknownHostException|ConnectException|ECONNREFUSED|ENOTFOUND|dialing backend"
    r"|is simulated",
    re.IGNORECASE,
)
FAILED_LOOKUP = re.compile(r"^kubeproof: the pod looked up .*", re.MULTILINE)
ERROR = re.compile(r"\berror\b|^E\d{4} |exception", re.IGNORECASE)
COMPLAINT = re.compile(
    r"error|fail|invalid|forbid|immutable|cannot|can't|unable|unsupported|not supported|refus|reject|denied|not allowed"
    r"|ignor|not found",
    re.IGNORECASE,
)
# In Go and Rust, and their like in Java and Python: a mistake in the code, which no retry gets past.
_PANIC = re.compile(
    r"(?:Observed a panic|\bpanic(?:ked at|:| serving))"
    r"|\b(?:NullPointer|ClassCast|\w*IndexOutOfBounds)Exception\b"
    r"|^(?:Key|Type|Index|Attribute|ZeroDivision|UnboundLocal)Error: .*",
    re.MULTILINE,
)
_CAUSE = re.compile(r"runtime error: [^\"\\\n\[]*|assignment to entry in nil map|interface conversion")
_FRAME = re.compile(r"([\w./@+-]+\.(?:go|java|rs)):(\d+)|File \"([^\"]+\.py)\", line (\d+)")
_LIBRARY = re.compile(r"runtime/|k8s\.io/|net/http/|/kopf/|/asyncio/|/concurrent/")


def panic_in(entry: str) -> str | None:
    """What went wrong, and where in the operator's own code."""
    entry = entry.replace("\\n", "\n").replace("\\t", "\t")
    if (panic := _PANIC.search(entry)) is None:
        return None
    # The logger's own place may come before it. Only Python has its frames first.
    trace = entry if "Traceback" in entry else entry[panic.start() :]
    frames = [(found[1] or found[3], found[2] or found[4]) for found in _FRAME.finditer(trace)]
    own = [f"{'/'.join(file.split('/')[-2:])}:{line}" for file, line in frames if not _LIBRARY.search(file)]
    cause = found[0] if (found := _CAUSE.search(entry)) else panic[0]
    innermost = own[-1:] if "Traceback" in entry else own[:1]
    return " at ".join([cause.strip(": ")[:120], *innermost])


def gist_of(entry: str) -> str:
    """The same for entries that differ only in their times, ids and trial."""
    return re.sub(r"[0-9a-f-]{8,}|\d+", "", entry)
