"""Saying why something is no certificate."""

from collections.abc import Iterable

from kubeproof_reports import words

_LONGEST_REASON = 600
_MOST_NAMED = 8


class Rejected(Exception):
    """Its message is one line that is safe to print, whatever it quotes."""

    def __init__(self, reason: str) -> None:
        super().__init__(printable(reason))


def printable(text: str) -> str:
    """A stranger's text, unable to move the cursor, start a line or turn the direction of writing."""
    shown = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text[:_LONGEST_REASON])
    return shown + "..." * (len(text) > _LONGEST_REASON)


def some(names: Iterable[str]) -> str:
    return words.some(sorted(names), _MOST_NAMED)
