"""Runs schemathesis against a server of its own, with the settings in `api_fuzzing/`.

Arguments go to `schemathesis run`: `--max-examples 200` makes a longer run.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from server import Server, serve

SETTINGS = Path(__file__).resolve().with_name("api_fuzzing")


def make_things(server: Server, prefix: str) -> dict[str, str]:
    """Returns their ids, by the variables that `requests.toml` has for them."""
    sandbox = server.create_sandbox({"seed": 1, "on_expiry": "pause"})
    server.call("PUT", f"{sandbox}/files/sample.txt", b"text")
    server.call("POST", f"{sandbox}/run", {"code": "kept = 1"})
    return {
        f"{prefix}SANDBOX": sandbox.rpartition("/")[2],
        f"{prefix}TURN": server.call("POST", f"{sandbox}/turns")["id"],
        f"{prefix}CHECKPOINT": server.call("POST", f"{sandbox}/checkpoints")["id"],
        f"{prefix}ARTIFACT": server.call("POST", f"{sandbox}/artifacts", {"path": "sample.txt"})["id"],
    }


def fuzz(settings: str, prefixes: list[str]) -> dict[str, bool]:
    """Returns whether each operation ever succeeded."""
    with serve() as server, tempfile.TemporaryDirectory() as folder:
        variables = os.environ | {"SCHEMATHESIS_HOOKS": str(SETTINGS / "hooks.py"), "no_proxy": "*"}
        for prefix in prefixes:
            variables |= make_things(server, prefix)
        paths = server.call("GET", "/openapi.json")["paths"]
        document = f"http://{server.connection.host}:{server.connection.port}/openapi.json"
        command = ["schemathesis", "--config-file", str(SETTINGS / settings), "run", document, *sys.argv[1:]]
        if subprocess.run(command, cwd=folder, env=variables, check=False).returncode:
            sys.exit(1)
        succeeded = Path(folder, "succeeded").read_text().splitlines()
    labels = [f"{method.upper()} {path}" for path, item in paths.items() for method in item]
    return {label: label in succeeded for label in labels}


# An operator's settings could give the server keys, or let it reach the web.
for name in [name for name in os.environ if name.startswith("BELLJAR_") and name != "BELLJAR_CACHE"]:
    del os.environ[name]
alone = fuzz("requests.toml", ["", "DOOMED_", "SPARE_", "UPDATED_"])
in_sequence = fuzz("sequences.toml", [])
# Only a fetch from the web waits for approval.
if missed := {label for label in alone if not alone[label] and not in_sequence[label]} - {"POST /v1/approvals/{id}"}:
    sys.exit(f"These were only ever refused, so little of them was tested: {sorted(missed)}")
