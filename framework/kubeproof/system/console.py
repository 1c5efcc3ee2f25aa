"""Telling the user what is going on."""

import sys


def say(message: str) -> None:
    print(f"kubeproof: {message}", file=sys.stderr, flush=True)
