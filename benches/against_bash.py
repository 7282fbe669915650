"""Times the terminal over HTTP beside this machine's own bash and tools, and checks that they agree.

Prints a Markdown table, and fails if a target is missed.
"""

import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from server import Server, serve

LOG_BYTES = 20_000_000
GROWTH_TARGET_MB = 8


@dataclass
class Job:
    command: str
    rounds: int
    target_ratio: int | None


JOBS = [
    Job("echo hi", 300, 2),
    Job("grep -c 'ERROR.*timeout' app.log", 9, 4),
    Job("sed 's/user=[0-9]*/user=x/' app.log | cksum", 5, 4),
    Job("sort app.log | cksum", 5, 4),
    Job("gawk '{ sum[$3] += $6 } END { print sum[\"ERROR\"] }' app.log", 5, 4),
    Job("grep -v DEBUG app.log | sed 's/user=//' | sort -k4,4 | gawk '{ n += $6 } END { print n }'", 5, 4),
    Job("for i in {1..200}; do /bin/true; done", 9, None),
    Job("for ((i = 0; i < 100000; i++)); do :; done", 5, None),
    Job("while :; do :; done & head -c 100M /dev/zero | cat | wc -c; kill $!", 3, None),
    Job("head -c 1G /dev/zero | cat | wc -c", 3, None),
]


def log_file() -> bytes:
    pick = random.Random(1)
    levels, events = ["DEBUG", "INFO", "INFO", "WARN", "ERROR"], ["served", "timeout", "déjà vu", "cache miss"]
    lines: list[bytes] = []
    size = 0
    while size < LOG_BYTES:
        moment = time.strftime("%F %T", time.gmtime(1_700_000_000 + pick.randrange(10**7)))
        request = f"user={pick.randrange(10**5)} /api/items/{pick.randrange(10**4)} {pick.randrange(2000)}"
        lines.append(f"{moment} {pick.choice(levels)} {request} {pick.choice(events)}\n".encode())
        size += len(lines[-1])
    return b"".join(lines)


def in_sandbox(server: Server, sandbox: str, command: str) -> str:
    return server.output_of(sandbox, command, "bash")


def natively(folder: str, command: str) -> str:
    environment = {"PATH": os.environ["PATH"], "LANG": "C.UTF-8"}
    return subprocess.check_output(["bash", "-c", command], cwd=folder, env=environment, text=True)


def compare(job: Job, ours: Callable[[str], str], theirs: Callable[[str], str]) -> bool:
    times: tuple[list[float], list[float]] = [], []
    outputs = set()
    # They take turns, so that whatever else the machine is doing slows both.
    for _ in range(job.rounds):
        for run, taken in zip((ours, theirs), times, strict=True):
            started = time.perf_counter()
            outputs.add(run(job.command))
            taken.append((time.perf_counter() - started) * 1000)
    if len(outputs) != 1:
        raise AssertionError(f"{job.command} printed {outputs}")
    median, native = map(statistics.median, times)
    command, target = job.command.replace("|", "\\|"), f"{job.target_ratio}×" if job.target_ratio else ""
    print(f"| `{command}` | {median:.4g} | {native:.4g} | {median / native:.1f}× | {target} |")
    return job.target_ratio is None or median / native <= job.target_ratio


def growth_while_streaming(server: Server) -> bool:
    sandbox = server.create_sandbox()
    in_sandbox(server, sandbox, "true")
    with server.watching_memory() as readings:
        in_sandbox(server, sandbox, JOBS[-1].command)
    growth = (max(readings) - readings[0]) / 1e6
    print(f"\nWhile 1 GiB streamed, the server grew by {growth:.1f} MB (target: {GROWTH_TARGET_MB}).")
    return growth < GROWTH_TARGET_MB


def main() -> int:
    print("| Command | belljar median, ms | Native median, ms | Ratio | Target |")
    print("|---|---|---|---|---|")
    with serve() as server, tempfile.TemporaryDirectory() as folder:
        sandbox, log = server.create_sandbox(), log_file()
        Path(folder, "app.log").write_bytes(log)
        server.call("PUT", f"{sandbox}/files/app.log", log)
        met = [compare(job, partial(in_sandbox, server, sandbox), partial(natively, folder)) for job in JOBS]
    # In a new server, which has no freed memory to reuse.
    with serve() as server:
        met.append(growth_while_streaming(server))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
