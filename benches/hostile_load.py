"""Measures `/healthz` and one well-behaved sandbox, while twenty others take all that they can.

Prints a Markdown table, and fails if a target is missed.
"""

import contextlib
import os
import statistics
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from server import BusyError, Server, check, serve

NEIGHBOURS, SECONDS, BUDGET = 20, 15, 2 << 30
SLOWEST_PROBE_MS, LEAST_OF_SHARE, MOST_OF_BUDGET = 50, 0.75, 1.25

HOARD = """
hoard = []
while True:
    try:
        hoard.append(b"x" * 4_000_000)
    except MemoryError:
        sum(range(100_000))
"""
# These pages are the image's, so writing to them asks nobody for memory.
SCRIBBLE = """
import multiprocessing, numpy
from _belljar.heap import view
def scribble():
    while True: numpy.asarray(view(48 << 20, 120 << 20))[::4096] += 0
for _ in range(30): multiprocessing.Process(target=scribble).start()
scribble()
"""
LOADS = {"Spinning": "while True: pass", "Hoarding memory": HOARD, "Forking and writing to their images": SCRIBBLE}
WORK = "ballast = b'x' * 30_000_000\nprint(sum(range(2_000_000)) + len(ballast))\ndel ballast"


def misbehave(client: Server, code: str, done: threading.Event) -> None:
    sandbox = client.create_sandbox()
    while not done.is_set():
        with contextlib.suppress(BusyError):
            client.call("POST", f"{sandbox}/run", {"code": code, "timeout": SECONDS / 3})


def probe(client: Server, done: threading.Event) -> list[float]:
    times = []
    while not done.wait(0.01):
        started = time.perf_counter()
        client.call("GET", "/healthz")
        times.append((time.perf_counter() - started) * 1000)
    return times


def behave(server: Server) -> tuple[int, float]:
    """Returns how many calls it made, and how many cores they had."""
    calls, busy, started = 0, 0.0, time.perf_counter()
    while time.perf_counter() < started + SECONDS:
        execution = server.call("POST", "/v1/run", {"code": WORK})
        check("the well-behaved cell", execution["stdout"] or execution["error"], "2000029000000\n")
        calls, busy = calls + 1, busy + execution["usage"]["cpu_ms"] / 1000
    return calls, busy / (time.perf_counter() - started)


def withstand(title: str, code: str) -> bool:
    done = threading.Event()
    with serve("--memory-budget", str(BUDGET)) as server, ThreadPoolExecutor(NEIGHBOURS + 1) as pool:
        with server.watching_memory() as readings:
            neighbours = [pool.submit(misbehave, server.another_client(), code, done) for _ in range(NEIGHBOURS)]
            probing = pool.submit(probe, server.another_client(), done)
            try:
                time.sleep(2)
                calls, cores = behave(server)
            finally:
                done.set()
        for neighbour in neighbours:
            neighbour.result()
    p99 = statistics.quantiles(probing.result(), n=100)[98]
    share, memory = cores / (len(os.sched_getaffinity(0)) / (NEIGHBOURS + 1)), max(readings) / BUDGET
    print(f"| {title} | {p99:.1f} | {calls} | {share:.2f} | {memory:.2f} |")
    return p99 < SLOWEST_PROBE_MS and share >= LEAST_OF_SHARE and memory <= MOST_OF_BUDGET


def main() -> int:
    print("| The twenty | `/healthz` p99, ms | The other's calls | Of its share of the cores | Peak, of the budget |")
    print("|---|---|---|---|---|")
    met = [withstand(title, code) for title, code in LOADS.items()]
    print(f"| Target | {SLOWEST_PROBE_MS} | All right | {LEAST_OF_SHARE} | {MOST_OF_BUDGET} |")
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
