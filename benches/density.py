"""Measures how many sandboxes with Python variables one server holds, and checks that each remembers its own."""

import statistics
import sys
import time

from contenders import kernel, remote
from jobs import FIRST_ANSWER
from server import Server, check, serve

RESIDENT, MOST_BYTES_EACH = 2000, 1_500_000
ALL, BUDGET, WAKING_LEAD = 10_000, 4 << 30, 30


def add_sandbox(server: Server, number: int) -> str:
    sandbox = server.create_sandbox({"keep_alive": 3600})
    server.output_of(sandbox, f"orders = {{n: str(n + {number}) for n in range(100)}}")
    return sandbox


def ask(server: Server, number: int, sandbox: str) -> float:
    """Returns the milliseconds that it took."""
    started = time.perf_counter()
    check(sandbox, server.output_of(sandbox, "print(orders[7])"), f"{number + 7}\n")
    return (time.perf_counter() - started) * 1000


def keep_resident(server: Server, sandboxes: list[str]) -> bool:
    before = server.own_bytes()
    sandboxes += [add_sandbox(server, number) for number in range(RESIDENT)]
    for number, sandbox in enumerate(sandboxes):
        check("in_memory", server.call("GET", sandbox)["in_memory"], expected=True)
        ask(server, number, sandbox)
    each = (server.own_bytes() - before) / RESIDENT
    print(f"{RESIDENT} resident sandboxes hold {each / 1e6:.2f} MB each (target: {MOST_BYTES_EACH / 1e6}),", end=" ")
    print(f"and {server.mappings()} mappings in all.")
    return each < MOST_BYTES_EACH


def keep_all(server: Server, sandboxes: list[str]) -> bool:
    wakings = []
    with server.watching_memory() as readings:
        sandboxes += [add_sandbox(server, number) for number in range(RESIDENT, ALL)]
        for number, sandbox in enumerate(sandboxes):
            is_away = not server.call("GET", sandbox)["in_memory"]
            milliseconds = ask(server, number, sandbox)
            wakings += [milliseconds] * is_away
    with remote("Jupyter", kernel) as jupyter:
        start = statistics.median(it.seconds_to_answer * 1000 for it in jupyter.take(FIRST_ANSWER, 7, 0))
    median, p99 = statistics.median(wakings), statistics.quantiles(wakings, n=100)[98]
    print(f"With {ALL}, the server held at most {max(readings) / 2**30:.2f} GiB (budget: {BUDGET >> 30}).")
    print(f"{len(wakings)} woke and answered in a median of {median:.1f} ms, and {p99:.1f} at p99:", end=" ")
    print(f"{start / p99:.0f}× faster than a kernel's {start:.0f} (target: {WAKING_LEAD}).")
    return max(readings) < BUDGET and start / p99 >= WAKING_LEAD


def main() -> int:
    with serve("--memory-budget", str(BUDGET), "--unload-after", "3600") as server:
        sandboxes: list[str] = []
        met = [keep_resident(server, sandboxes), keep_all(server, sandboxes)]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
