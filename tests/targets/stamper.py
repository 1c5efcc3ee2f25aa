"""A stand-in for a vendor's operator: a webhook that stamps ConfigMaps. stamper.py PORT CERTS [STAMP_FILE]"""

import base64
import json
import os
import ssl
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

port, certificates, *stamp_file = sys.argv[1:]
stamp = Path(stamp_file[0]).read_text() if stamp_file else "plain"


class Webhook(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["request"]
        print("stamping", request["name"], flush=True)
        if request["name"] == "poison":
            print("panic: poisoned", flush=True)
            os._exit(2)
        patch = json.dumps([{"op": "add", "path": "/data", "value": {"stamp": stamp, "pid": str(os.getpid())}}])
        answer = {"uid": request["uid"], "allowed": True, "patchType": "JSONPatch"}
        answer["patch"] = base64.b64encode(patch.encode()).decode()
        self.send_response(200)
        self.end_headers()
        self.wfile.write(
            json.dumps({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": answer}).encode()
        )


server = HTTPServer(("127.0.0.1", int(port)), Webhook)
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain(f"{certificates}/tls.crt", f"{certificates}/tls.key")
server.socket = tls.wrap_socket(server.socket, server_side=True)
print("serving", flush=True)
server.serve_forever()
