"""An HTTP proxy on loopback that wants a password, and tunnels to one address only."""

import base64
import contextlib
import select
import socket
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Tunnel(BaseHTTPRequestHandler):
    def do_CONNECT(self):
        if self.headers["Proxy-Authorization"] != "Basic " + base64.b64encode(b"me:p@ss").decode():
            self.send_error(407)
            return
        assert self.path == "{}:{}".format(*self.server.destination)
        self.server.tunnels += 1
        with socket.create_connection(self.server.destination) as far, contextlib.suppress(OSError):
            self.send_response(200)
            self.end_headers()
            other = {far: self.connection, self.connection: far}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(2**20):
                other[ready].sendall(data)

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def forward_proxy(destination, certificates=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), Tunnel) as server:
        if certificates:
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(certificates / "tls.crt", certificates / "tls.key")
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.destination, server.tunnels = destination, 0
        server.url = f"{'https' if certificates else 'http'}://me:p%40ss@127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
