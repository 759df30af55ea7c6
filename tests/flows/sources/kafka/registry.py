"""A schema registry on loopback, with the routes that a reader uses."""

import json
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread
from urllib.parse import parse_qs, urlsplit
from uuid import UUID

from google.protobuf import text_format
from google.protobuf.descriptor_pb2 import FileDescriptorProto

LOGIN = "reader:hunter2-of-the-registry"


class MockRegistry(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.properties = {
            "schema.registry.url": f"http://127.0.0.1:{self.server_port}",
            "basic.auth.user.info": LOGIN,
        }
        self.answers, self.failures, self.asked = {}, [], []
        self._count = 0
        Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def add(self, schema, kind=None, references=None):
        """Return the bytes that a serializer puts before a value. `references` has such bytes by name."""
        self._count += 1
        listed = [
            {"name": name, "subject": f"s{int.from_bytes(framing)}", "version": 1}
            for name, framing in (references or {}).items()
        ]
        answer = {"schema": schema, "references": listed} | ({"schemaType": kind} if kind else {})
        self.answers[f"/schemas/ids/{self._count}"] = answer
        self.answers[f"/schemas/guids/{UUID(int=self._count)}"] = answer
        version = {"subject": f"s{self._count}", "version": 1, "id": self._count}
        self.answers[f"/subjects/s{self._count}/versions/1"] = answer | version
        return self._count.to_bytes(5)

    def add_protobuf(self, descriptor, references=None):
        file = text_format.Parse(f'name: "default" syntax: "proto3" {descriptor}', FileDescriptorProto())
        return self.add(b64encode(file.SerializeToString()).decode(), "PROTOBUF", references)

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        self.server.asked.append(url.path)
        status, answer = 200, self.server.answers.get(url.path)
        for subject in parse_qs(url.query).get("subject", ()):
            answer = self.server.answers.get((url.path, subject), answer)
        if self.headers["Authorization"] != f"Basic {b64encode(LOGIN.encode()).decode()}":
            status, answer = 401, {"error_code": 401, "message": "Unauthorized"}
        elif self.server.failures:
            status = self.server.failures.pop()
            answer = {"error_code": status, "message": "Failed"}
        elif answer is None:
            status, answer = 404, {"error_code": 40403, "message": "Schema not found"}
        elif answer.get("schemaType") == "PROTOBUF" and "format=serialized" not in url.query:
            answer = answer | {"schema": 'syntax = "proto3";'}
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_):
        pass
