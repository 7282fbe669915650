"""Times belljar over HTTP beside a Jupyter kernel, in one run, and checks every answer.

Prints a Markdown table, and fails if a target is missed.
"""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from jupyter_client.manager import start_new_kernel
from server import Server, serve

GROUP_BY = """
import pandas as pd
sales = pd.DataFrame({"shop": ["a", "b", "c", "d"] * 250, "total": range(1000)})
print(sales.groupby("shop").total.sum().to_dict())
"""


@dataclass
class Job:
    title: str
    code: str
    stdout: str
    target_ratio: int


JOBS = [
    Job("New sandbox, `print(1+1)`", "print(1+1)", "2\n", 100),
    Job("New sandbox, pandas group-by", GROUP_BY, "{'a': 124500, 'b': 124750, 'c': 125000, 'd': 125250}\n", 40),
]
ROUNDS, SANDBOXES_A_ROUND = 10, 30
IDLE_SANDBOXES, IDLE_TARGET_BYTES = 300, 2_000_000


def start_and_run_sandbox(server: Server, job: Job) -> Callable[[], object]:
    """Returns what ends the sandbox, which is not timed."""
    sandbox = server.create_sandbox()
    check(job, server.call("POST", f"{sandbox}/run", {"code": job.code})["stdout"])
    return lambda: server.call("DELETE", sandbox)


def start_and_run_kernel(job: Job) -> Callable[[], object]:
    manager, client = start_new_kernel(stderr=subprocess.DEVNULL)
    printed: list[str] = []
    client.execute_interactive(job.code, output_hook=lambda message: printed.append(message["content"].get("text", "")))
    check(job, "".join(printed))

    def stop() -> None:
        client.stop_channels()
        manager.shutdown_kernel(now=True)

    return stop


def check(job: Job, stdout: str) -> None:
    if stdout != job.stdout:
        raise AssertionError(f"{job.title} printed {stdout!r}")


def milliseconds(start_and_run: Callable[[Job], Callable[[], object]], job: Job) -> float:
    started = time.perf_counter()
    stop = start_and_run(job)
    elapsed = time.perf_counter() - started
    stop()
    return elapsed * 1000


def compare(server: Server, job: Job) -> bool:
    ours: list[float] = []
    theirs: list[float] = []
    # They take turns, so that whatever else the machine is doing slows both.
    for _ in range(ROUNDS):
        theirs.append(milliseconds(start_and_run_kernel, job))
        ours += [milliseconds(partial(start_and_run_sandbox, server), job) for _ in range(SANDBOXES_A_ROUND)]
    median, p99 = statistics.median(ours), statistics.quantiles(ours, n=100)[98]
    kernel = statistics.median(theirs)
    print(f"| {job.title} | {median:.2f} | {p99:.2f} | {kernel:.0f} | {kernel / median:.0f}× | {job.target_ratio}× |")
    return kernel / median >= job.target_ratio


def idle_memory(server: Server) -> bool:
    before = server.own_bytes()
    for _ in range(IDLE_SANDBOXES):
        start_and_run_sandbox(server, JOBS[0])
    each = (server.own_bytes() - before) / IDLE_SANDBOXES
    print(f"\nAn idle sandbox that has run a cell holds {each / 1e6:.2f} MB (target: {IDLE_TARGET_BYTES / 1e6:.0f}).")
    return each < IDLE_TARGET_BYTES


def main() -> int:
    print("| Job | belljar median, ms | p99, ms | Jupyter median, ms | Faster by | Target |")
    print("|---|---|---|---|---|---|")
    with serve() as server:
        met = [compare(server, job) for job in JOBS]
    # In a new server, which has no freed memory to reuse.
    with serve() as server:
        met.append(idle_memory(server))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
