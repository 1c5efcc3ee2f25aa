"""What a sample's status and events say: that it is ready, that work goes on, or that something is wrong."""

import re
from collections.abc import Iterator

from kubeproof.api import Object, dig
from kubeproof.check import logs
from kubeproof.check.trace import Snapshot, Trace

_READY = re.compile(r"(?<!not)(?<!un)(ready|available)$", re.IGNORECASE)
_AT_WORK = re.compile(
    r"progressing|reconciling|pending|creating|updating|initiali[sz]ing|provisioning|in ?progress|bootstrap|starting"
)
_DONE = re.compile(r"\b(completed?|finished|succeeded|done|bootstrapped|available)$")
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])|_")
_NONE_WRONG = re.compile(r"\b(0|no|without) (errors?|failed|failures?)\b|\b(errors?|failed|failures?)[:=] ?0\b")
_WRONG = re.compile(
    r"\b(errors?|errored|fail(s|ed|ing|ure)?|invalid|forbidden|immutable|cannot|can't|unable|unsupported|not supported"
    r"|refused|rejected|denied|not allowed|ignor(ed|ing)|not found|degraded|stalled|blocked)\b"
)
_ROUTINE = re.compile(r"has been modified|context canceled|injected by kubeproof")  # A race, a stop, a fault of ours.
_STATE = re.compile(r"(phase|state|status)$", re.IGNORECASE)
_TELLING_FIELDS = re.compile(r"(phase|state|status|reason|message|error)s?$", re.IGNORECASE)


def conditions_of(status: Object | None) -> list[Object]:
    listed = dig(status, "conditions", default=[])
    return [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []


def claims_of_readiness(status: Object | None, ready: str | None) -> list[str]:
    """Such as Ready=True. `ready` is the maintainer's word on what means that."""
    status = status if isinstance(status, dict) else {}
    true = [str(each.get("type")) for each in conditions_of(status) if each.get("status") == "True"]
    if ready:
        field, is_field, value = ready.partition("=")
        said = str(dig(status, *field.removeprefix("status.").split("."))).lower()
        return [ready if is_field else f"{ready}=True"] if (is_field and said == value.lower()) or ready in true else []
    claims = [f"{name}=True" for name in true if _READY.search(name)]
    for key, value in status.items():
        if str(value).lower() in ("ready", "available") or (value is True and _READY.search(key)):
            claims.append(f"{key}={value}")
    return sorted(claims)


def denial_of_readiness(status: Object, ready: str | None) -> str | None:
    """In the status's own words. None if it says that it is ready, or has no way to."""
    if claims_of_readiness(status, ready):
        return None
    for each in conditions_of(status):
        if each.get("type") == ready if ready else _READY.search(str(each.get("type"))):
            return _in_words(each)
    if ready:
        return f"nothing of {ready}"
    phases = ((key, value) for key, value in _phases_in(status) if _says_wrong(value) or _says_at_work(value))
    return next((f"{key} is {value}" for key, value in phases), None)


def _phases_in(status: Object) -> list[tuple[str, str]]:
    """Where there is a plain phase or state, other such fields are about parts of the whole."""
    return [(key, str(status[key])) for key in ("phase", "state") if status.get(key)] or [*_states_in(status)]


def _states_in(status: Object) -> Iterator[tuple[str, str]]:
    """Such as clusterStatus, or applicationState.state."""
    for key, value in status.items():
        if _STATE.search(key) and isinstance(value, dict):
            yield from ((f"{key}.{inner}", text) for inner, text in _states_in(value))
        elif _STATE.search(key) and isinstance(value, str):
            yield key, value


def is_at_work(now: Snapshot, usual: Snapshot) -> bool:
    """Whether the status says that the operator has yet to finish, as it does not of a settled copy."""

    def signs(status: Object) -> set[str]:
        true = (f"{each.get('type')} {each.get('reason')}" for each in conditions_of(status) if _is_true(each))
        unready = (str(each.get("reason")) for each in conditions_of(status) if not _is_true(each))
        phases = (value for _, value in _phases_in(status))
        return {text for text in (*true, *unready, *phases) if _says_at_work(text)}

    return bool(signs(now.status) - signs(usual.status))


def complaints(trace: Trace, before: Object, since: float | None = None) -> list[str]:
    """What has turned for the worse in the status since `before`, and the new warnings, apart from lost races."""
    now, generation = trace.now.status, dig(trace.now.sample, "metadata", "generation")
    known, said = {_in_words(each) for each in conditions_of(before)}, []
    for each in conditions_of(now):
        observed = each.get("observedGeneration", now.get("observedGeneration", generation))
        is_bad_type = _says_wrong(str(each.get("type")))
        is_worse = _is_true(each) if is_bad_type else not _is_true(each) and _says_wrong(_in_words(each))
        if is_worse and observed == generation and _in_words(each) not in known:
            said.append(_in_words(each))
    if now.get("observedGeneration", generation) == generation:
        changed = ((key, value) for key, value in now.items() if isinstance(value, str) and value != before.get(key))
        for key, value in changed:
            if _TELLING_FIELDS.search(key) and (_says_wrong(value) or (value and _says_wrong(key))):
                said.append(f"{key}: {value}")
    return [
        text
        for text in (*said, *_new_warnings(trace, trace.since if since is None else since))
        if not _is_routine(text)
    ]


def warnings_of(trace: Trace) -> list[tuple[float, str]]:
    """The time and the message of each warning event about the sample."""
    about = (each for each in trace.history.events if dig(each.object, "involvedObject", "uid") == trace.now.uid)
    return [(each.at, each.object.get("message", "")) for each in about if each.object.get("type") == "Warning"]


def _new_warnings(trace: Trace, since: float) -> list[str]:
    warnings = warnings_of(trace)
    earlier = {logs.gist_of(text) for at, text in warnings if at < since} | {*trace.baseline.usual_errors}
    return [text for at, text in warnings if at <= trace.last.ended and logs.gist_of(text) not in earlier]


def _is_routine(text: str) -> bool:
    return bool(logs.FAILED_CONNECTION.search(text) or _ROUTINE.search(text))


def _is_true(condition: Object) -> bool:
    return condition.get("status") in ("True", True)


def _in_words(condition: Object) -> str:
    why = ": ".join(str(condition[key]) for key in ("reason", "message") if condition.get(key))
    return f"{condition.get('type')}={condition.get('status')}" + (f" ({why})" if why else "")


def _says_at_work(text: str) -> bool:
    return bool(_AT_WORK.search(_words(text))) and not _DONE.search(_words(text))


def _says_wrong(text: str) -> bool:
    return bool(_WRONG.search(_NONE_WRONG.sub("", _words(text))))


def _words(text: str) -> str:
    return _WORD_START.sub(" ", text).lower()
