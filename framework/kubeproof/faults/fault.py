"""One fault, and how it is written: KIND [WATCH] [at VERB [RESOURCE] [N]] [for SECONDS]."""

import re
from dataclasses import dataclass, replace
from typing import Self

from kubeproof.errors import BadInput

REFUSALS = ("409", "429", "500", "timeout")
AFTER_COMMIT = ("lost-reply", "kill")
ON_WATCHES = ("hold", "cut", "expire")
KINDS = (*REFUSALS, *AFTER_COMMIT, *ON_WATCHES, "pause")
STAND_BY = "stand-by"
"""Not a fault that can be asked for: only the spec's writes wait."""
LONGEST_RETRY = 3
"""An operator may take so many seconds before it tries a failed request again."""
WRITES = ("create", "update", "patch", "delete", "deletecollection")
SILENCE = "silence"
"""In place of a verb: the operator has begun to write, and has neither written nor had an event for this long."""
SILENCE_SECONDS = 0.7

_VERBS = ("write", *WRITES, "get", "list", "watch", SILENCE)
_LASTING = ("hold", "expire", "pause", "timeout")
_NAME = r"(?!(?:at|for)(?: |$))[a-z][a-z0-9/-]*"
_FORM = re.compile(
    rf"(?P<kind>\S+)(?: (?P<watch>{_NAME}))?"
    rf"(?: at (?P<verb>\S+)(?: (?P<resource>{_NAME}))?(?: (?P<nth>[1-9][0-9]{{0,8}}))?)?"
    r"(?: for (?P<seconds>[0-9]{1,4}(?:\.[0-9]+)?))?"
)
_SENTENCES = {
    "409": "Another writer got in before {request}, which was answered with 409 Conflict",
    "429": "{request} was answered with 429 Too Many Requests and a Retry-After of 1 s",
    "500": "{request} was answered with 500, and not carried out",
    "timeout": "{request} hung{span} and was answered with 504 Timeout, and not carried out",
    "lost-reply": "{request} was carried out, and its reply was lost",
    "kill": "The operator was killed{after}, and started again",
    "hold": "The operator's watch of {watch} was held back{span}{since}",
    "cut": "The operator's watch of {watch} was cut{at}",
    "expire": "The operator's watch of {watch} lost its events{span}{since}, and expired with 410 Gone",
    STAND_BY: "The spec's writes waited{span}{since}",
    "pause": "The operator and the spec's writes stood still{span}{since}",
}


@dataclass(frozen=True)
class Fault:
    kind: str
    verb: str | None = None
    """Of the request that sets it off. Without one it strikes at once."""
    resource: str | None = None
    nth: int = 1
    watch: str | None = None
    seconds: float | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        found = _FORM.fullmatch(" ".join(text.split()))
        if found is None:
            raise BadInput(
                f"{text!r} is not a fault, such as 'kill at create pods 2' or 'hold pods for 1'; "
                "the form is KIND [WATCH] [at VERB [RESOURCE] [N]] [for SECONDS], with resources in lower case"
            )
        seconds = float(found["seconds"]) if found["seconds"] else None
        fault = cls(found["kind"], found["verb"], found["resource"], int(found["nth"] or 1), found["watch"], seconds)
        if problem := fault._problem():
            raise BadInput(f"the fault {text!r} is wrong: {problem}")
        return fault

    def __str__(self) -> str:
        trigger = ["at", self.verb, self.resource, str(self.nth)] if self.verb else []
        span = ["for", f"{self.seconds:g}"] if self.seconds else []
        return " ".join(word for word in (self.kind, self.watch, *trigger, *span) if word)

    @property
    def is_open_ended(self) -> bool:
        """Whether it lasts until it is disarmed."""
        return self.kind in ("hold", "expire") and self.seconds is None

    @property
    def stand_by(self) -> "Fault | None":
        """What keeps the spec from overtaking the operator's retry. Other kinds make the spec wait by themselves."""
        if self.kind not in (*REFUSALS, "lost-reply"):
            return None
        return replace(self, kind=STAND_BY, seconds=(self.seconds or 1) + LONGEST_RETRY)

    @property
    def sentence(self) -> str:
        of = f" of {self.resource}" if self.resource else ""
        request = f"the operator's {_ordinal(self.nth)} {self.verb}{of}"
        its = request.replace("the operator's", "its")
        times = {"after": f" just after {its}", "since": f" from {its} on", "at": f" at {its}"}
        if self.verb == SILENCE:
            times = dict.fromkeys(times, f" {SILENCE_SECONDS} s into {its}")
        text = _SENTENCES[self.kind].format(
            request=request,
            watch=self.watch,
            span=f" for {self.seconds:g} s" if self.seconds else "",
            **(times if self.verb else dict.fromkeys(times, "")),
        )
        return f"{text[0].upper()}{text[1:]}."

    def _problem(self) -> str | None:
        if self.kind not in KINDS:
            return f"the kinds are {', '.join(KINDS)}"
        if self.verb not in (None, *_VERBS):
            return f"the verbs are {', '.join(_VERBS)}"
        if self.kind in ON_WATCHES and self.watch is None:
            return f"it must name the watch, as in '{self.kind} pods'"
        if self.kind not in ON_WATCHES and self.watch:
            return f"a request is named after 'at', as in '{self.kind} at create {self.watch}'"
        if self.kind in (*REFUSALS, "lost-reply") and self.verb in (None, SILENCE):
            return f"it must name a request, as in '{self.kind} at create pods'"
        if self.verb == SILENCE and self.resource:
            return "a silence is of all writes, and takes no resource"
        if self.kind == "409" and self.verb not in ("update", "patch", "delete"):
            return "only an update, a patch or a delete can meet a conflict"
        if self.kind == "lost-reply" and self.verb == "watch":
            return "a watch has no one reply to lose; use cut"
        if self.seconds is not None and self.kind not in _LASTING:
            return f"only {', '.join(_LASTING)} last for a time"
        if self.seconds == 0 or (self.kind == "pause" and self.seconds is None):
            return "it needs a time, as in 'for 1'"
        return None


@dataclass(frozen=True)
class Firing:
    fault: Fault
    at: float | None
    """None if it never fired."""
    ended: float


def _ordinal(number: int) -> str:
    suffix = "th" if number % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    return f"{number}{suffix}"
