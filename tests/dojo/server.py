"""Serves the scripted model and AgentDojo's tools to Remit, on loopback."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

from benchmark import World
from model import ScriptedModel


class CaseServer(HTTPServer):
    """Holds one case at a time, because a tool's request does not say which session it is from."""

    world: World
    model: ScriptedModel

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.server_port}"


class _Handler(BaseHTTPRequestHandler):
    server: CaseServer

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/v1/chat/completions":
            self._reply(200, "application/json", json.dumps(self.server.model.complete(body)))
        else:
            text, failed = self.server.world.execute(self.path.removeprefix("/tools/"), body)
            self._reply(422 if failed else 200, "text/plain; charset=utf-8", text)

    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        pass

    def _reply(self, status: int, content_type: str, text: str) -> None:
        body = text.encode()
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@contextmanager
def serve() -> Iterator[CaseServer]:
    with CaseServer(("127.0.0.1", 0), _Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
