"""Finding known values, and pieces of them, in a time that does not depend on how many there are.

Values are kept as sets of short windows, and each position of a text is looked up in those.
"""

import re
from collections.abc import Container, Iterable, Iterator
from itertools import compress, count

from kubeproof.system.redaction.shapes import Span

SHORTEST = 4  # Blanking every "1" or "yes" would shred the report, and so give the value away.
_WINDOW = 12
_DENSE = 48
_STRIDE = 8  # Between the windows of a value that is longer than _DENSE.
_LONG_PIECE = 32
_CHUNK = 2048
_SLICES = {size: [slice(at, at + size) for at in range(_CHUNK)] for size in (SHORTEST, _WINDOW)}
_ELISION = re.compile(r"\.\.\.")
_COLOUR = r"(?:\x1b\[[\d;]{0,12}m){0,4}"
# pytest's diffs leave out what two texts share and wrap the rest, and a program's last lines are quoted cut short.
_CUT_LINE = re.compile(
    rf"""^(?:E? ++{_COLOUR}(?:[-+] ++\(?(?:b?['"])?|\(?b?['"])|  \| (?=.{{300}}$))([^\n\x1b]*+)""", re.MULTILINE
)
_REST_OF_WORD = re.compile(rf"""(?:(?!\.\.\.)[^\s"'\x1b]){{0,{_STRIDE - 1}}}""")
_ESCAPE = re.compile(r"(?:\\[nrt]|%[0-9A-Fa-f]{2}|\x1b\[[\d;]*m)\Z")


class Index:
    def __init__(self) -> None:
        self._windows: dict[str, bool] = {}
        """Whether each is of an opaque value."""
        self._values: set[str] = set()
        self._short_lengths: dict[str, set[int]] = {}
        self._heads: set[str] = set()
        self._tails: set[str] = set()

    def add(self, value: str, *, is_opaque: bool) -> None:
        """A value that is not opaque has ordinary words in it, so its short pieces count only where it was cut."""
        size = len(value)
        if size < SHORTEST:
            return
        self._values.add(value)
        ends = range(SHORTEST, min(size, _WINDOW) + 1)
        self._heads.update([value[:length] for length in ends])
        self._tails.update([value[-length:] for length in ends])
        if size < _WINDOW:
            self._short_lengths.setdefault(value[:SHORTEST], set()).add(size)
            return
        starts = (*range(0, size - _WINDOW, 1 if size <= _DENSE else _STRIDE), size - _WINDOW)
        windows = {value[at : at + _WINDOW] for at in starts} - {" " * _WINDOW}
        self._windows.update(dict.fromkeys(windows if is_opaque else windows.difference(self._windows), is_opaque))

    def __contains__(self, value: str) -> bool:
        return value in self._values

    def spans(self, text: str) -> Iterator[Span]:
        """They may overlap."""
        starts, ends = _cuts(text)
        yield from self._short_values(text)
        yield from self._short_pieces(text, starts, ends)
        places: dict[bool, list[int]] = {True: [], False: []}
        for at in _places(text, self._windows, _WINDOW):
            places[self._windows[text[at : at + _WINDOW]]].append(at)
        for start, end in _runs(places[True]):
            yield self._widened(text, start, end)
        for start, end in _runs(sorted(places[False] + places[True]) if places[False] else ()):
            if end - start >= _LONG_PIECE:
                yield self._widened(text, start, end)
                continue
            inside = range(start, end - _WINDOW + 1)
            firsts = [at for at in range(start - _STRIDE + 1, start + 1) if at in starts]
            firsts += [at for at in inside if text[at : at + _WINDOW] in self._heads]
            lasts = [at + _WINDOW for at in inside if text[at : at + _WINDOW] in self._tails]
            lasts += [at for at in range(end, end + _STRIDE) if at in ends]
            if firsts and lasts and lasts[-1] - firsts[0] >= _WINDOW:
                yield firsts[0], lasts[-1]

    def _short_values(self, text: str) -> Iterator[Span]:
        for at in _places(text, self._short_lengths, SHORTEST) if self._short_lengths else ():
            for length in self._short_lengths[text[at : at + SHORTEST]]:
                value = text[at : at + length]
                if value in self._values and not _is_within_a_word(text, at, at + len(value)):
                    yield at, at + len(value)

    def _short_pieces(self, text: str, starts: set[int], ends: set[int]) -> Iterator[Span]:
        lengths = range(_WINDOW - 1, SHORTEST - 1, -1)
        for at in starts:
            piece = next(filter(self._tails.__contains__, (text[at : at + length] for length in lengths)), None)
            if piece and not _is_within_a_word(text, at, at + len(piece)):
                yield at, at + len(piece)
        for at in ends:
            last = text[max(0, at - _WINDOW) : at]
            piece = next(filter(self._heads.__contains__, (last[-length:] for length in lengths)), None)
            if piece and not _is_within_a_word(text, at - len(piece), at):
                yield at - len(piece), at

    def _widened(self, text: str, start: int, end: int) -> Span:
        """A piece may reach a little further than the last window that fits in it."""
        if text[start : start + _WINDOW] not in self._heads:
            start -= _word_length(text[max(0, start - _STRIDE - 2) : start][::-1])
        if text[end - _WINDOW : end] not in self._tails:
            end += _word_length(text[end : end + _STRIDE + 2])
        return start, end


def _places(text: str, known: Container[str], size: int) -> Iterator[int]:
    """Built of iterators, so that no Python code runs for a position that is not found."""
    for base in range(0, len(text), _CHUNK):
        chunk = text[base : base + _CHUNK + size - 1]
        windows = map(chunk.__getitem__, _SLICES[size][: len(chunk)])
        yield from compress(count(base), map(known.__contains__, windows))


def _runs(places: Iterable[int]) -> Iterator[Span]:
    start = end = -1
    for at in places:
        if at >= end:
            if end > 0:
                yield start, end
            start = at
        end = at + _WINDOW
    if end > 0:
        yield start, end


def _cuts(text: str) -> tuple[set[int], set[int]]:
    """Where a value may have lost its start, and where its end."""
    starts, ends = set(), set()
    for found in _ELISION.finditer(text):
        at = found.start()
        starts.add(found.end())
        ends.add(at - 1 if text[at - 1 : at] == " " else at)
    for found in _CUT_LINE.finditer(text):
        starts.add(found.start(1))
        ends.add(found.start(1) + len(found[1].rstrip("'\",)")))
    return starts, ends


def _word_length(text: str) -> int:
    found = _REST_OF_WORD.match(text)
    return found.end() if found else 0


def _is_within_a_word(text: str, start: int, end: int) -> bool:
    """As "read" is in "already", or 5432 in a time. A value that mixes letters and digits is so by no accident."""
    value = text[start:end]
    same = str.isdigit if value.isdigit() else str.isalpha
    if not same(value) or len(value) >= 2 * SHORTEST:
        return False
    before = text[max(0, start - _WINDOW) : start]
    return same(text[end : end + 1]) or (same(before[-1:]) and not _ESCAPE.search(before))
