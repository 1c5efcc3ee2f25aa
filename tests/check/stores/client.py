"""client.py [VALUE]: stores a value through the member that it runs in, or prints them all."""

import socket
import sys

with socket.create_connection(("127.0.0.1", 7000)) as member:
    member.sendall(f"put {sys.argv[1]}\n".encode() if sys.argv[1:] else b"get\n")
    print(member.makefile().read())
