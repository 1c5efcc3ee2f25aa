"""A member of a replicated store of words. It serves once the operator has told it who the others are."""

import contextlib
import os
import signal
import socket
import socketserver
from pathlib import Path

PORT, READY_PORT = 7000, 7001
WORDS = Path("/data/words")
peers = []


def ask(address, request):
    with contextlib.suppress(OSError), socket.create_connection((address, PORT), timeout=1) as peer:
        peer.sendall(f"{request}\n".encode())
        return peer.makefile().read()
    return ""


def keep(words):
    for word in words:
        (WORDS / word).touch()


class Handler(socketserver.StreamRequestHandler):
    def handle(self):
        verb, *words = self.rfile.readline().decode().split()
        if verb == "join":
            peers[:] = words
            keep(word for peer in peers for word in ask(peer, "get").split())
            readiness.listen(1000)
        elif verb in ("put", "copy"):
            keep(words)
            for peer in peers if verb == "put" else ():
                ask(peer, f"copy {' '.join(words)}")
        self.wfile.write(" ".join(each.name for each in WORDS.iterdir()).encode())


WORDS.mkdir(exist_ok=True)
readiness = socket.socket()
readiness.bind(("", READY_PORT))
signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
socketserver.ThreadingTCPServer(("", PORT), Handler).serve_forever()
