"""A program for pods, which tells over HTTP what it finds around it. It is an admission webhook too."""

import http.server
import json
import os
import signal
import socket
import ssl
import sys
import threading
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path

ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


def api(path, method="GET", body=None, host=None):
    host = host or f"{os.environ['KUBERNETES_SERVICE_HOST']}:{os.environ['KUBERNETES_SERVICE_PORT']}"
    headers = {"Authorization": f"Bearer {(ACCOUNT / 'token').read_text()}", "Content-Type": "application/json"}
    request = urllib.request.Request(f"https://{host}{path}", body and body.encode(), headers, method=method)
    try:
        return urllib.request.urlopen(request, context=ssl.create_default_context(cafile=ACCOUNT / "ca.crt")).status
    except urllib.error.HTTPError as refusal:
        return refusal.code


def connect(host, port):
    with socket.create_connection((host, int(port)), 5) as connection:
        connection.sendall(b"GET /hostname HTTP/1.0\r\n\r\n")
        return connection.makefile().read().splitlines()[-1]


QUESTIONS = {
    "facts": lambda: {"argv": sys.argv[1:], "env": dict(os.environ), "uid": os.getuid()},
    "hostname": socket.gethostname,
    "read": lambda path: Path(path).read_text(),
    "write": lambda path: Path(path).write_text("x"),
    "remove": lambda path: Path(path).unlink(),
    "exit": lambda: os._exit(7),
    "api": api,
    "connect": connect,
}


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        url = urllib.parse.urlsplit(self.path)
        try:
            self.answer(QUESTIONS[url.path.strip("/")](**dict(urllib.parse.parse_qsl(url.query))))
        except OSError as error:
            self.answer(type(error).__name__)

    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        denial = {"allowed": False, "status": {"message": f"denied by {os.environ['VERSION']}"}}
        self.answer(review | {"response": {"uid": review["request"]["uid"], **denial}})

    def answer(self, value):
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(value).encode())

    def log_message(self, *_):
        pass


def stop(*_):
    if Path("/scratch/stopping").exists():
        print(Path("/scratch/stopping").read_text())
    print("stopping gracefully", flush=True)
    os._exit(0)


def main():
    if sys.argv[1] == "create":
        sys.exit(api(sys.argv[2], "POST", sys.argv[3]) != 201)
    if sys.argv[1] == "touch":
        sys.exit(not Path(sys.argv[2]).write_text("prepared"))
    signal.signal(signal.SIGTERM, stop)
    if Path("/tls").exists():
        tls, webhook = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), http.server.ThreadingHTTPServer(("", 443), Handler)
        tls.load_cert_chain("/tls/tls.crt", "/tls/tls.key")
        webhook.socket = tls.wrap_socket(webhook.socket, server_side=True)
        threading.Thread(target=webhook.serve_forever, daemon=True).start()
    print("serving on", socket.gethostname(), flush=True)
    http.server.ThreadingHTTPServer(("", int(sys.argv[2])), Handler).serve_forever()


if __name__ == "__main__":
    main()
