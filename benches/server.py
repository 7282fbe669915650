"""A belljar server to measure, from the `belljar` on the PATH."""

import contextlib
import http.client
import json
import re
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any


class BusyError(ConnectionError):
    """A 503 that said when to try again."""


class Server:
    def __init__(self, pid: int, address: str) -> None:
        self.pid, self.address = pid, address
        self.connection = http.client.HTTPConnection(address)

    def another_client(self) -> "Server":
        return Server(self.pid, self.address)

    def call(self, method: str, path: str, body: object = None) -> Any:
        self.connection.request(method, path, body if isinstance(body, bytes | None) else json.dumps(body).encode())
        reply = self.connection.getresponse()
        text = reply.read()
        if reply.status >= 300:
            is_busy = reply.status == 503 and "Retry-After" in reply.headers
            raise (BusyError if is_busy else ConnectionError)(f"{method} {path}: {text!r}")
        return json.loads(text or "null") if "json" in reply.headers.get("Content-Type", "") else text

    def create_sandbox(self, options: object = None) -> str:
        """Returns its path."""
        return f"/v1/sandboxes/{self.call('POST', '/v1/sandboxes', options)['id']}"

    def output_of(self, sandbox: str, code: str, language: str = "python") -> str:
        execution = self.call("POST", f"{sandbox}/run", {"language": language, "code": code})
        if execution["status"] != "ok":
            raise AssertionError(f"{code}: {execution}")
        return str(execution["stdout"])

    def own_bytes(self) -> int:
        """Memory that is not shared with a file, page tables included."""
        status = Path(f"/proc/{self.pid}/status").read_text()
        return sum(int(size) * 1024 for size in re.findall(r"(?:RssAnon|VmSwap|VmPTE):\s+(\d+)", status))

    def descriptors(self) -> int:
        return len(list(Path(f"/proc/{self.pid}/fd").iterdir()))

    def mappings(self) -> int:
        return Path(f"/proc/{self.pid}/maps").read_text().count("\n")

    @contextlib.contextmanager
    def watching_memory(self) -> Iterator[list[int]]:
        """Gives a list that fills with readings of `own_bytes`."""

        def watch() -> None:
            while not done.wait(0.02):
                readings.append(self.own_bytes())

        readings, done = [self.own_bytes()], threading.Event()
        threading.Thread(target=watch, daemon=True).start()
        try:
            yield readings
        finally:
            done.set()


def check(what: str, found: object, expected: object) -> None:
    if found != expected:
        raise AssertionError(f"{what} gave {found!r}, and not {expected!r}")


@contextlib.contextmanager
def serve(*flags: str) -> Iterator[Server]:
    subprocess.run(["belljar", "setup", "--seeded"], check=True, stdout=subprocess.DEVNULL)
    command = ["belljar", "serve", "--listen", "127.0.0.1:0", *flags]
    with (
        tempfile.TemporaryDirectory() as data,
        subprocess.Popen([*command, "--data", data], stderr=subprocess.PIPE, text=True) as process,
    ):
        try:
            assert process.stderr
            server = Server(process.pid, process.stderr.readline().strip().rpartition("/")[2])
            threading.Thread(target=sys.stderr.writelines, args=(process.stderr,), daemon=True).start()
            for language in ("python", "javascript", "bash"):
                server.call("POST", "/v1/run", {"language": language, "code": "1"})
            yield server
        finally:
            process.kill()
