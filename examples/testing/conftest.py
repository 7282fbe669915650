import subprocess

import httpx
import pytest


@pytest.fixture(scope="session")
def belljar(tmp_path_factory):
    subprocess.run(["belljar", "setup", "--seeded", "python"], check=True)
    command = ["belljar", "serve", "--listen", "127.0.0.1:0", "--data", tmp_path_factory.mktemp("belljar")]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = server.stderr.readline().split()[-1]  # "belljar is listening on http://…"
            with httpx.Client(base_url=f"{address}/v1", timeout=120, trust_env=False) as client:
                yield client
        finally:
            server.terminate()


@pytest.fixture(scope="session")
def loaded(belljar):
    """A checkpoint with the data loaded, made once."""
    sandbox = belljar.post("sandboxes", json={"seed": 42}).raise_for_status().json()["id"]
    belljar.put(f"sandboxes/{sandbox}/files/sales.csv", content="shop,total\na,3\nb,4\na,5\n").raise_for_status()
    code = "import pandas as pd; sales = pd.read_csv('sales.csv')"
    assert belljar.post(f"sandboxes/{sandbox}/run", json={"code": code}).json()["status"] == "ok"
    return belljar.post(f"sandboxes/{sandbox}/checkpoints").raise_for_status().json()["id"]


@pytest.fixture
def run(belljar, loaded):
    """Runs code in a fork of its own, so that no test sees what another did."""
    sandbox = belljar.post("sandboxes", json={"from": loaded}).raise_for_status().json()["id"]

    def run(code, **options):
        return belljar.post(f"sandboxes/{sandbox}/run", json={"code": code, **options}).raise_for_status().json()

    yield run
    belljar.delete(f"sandboxes/{sandbox}")
