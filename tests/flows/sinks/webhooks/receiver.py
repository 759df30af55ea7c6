"""An HTTP server on loopback that notes what it is sent."""

import base64
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

SECRET = "whsec_" + base64.b64encode(b"a key for tests, and for no more").decode()
TOKEN = "T0KEN"


class Request(NamedTuple):
    path: str
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Receiver:
    """Answers with each of `answers` in turn, as (status, headers) and maybe a body, then with 200."""

    def __init__(self):
        self.requests = []
        self.answers = []
        self.answering = threading.Event()  # clear it to make requests hang
        self.answering.set()
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["content-length"]))
                receiver.requests.append(Request(self.path, dict(self.headers), body))
                receiver.answering.wait()
                status, headers, *reply = receiver.answers.pop(0) if receiver.answers else (200, {})
                self.send_response(status)
                for name, value in headers.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(b"".join(reply))

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *_: None  # a client that has given up
        self.url = f"http://127.0.0.1:{self._server.server_port}/hook/{TOKEN}"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def alerts(self):
        """Every JSON message, with digests unfolded."""
        bodies = [request.json for request in self.requests]
        return [each for body in bodies for each in body["data"].get("messages", [body])]

    def close(self):
        self.answering.set()
        self._server.shutdown()
        self._server.server_close()
