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
    yield None
    made = []
    for number in range(count):
        made.append(server.create_sandbox())
        server.output_of(made[-1], f"number = {number}")
    yield "Sandboxes, started"
    for number, sandbox in enumerate(made):
        check(sandbox, server.output_of(sandbox, "print(number)"), f"{number}\n")
    yield "Sandboxes, called"
    for sandbox in made:
        server.call("DELETE", sandbox)
    yield "Sandboxes, deleted"


@dataclass
class Job:
    steps: Steps
    count: int


JOBS = [Job(files, 5000), Job(contents, 20_000_000), Job(output, 20_000), Job(sandboxes, 200)]


def seconds_each(steps: Steps, count: int) -> dict[str, float]:
    # In a new server, which has none of these bytes saved already.
    with serve() as server:
        times, started = {}, 0.0
        for title in steps(server, server.create_sandbox(), count):
            if title:
                times[title] = (time.perf_counter() - started) / count
            started = time.perf_counter()
        return times


def main() -> int:
    print("| Items | How many | µs each | With ten times as many | Ratio | Target |\n|---|---|---|---|---|---|")
    ratios = []
    for job in JOBS:
        rounds = [[seconds_each(job.steps, job.count * factor) for factor in (1, 10)] for _ in range(ROUNDS)]
        for title in rounds[0][0]:
            few, many = (statistics.median(it[title] for it in column) * 1e6 for column in zip(*rounds, strict=True))
            ratios.append(many / few)
            print(f"| {title} | {job.count:,} | {few:.3g} | {many:.3g} | {many / few:.2f} | {MOST_GROWTH} |")
    return 0 if max(ratios) <= MOST_GROWTH else 1


if __name__ == "__main__":
    sys.exit(main())
