"""Measures what each file, byte, line or sandbox costs when there are ten times as many.

Prints a Markdown table, and fails if any costs half as much again.
"""

import random
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from server import Server, check, serve

ROUNDS, MOST_GROWTH = 3, 1.5
TIMED_SANDBOXES = 200

# It does a job with so many items in a new sandbox, and yields each step's title as that ends.
Steps = Callable[[Server, str, int], Iterator[str | None]]


def files(server: Server, sandbox: str, count: int) -> Iterator[str | None]:
    yield None
    server.output_of(sandbox, f"for n in range({count}):\n with open(f'file{{n}}', 'w') as file: file.write(str(n))")
    yield "Files, written by a cell"
    server.call("POST", f"{sandbox}/checkpoints")
    yield "Files, checkpointed"
    check("find", server.output_of(sandbox, "find . -type f | xargs cat | wc -l; ls | wc -l", "bash"), f"0\n{count}\n")
    yield "Files, found and read by commands"


def contents(server: Server, sandbox: str, size: int) -> Iterator[str | None]:
    data = random.Random(size).randbytes(size)
    yield None
    server.call("PUT", f"{sandbox}/files/data", data)
    yield "Bytes, uploaded"
    check("wc", server.output_of(sandbox, "cat data | tee copy | wc -c", "bash"), f"{size}\n")
    yield "Bytes, copied by commands"
    server.call("POST", f"{sandbox}/checkpoints")
    yield "Bytes, checkpointed"
    check("a download", server.call("GET", f"{sandbox}/files/copy") == data, expected=True)
    yield "Bytes, downloaded"


def output(server: Server, sandbox: str, lines: int) -> Iterator[str | None]:
    yield None
    printed = server.output_of(sandbox, f"for n in range({lines}): print('line', n)")
    check("the last line", printed.splitlines()[-1], f"line {lines - 1}")
    yield "Lines, printed"


def sandboxes(server: Server, _: str, count: int) -> Iterator[str | None]:
    """Times as many at both sizes. Or only the larger would last long enough to meet the background's saves."""

    def start(number: int) -> str:
        sandbox = server.create_sandbox()
        server.output_of(sandbox, f"number = {number}")
        return sandbox

    def wait_for_saves(made: list[str]) -> None:
        for sandbox in made:
            while not server.call("GET", sandbox)["saved"]:
                time.sleep(0.05)

    wait_for_saves([start(number) for number in range(count)])
    yield None
    made = [start(number) for number in range(TIMED_SANDBOXES)]
    yield "Sandboxes, started"
    wait_for_saves(made)
    yield None
    for number, sandbox in enumerate(made):
        check(sandbox, server.output_of(sandbox, "print(number)"), f"{number}\n")
    yield "Sandboxes, called"
    for sandbox in made:
        server.call("POST", f"{sandbox}/checkpoints")
    yield "Sandboxes, checkpointed"
    for sandbox in made:
        server.call("DELETE", sandbox)
    yield "Sandboxes, deleted"


@dataclass
class Job:
    steps: Steps
    count: int
    timed: int | None = None
    """How many items each step has, if that is not all of them."""


JOBS = [Job(files, 5000), Job(contents, 20_000_000), Job(output, 20_000), Job(sandboxes, 200, TIMED_SANDBOXES)]


def seconds_each(job: Job, count: int) -> dict[str, float]:
    # In a new server, which has none of these bytes saved already.
    with serve() as server:
        times, started = {}, 0.0
        for title in job.steps(server, server.create_sandbox(), count):
            if title:
                times[title] = (time.perf_counter() - started) / (job.timed or count)
            started = time.perf_counter()
        return times


def main() -> int:
    print("| Items | How many | µs each | With ten times as many | Ratio | Target |\n|---|---|---|---|---|---|")
    ratios = []
    for job in JOBS:
        rounds = [[seconds_each(job, job.count * factor) for factor in (1, 10)] for _ in range(ROUNDS)]
        for title in rounds[0][0]:
            few, many = (statistics.median(it[title] for it in column) * 1e6 for column in zip(*rounds, strict=True))
            ratios.append(many / few)
            print(f"| {title} | {job.count:,} | {few:.3g} | {many:.3g} | {many / few:.2f} | {MOST_GROWTH} |")
    return 0 if max(ratios) <= MOST_GROWTH else 1


if __name__ == "__main__":
    sys.exit(main())
