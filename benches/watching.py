"""Measures a cell that prints a lot, while watchers of its events have stopped reading.

Prints a Markdown table, and fails if they make it take half as long again.
"""

import http.client
import statistics
import sys
import time

from server import Server, serve

WATCHERS = 50
ROUNDS = 30
CODE = "for n in range(20_000): print(n, 'x' * 90, flush=True)"


def stall_watcher(server: Server, sandbox: str) -> http.client.HTTPConnection:
    connection = http.client.HTTPConnection(server.connection.host, server.connection.port)
    connection.request("GET", f"{sandbox}/events")
    return connection


def milliseconds(server: Server, sandbox: str) -> float:
    started = time.perf_counter()
    execution = server.call("POST", f"{sandbox}/run", {"code": CODE})
    if not execution["stdout"].endswith(f"19999 {'x' * 90}\n"):
        raise AssertionError(execution["error"])
    return (time.perf_counter() - started) * 1000


def main() -> int:
    with serve() as server:
        watched, alone = server.create_sandbox(), server.create_sandbox()
        watchers = [stall_watcher(server, watched) for _ in range(WATCHERS)]
        times = [(milliseconds(server, watched), milliseconds(server, alone)) for _ in range(ROUNDS)]
        for watcher in watchers:
            watcher.close()
    stalled, unwatched = (statistics.median(column) for column in zip(*times, strict=True))
    print(f"| With {WATCHERS} stalled watchers, ms | With none, ms | Ratio | Target |\n|---|---|---|---|")
    print(f"| {stalled:.0f} | {unwatched:.0f} | {stalled / unwatched:.2f} | 1.5 |")
    return 0 if stalled < unwatched * 1.5 else 1


if __name__ == "__main__":
    sys.exit(main())
