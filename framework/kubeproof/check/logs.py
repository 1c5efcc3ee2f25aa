"""What an operator's log says, in any of the usual languages."""

import re

FAILED_CONNECTION = re.compile(
    r"dial (tcp|udp)|connection refused|no such host|no route to host|network is unreachable|i/o timeout"
    r"|cannot connect|could not connect|connect call failed|failed to connect|name or service not known"
    r"|failure in name resolution|UnknownHostException|ConnectException|ECONNREFUSED|ENOTFOUND|dialing backend"
    r"|is simulated|^kubeproof: the pod looked up ",
    re.IGNORECASE | re.MULTILINE,
)
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
# A stack trace belongs to the line before it.
_ENTRY = re.compile(
    r"\n(?={|\[(?!signal )|[IWEF]?\d{4}|\d\d[:/]|1\.\d+e\+09|(?:time|ts|level)=|panic: |kubeproof: "
    r"|(?:DEBUG|INFO|WARN|ERROR)\b)"
)
_ERROR = re.compile(
    r'(?i:(?:level|severity)"?[=:] ?"?(?:error|fatal)|\[error\]|\terror\t|^error\b)|\bERROR\b|^E\d{4} '
    r"|\w+Exception\b|^Traceback ",
    re.MULTILINE,
)
_LOST_RACE = re.compile(r"has been modified|already exists|is being terminated|injected by kubeproof")
# In Go and Rust, and their like in Java, .NET and Python: a mistake in the code, which no retry gets past.
_PANIC = re.compile(
    r"(?:Observed a panic|\bpanic(?:ked at|:| serving))"
    r"|\b(?:Null(?:Pointer|Reference)|ClassCast|InvalidCast|\w*IndexOutOf(?:Bounds|Range)|Arithmetic|DivideByZero"
    r"|NoSuchElement|NegativeArraySize|ConcurrentModification)Exception\b"
    r"|^(?:(?:Key|Type|Index|Attribute|ZeroDivision|UnboundLocal|Name|Recursion)Error: .*|StopIteration$)",
    re.MULTILINE,
)
_CAUSE = re.compile(r"runtime error: [^\"\\\n\[)]*|assignment to entry in nil map|interface conversion")
_FRAME = re.compile(r"([\w./@+-]+\.(?:go|rs)):(\d+)|(\S+\.java):(\d+)|File \"([^\"]+\.py)\", line (\d+)")
_LIBRARY = re.compile(
    r"(?:^|/)(?:runtime|reflect|sync|net/http|kopf|asyncio|concurrent)/|(?<!sigs\.)k8s\.io/|/controller-runtime[@/]"
    r"|^(?:java|jdk|sun)\.|^io\.(?:fabric8|javaoperatorsdk\.operator\.(?:processing|api))\.|/rustc/"
)
_JSON_ERROR = re.compile(r'"err(?:or)?": ?"((?:[^"\\]|\\.)*)"|\berr(?:or)?="((?:[^"\\]|\\.)*)"')


def entries_in(text: str) -> list[str]:
    return _ENTRY.split(_COLOUR.sub("", text).rstrip())


def is_error(entry: str) -> bool:
    """A race with another writer is none: every operator loses some, and tries again."""
    return bool(_ERROR.search(entry)) and not _LOST_RACE.search(entry)


def panic_in(entry: str) -> str | None:
    """What went wrong, and where in the operator's own code."""
    entry = entry.replace("\\n", "\n").replace("\\t", "\t")
    if (panic := _PANIC.search(entry)) is None:
        return None
    # The logger's own place may come before it. Only Python has its frames first.
    is_python = "Traceback" in entry
    frames = [[*filter(None, found.groups())] for found in _FRAME.finditer(entry, 0 if is_python else panic.start())]
    files = ((file.rpartition("(")[2], line) for file, line in frames if not _LIBRARY.search(file))
    own = [f"{'/'.join(file.split('/')[-2:])}:{line}" for file, line in files]
    cause = found[0] if (found := _CAUSE.search(entry)) else panic[0]
    return " at ".join([cause.strip(": ")[:120], *(own[-1:] if is_python else own[:1])])


def words_of(entry: str) -> str:
    """The error itself, without the logger's fields and the stack."""
    if found := _JSON_ERROR.search(entry):
        return (found[1] or found[2] or "").replace('\\"', '"')
    lines = entry.strip().splitlines() or [""]
    return lines[-1] if "Traceback" in entry else lines[0]


def gist_of(entry: str) -> str:
    """The same for entries that differ only in their times, ids and copy."""
    return re.sub(r"[0-9a-f-]{8,}|\d+", "", words_of(entry))
