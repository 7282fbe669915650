"""Times checkpoints, forks and wakes over HTTP, and checks every answer.

Prints Markdown tables, and fails if a target is missed.
"""

import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

from jupyter_client.manager import start_new_kernel
from server import Server, serve

T = TypeVar("T")

FILE_BYTES = 100_000
FEW, MANY = 10, 10_000
MAKE_FILES = """
import os, pathlib
for n in range({count}): pathlib.Path(f"{{n}}.bin").write_bytes(os.urandom({size}))
"""

# 100 MB that does not compress.
MAKE_FRAME = """
import numpy as np, pandas as pd
frame = pd.DataFrame(np.random.default_rng(0).random((1_250_000, 10)), columns=list("abcdefghij"))
"""
READ_VALUE = "print(frame.loc[1_000_000, 'h'])"
ROUNDS, FORKS_A_ROUND, LIVE_FORKS = 7, 10, 100

WORK = "total = 0\nfor n in range(3_000_000): total += n * n % 7\nprint(total)"


def timed(action: Callable[[], T]) -> tuple[float, T]:
    """In milliseconds."""
    started = time.perf_counter()
    result = action()
    return (time.perf_counter() - started) * 1000, result


def run(server: Server, sandbox: str, code: str) -> str:
    execution = server.call("POST", f"{sandbox}/run", {"code": code, "timeout": 600})
    if execution["status"] != "ok":
        raise AssertionError(execution)
    return str(execution["stdout"])


def row(what: str, ours: float, peer: str, theirs: float, target: str) -> None:
    print(f"| {what} | {ours:.1f} | {peer} | {theirs:.1f} | {ours / theirs:.3f} | {target} |")


def checkpoint_after_one_change(server: Server) -> bool:
    sandboxes = {count: server.create_sandbox() for count in (FEW, MANY)}
    for count, sandbox in sandboxes.items():
        run(server, sandbox, MAKE_FILES.format(count=count, size=FILE_BYTES))
        server.call("POST", f"{sandbox}/checkpoints")

    def change_and_time(sandbox: str, change: int) -> float:
        server.call("PUT", f"{sandbox}/files/{change % FEW}.bin", f"{sandbox}{change}".encode().ljust(FILE_BYTES, b"x"))
        elapsed, checkpoint = timed(lambda: server.call("POST", f"{sandbox}/checkpoints"))
        hashes.add(checkpoint["files_hash"])
        return elapsed

    hashes: set[str] = set()
    turns = [[change_and_time(sandbox, change) for sandbox in sandboxes.values()] for change in range(100)]
    if len(hashes) != 200:
        raise AssertionError("a checkpoint missed its change")
    few, many = (statistics.median(times) for times in zip(*turns, strict=True))
    row(f"Checkpoint, one file of {MANY:,} changed", many, f"One of {FEW}", few, "2")
    for sandbox in sandboxes.values():
        server.call("DELETE", sandbox)
    return bool(many <= 2 * few)


def in_new_kernel(code: str) -> tuple[float, str]:
    printed: list[str] = []
    started = time.perf_counter()
    manager, client = start_new_kernel(stderr=subprocess.DEVNULL)
    client.execute_interactive(code, output_hook=lambda message: printed.append(message["content"].get("text", "")))
    elapsed = (time.perf_counter() - started) * 1000
    client.stop_channels()
    manager.shutdown_kernel(now=True)
    return elapsed, "".join(printed)


def proportional_bytes(server: Server) -> int:
    """Mapped files count too, once each, and so do page tables."""
    rollup, status = (Path(f"/proc/{server.pid}/{name}").read_text() for name in ("smaps_rollup", "status"))
    return sum(int(size) * 1024 for size in re.findall(r"\b(?:Pss|SwapPss|VmPTE):\s+(\d+)", rollup + status))


