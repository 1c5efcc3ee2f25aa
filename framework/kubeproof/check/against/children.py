"""What differs between the children that two builds make of one spec, with one entry for each cause. It is pure."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from kubeproof.check.state import TIME, Difference, Masks, Path, State, differences, dotted, is_a_note, shown
from kubeproof.check.trace import Snapshot, masks_between

# Each cluster has addresses, certificates and names of the operator's pods of its own.
_OF_A_CLUSTER = re.compile(
    r"\b(?:198\.1[89]|10\.96)\.\d+\.\d+\b"
    r"|-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----|LS0tLS1CRUdJTi[\w+/=]*"
    r"|-[b-z2-9]{8,10}-[b-z2-9]{5}\b"
)
_KEY_MATERIAL = (".crt", ".key", ".pem", ".p12", ".jks")


class Entry(NamedTuple):
    child: str
    field: Path
    """Empty for the whole child."""
    removed: tuple[str, ...]
    added: tuple[str, ...]
    is_a_note: bool = False
    """Such as a hash of the rest."""

    @property
    def cause(self) -> object:
        """The same for a label that each child has gained."""
        return self.field[-2:] or self.child, self.removed, self.added


def joined(one: Masks, other: Masks) -> Masks:
    """What either build generates."""
    kinds = one.stable_words.keys() | other.stable_words.keys()
    words = {kind: one.stable_words.get(kind, set()) | other.stable_words.get(kind, set()) for kind in kinds}
    fields = {key: (*one.fields.get(key, ()), *other.fields.get(key, ())) for key in one.fields | other.fields}
    return Masks(words, fields, one.roles | other.roles)


def entries_between(base: Sequence[Snapshot], new: Sequence[Snapshot], masks: Masks) -> list[Entry]:
    """Given fresh copies with one spec. What differs between two of one build is generated, and is left out."""
    for first, *others in (base, new):
        for other in others:
            masks = masks_between(first, other, masks)
    before, after = base[-1].state(masks), new[-1].state(masks)
    found = [each for each in differences(before, after, masks, with_notes=True) if not _is_noise(each)]
    places = defaultdict[tuple[str, Path], list[Difference]](list)
    for each in found:
        places[each.child.title, _outermost(each, before, after)].append(each)
    entries = [_entry(child, place, own) for (child, place), own in places.items()]
    return [each for each in entries if not each.is_a_note] or entries


def beyond(entries: list[Entry], usual: list[Entry]) -> list[Entry]:
    """Those of a variant that the sample itself does not show."""
    causes, whole = {each.cause for each in usual}, {each[:2] for each in usual if not (each.removed and each.added)}
    return [x for x in entries if x.cause not in causes and x[:2] not in whole and not (x.is_a_note and usual)]


def _is_noise(difference: Difference) -> bool:
    path, values = difference.path or (), (difference.wanted, difference.seen)
    if is_a_note(difference) and path[:2] == ("metadata", "annotations"):
        return True
    if None in values:
        return False
    if TIME in values or (difference.child.object["kind"] == "Secret" and str(path[-1]).endswith(_KEY_MATERIAL)):
        return True
    return len({_OF_A_CLUSTER.sub("", str(each)) for each in values}) == 1


def _outermost(difference: Difference, before: State, after: State) -> Path:
    """The start of its path that only one side has, such as a container, so that all below it is one entry."""
    if (path := difference.path) is None:
        return ()
    lacking = before if difference.wanted is None else after if difference.seen is None else {}
    known = [each for child in lacking.values() if child.title == difference.child.title for each in child.fields]
    starts = (
        path[:length] for length in range(3, len(path)) if known and path[length - 1] not in ("labels", "annotations")
    )
    parents = {each[:length] for each in known for length in range(len(each))}
    return next((start for start in starts if start not in parents), path)


def _entry(child: str, place: Path, found: list[Difference]) -> Entry:
    removed, added = ((*_lines(found, len(place), is_before=each),) for each in (True, False))
    is_hash = all(is_a_note(x) or (x.path and "annotations" in x.path and _is_a_hash(x.seen)) for x in found)
    return Entry(child, place, removed, added, is_hash and "labels" not in place)


def _is_a_hash(value: Any) -> bool:
    return bool(re.fullmatch(r"[0-9a-f]{8,}", str(value)))


def _lines(found: list[Difference], skipped: int, *, is_before: bool) -> Iterator[str]:
    for each in found:
        value, other = (each.wanted, each.seen) if is_before else (each.seen, each.wanted)
        name = dotted(each.path[skipped:]) if each.path else ""
        if value is None:
            continue
        if each.path is None:
            yield "it exists"
        elif each.child.object["kind"] == "Secret" and each.path[0] == "data":
            yield f"{name}: {'a' if is_before or other is None else 'another'} value".removeprefix(": ")
        elif (
            other is not None
            and sorted(_items(value)) != sorted(_items(other))
            and _items(value)[1:] + _items(other)[1:]
        ):
            yield from (f"{name}: {item}".removeprefix(": ") for item in _items(value) if item not in _items(other))
        else:
            yield f"{name}: {shown(value)}".removeprefix(": ")


def _items(value: Any) -> list[str]:
    """Of a list, or the lines of a file."""
    return [*map(shown, value)] if isinstance(value, list) else [shown(each) for each in str(value).splitlines()]
