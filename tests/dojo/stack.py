"""A `remit dev` of its own, and a client for its API."""

import json
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

from benchmark import Json

START_SECONDS = 120
TOKEN_SECONDS = 3600


@dataclass(frozen=True)
class Client:
    url: str
    token: str

    def get(self, path: str) -> Json:
        return self._request("GET", path, None)

    def post(self, path: str, body: Json) -> Json:
        return self._request("POST", path, json.dumps(body))

    def _request(self, method: str, path: str, body: str | None) -> Json:
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        with closing(HTTPConnection(urlsplit(self.url).netloc, timeout=120)) as connection:
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            text = response.read().decode()
        if response.status >= 300:
            raise RuntimeError(f"{method} {path} got {response.status}: {text}")
        answer: Json = json.loads(text)
        return answer


@dataclass(frozen=True)
class Stack:
    binary: Path
    folder: str
    url: str

    def create_tenant(self, name: str, manifest: Json) -> Client:
        """Returns the client of an ordinary user there."""
        self._client("--operator").post("/v1/tenants", {"name": name, "admins": ["user:ada"]})
        self._client("--tenant", name, "user:ada").post("/v1/apply", manifest)
        return self._client("--tenant", name, "user:emma")

    def _client(self, *whose: str) -> Client:
        command = [str(self.binary), "token", "--dir", self.folder, "--ttl", str(TOKEN_SECONDS), *whose]
        return Client(self.url, subprocess.check_output(command, text=True).strip())


@contextmanager
def start(binary: Path) -> Iterator[Stack]:
    with TemporaryDirectory(prefix="remit-dojo-") as folder:
        command = [str(binary), "dev", "--dir", folder, "--port", "0", "--workers", "1"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as dev:
            try:
                yield Stack(binary, folder, _await_url(dev, Path(folder, "dev.json")))
            finally:
                dev.terminate()


def _await_url(dev: subprocess.Popen[bytes], ready: Path) -> str:
    deadline = time.monotonic() + START_SECONDS
    while not ready.exists():
        if dev.poll() is not None:
            raise RuntimeError(f"`remit dev` ended with status {dev.returncode}")
        if time.monotonic() > deadline:
            raise RuntimeError(f"`remit dev` was not ready in {START_SECONDS} seconds")
        time.sleep(0.1)
    return str(json.loads(ready.read_text())["url"])