def fork_a_frame(server: Server, pickle: Path) -> bool:
    _, expected = in_new_kernel(f"{MAKE_FRAME}\nframe.to_pickle({str(pickle)!r})\n{READ_VALUE}")
    parent = server.create_sandbox()
    run(server, parent, MAKE_FRAME)
    saving, checkpoint = timed(lambda: server.call("POST", f"{parent}/checkpoints"))

    def read_value(sandbox: str) -> str:
        if run(server, sandbox, READ_VALUE) != expected:
            raise AssertionError("a fork has the wrong value")
        return sandbox

    def fork_and_read() -> str:
        return read_value(server.create_sandbox({"from": checkpoint["id"]}))

    before = proportional_bytes(server)
    forks = [timed(fork_and_read) for _ in range(LIVE_FORKS)]
    added = proportional_bytes(server) - before
    for _, fork in forks:
        run(server, fork, "frame.h.max()")
    added_with_work = proportional_bytes(server) - before
    if not all(server.call("GET", fork)["in_memory"] for _, fork in forks):
        raise AssertionError("a fork left memory before it was measured")
    for _, fork in forks:
        server.call("DELETE", fork)

    ours, theirs = [], []
    for _ in range(ROUNDS):
        elapsed, printed = in_new_kernel(f"import pandas as pd\nframe = pd.read_pickle({str(pickle)!r})\n{READ_VALUE}")
        if printed != expected:
            raise AssertionError("the kernel has the wrong value")
        theirs.append(elapsed)
        for _ in range(FORKS_A_ROUND):
            elapsed, fork = timed(fork_and_read)
            ours.append(elapsed)
            server.call("DELETE", fork)
    forking, kernel = statistics.median(ours), statistics.median(theirs)
    peer = "A new kernel loads its pickle"
    row("Fork a 100 MB DataFrame, and read a value", forking, peer, kernel, "0.1")
    row("The first such fork", forks[0][0], peer, kernel, "")
    row("Taking that checkpoint", saving, peer, kernel, "")
    print(f"\n{LIVE_FORKS} such forks add {added / 1e6:.0f} MB (target: 500).")
    print(f"Once each has also found a column's maximum, they add {added_with_work / 1e6:.0f} MB.")
    return forking < kernel / 10 and added < 500e6


def wake(server: Server) -> None:
    sandbox = server.create_sandbox()
    run(server, sandbox, "import pandas as pd; total = pd.Series(range(100)).sum()")

    def pause_and_time() -> float:
        server.call("POST", f"{sandbox}/pause")
        elapsed, printed = timed(lambda: run(server, sandbox, "print(total)"))
        if printed != "4950\n":
            raise AssertionError(printed)
        return elapsed

    ours = statistics.median(pause_and_time() for _ in range(50))
    row("A cell in a paused sandbox", ours, "One in a new kernel", in_new_kernel("print(4950)")[0], "")


def metering(server: Server) -> None:
    sandboxes = server.create_sandbox({"seed": 1}), server.create_sandbox()
    turns = [[timed(partial(run, server, sandbox, WORK)) for sandbox in sandboxes] for _ in range(7)]
    if len({printed for turn in turns for _, printed in turn}) != 1:
        raise AssertionError("the answers differ")
    seeded, plain = (statistics.median(elapsed for elapsed, _ in times) for times in zip(*turns, strict=True))
    row("A Python loop, with a seed", seeded, "Without one", plain, "")


def main() -> int:
    print("| Job | Median, ms | Against | Median, ms | Ratio | At most |")
    print("|---|---|---|---|---|---|")
    with serve() as server:
        met = [checkpoint_after_one_change(server)]
        wake(server)
        metering(server)
    with serve() as server, tempfile.TemporaryDirectory() as folder:
        # So that the store already has Python's runtime, as it does after its first save.
        wake_up = server.create_sandbox()
        run(server, wake_up, "1")
        server.call("POST", f"{wake_up}/pause")
        met.append(fork_a_frame(server, Path(folder, "frame.pickle")))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
