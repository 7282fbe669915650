"""belljar and its peers, each behind one way of being timed."""

import contextlib
import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from jobs import Job
from jupyter_client.manager import start_new_kernel
from server import Server

Run = Callable[[str], str]


class Sample(NamedTuple):
    stdout: str
    seconds_to_answer: float
    seconds_to_clear: float


@dataclass(frozen=True)
class Contender:
    name: str
    take: Callable[[Job, int, float], list[Sample]]
    """Runs a job so many times, resting for so many seconds before each."""


@contextlib.contextmanager
def library(name: str, *command: str) -> Iterator[Contender]:
    """One that times itself, in a process of its own."""

    def take(job: Job, count: int, rest: float) -> list[Sample]:
        order = {"code": job.code, "is_new": job.is_new, "count": count, "rest_seconds": rest}
        print(json.dumps(order), file=timer.stdin, flush=True)
        assert timer.stdout
        return [Sample(*sample) for sample in json.loads(timer.stdout.readline())]

    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as timer:
        yield Contender(name, take)


@contextlib.contextmanager
def remote(name: str, start: Callable[[], contextlib.AbstractContextManager[Run]]) -> Iterator[Contender]:
    """One that is timed from here, as its clients would find it."""

    def sample(job: Job, rest: float) -> Sample:
        time.sleep(rest)
        started = time.perf_counter()
        with start() if job.is_new else contextlib.nullcontext(live) as run:
            stdout = run(job.code)
            answered = time.perf_counter() - started
        return Sample(stdout, answered, time.perf_counter() - started)

    with start() as live:
        yield Contender(name, lambda job, count, rest: [sample(job, rest) for _ in range(count)])


@contextlib.contextmanager
def sandbox(server: Server) -> Iterator[Run]:
    path = server.create_sandbox({"keep_alive": 3600})
    yield partial(server.output_of, path)
    server.call("DELETE", path)


@contextlib.contextmanager
def kernel() -> Iterator[Run]:
    def run(code: str) -> str:
        texts: list[str] = []
        client.execute_interactive(code, output_hook=lambda message: texts.append(message["content"].get("text", "")))
        return "".join(texts)

    manager, client = start_new_kernel(stderr=subprocess.DEVNULL)
    try:
        yield run
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


@contextlib.contextmanager
def process() -> Iterator[Run]:
    yield lambda code: subprocess.check_output([sys.executable, "-c", code], text=True)
