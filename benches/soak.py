"""Takes one server through 100,000 sandboxes that end in every way, and fails unless it is left no larger."""

import json
import random
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from server import Server, check, serve

STAGES, SANDBOXES_A_STAGE, CLIENTS = 10, 10_000, 8
# Over the second stage's, by which time its bounded caches are full.
SLACK = {"MB": 24, "descriptors": 2, "mappings": 120}

ANSWERS = [("python", "print({0} * 2)"), ("javascript", "console.log({0} * 2)"), ("bash", "echo $(({0} * 2))")]
ENDLESS = [
    ("python", "while True: pass"),
    ("python", "import time; time.sleep(99)"),
    ("javascript", "while (true) console.log(1)"),
    ("bash", "sleep 99 & yes | cat"),
]


def answer(client: Server, pick: random.Random, sandbox: str) -> None:
    (language, code), number = pick.choice(ANSWERS), pick.randrange(10**6)
    check(code, client.output_of(sandbox, code.format(number), language), f"{number * 2}\n")


def time_out(client: Server, pick: random.Random, sandbox: str) -> None:
    language, code = pick.choice(ENDLESS)
    execution = client.call("POST", f"{sandbox}/run", {"language": language, "code": code, "timeout": 0.005})
    check(code, execution["status"], "timeout")


def hang_up(client: Server, pick: random.Random, sandbox: str) -> None:
    language, code = pick.choice(ENDLESS)
    body = json.dumps({"language": language, "code": code})
    method, path, missing = pick.choice([("POST", "run", 0), ("PUT", "files/cut", 9), ("GET", "events", 0)])
    head = f"{method} {sandbox}/{path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body) + missing}\r\n"
    with socket.create_connection((client.connection.host, client.connection.port)) as connection:
        connection.sendall(f"{head}Accept: {pick.choice(['*/*', 'text/event-stream'])}\r\n\r\n{body}".encode())
        time.sleep(pick.uniform(0, 0.004))


def crash(client: Server, _: random.Random, sandbox: str) -> None:
    check("abort", client.call("POST", f"{sandbox}/run", {"code": "import os; os.abort()"})["status"], "crashed")


def pause_and_wake(client: Server, pick: random.Random, sandbox: str) -> None:
    client.output_of(sandbox, "kept = 7")
    client.call("POST", f"{sandbox}/pause")
    check("kept", client.output_of(sandbox, "print(kept)"), "7\n")


LIVES = {answer: 900, hang_up: 55, time_out: 30, crash: 10, pause_and_wake: 5}


def live(server: Server, seed: int) -> None:
    client, pick = server.another_client(), random.Random(seed)
    for life in pick.choices(list(LIVES), list(LIVES.values()), k=SANDBOXES_A_STAGE // CLIENTS):
        is_left_to_expire = life is answer and pick.random() < 0.5
        sandbox = client.create_sandbox({"keep_alive": 0 if is_left_to_expire else 60})
        life(client, pick, sandbox)
        if not is_left_to_expire:
            client.call("DELETE", sandbox)
    client.connection.close()


def holdings(server: Server) -> dict[str, int]:
    time.sleep(1)
    check("the list of sandboxes", server.another_client().call("GET", "/v1/sandboxes")["sandboxes"], [])
    return {"MB": server.own_bytes() // 10**6, "descriptors": server.descriptors(), "mappings": server.mappings()}


def main() -> int:
    print(f"| Sandboxes | {' | '.join(SLACK)} |\n|---|---|---|---|")
    stages = []
    with serve() as server, ThreadPoolExecutor(CLIENTS) as pool:
        for stage in range(STAGES):
            list(pool.map(partial(live, server), range(stage * CLIENTS, (stage + 1) * CLIENTS)))
            stages.append(holdings(server))
            print(f"| {(stage + 1) * SANDBOXES_A_STAGE:,} | {' | '.join(map(str, stages[-1].values()))} |", flush=True)
    return 0 if all(stages[-1][name] <= stages[1][name] + slack for name, slack in SLACK.items()) else 1


if __name__ == "__main__":
    sys.exit(main())
