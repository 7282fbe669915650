import base64
import json
import socket

import httpx
import pytest
from composio import Composio
from composio.exceptions import BlockedInternalUrlError, ToolNotFoundError
from composio_client import AuthenticationError, NotFoundError
from harness import KEY, OTHER_KEY, Server

ACTIONS = ["CREATE_SANDBOX", "EXECUTE_CODE", "RUN_TERMINAL_CMD", "GET_FILE_CMD", "UPLOAD_FILE_CMD"]
BINARY = bytes(range(256)) * 5000
INLINE = {"name": "é.bin", "content": base64.b64encode(BINARY).decode()}


@pytest.fixture(scope="module")
def public_server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("public"), is_public=True) as server:
        yield server


@pytest.fixture
def connect(monkeypatch, tmp_path):
    def connect(server, key=KEY, moves_files=False):
        variables = {"COMPOSIO_BASE_URL": server.url, "COMPOSIO_API_KEY": key, "COMPOSIO_CACHE_DIR": str(tmp_path)}
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        options = {"dangerously_allow_auto_upload_download_files": moves_files, "file_upload_dirs": [str(tmp_path)]}
        return Composio(allow_tracking=False, **options)

    return connect


def execute(composio, action, **arguments):
    return composio.tools.execute(f"CODEINTERPRETER_{action}", arguments, user_id="someone", version="20250101_00")


def new_sandbox(composio):
    return execute(composio, "CREATE_SANDBOX")["data"]


def test_the_five_actions_are_listed_for_a_model(server, connect):
    tools = connect(server).tools

    def names(**selection):
        return [it["function"]["name"].removeprefix("CODEINTERPRETER_") for it in tools.get("someone", **selection)]

    assert names(toolkits=["CODEINTERPRETER"]) == ACTIONS
    assert names(tools=["CODEINTERPRETER_GET_FILE_CMD", "codeinterpreter_execute_code"]) == [
        "GET_FILE_CMD",
        "EXECUTE_CODE",
    ]
    assert (names(search="terminal cmd", limit=1), names(search="weather")) == (["RUN_TERMINAL_CMD"], [])
    upload = tools.get_raw_composio_tool_by_slug("CODEINTERPRETER_UPLOAD_FILE_CMD").input_parameters["properties"][
        "file"
    ]
    assert (upload["required"], list(upload["properties"])) == (["name", "content"], ["name", "content"])
    for selection in ({"toolkits": ["codeinterpreter", "github"]}, {"tools": ["python_context"]}):
        with pytest.raises(NotFoundError, match="belljar has only"):
            names(**selection)
    with pytest.raises(ToolNotFoundError):
        tools.execute("GITHUB_STAR", {}, version="1")


@pytest.mark.parametrize("moves_files", [False, True])
def test_the_actions_run_with_files_inline(server, connect, moves_files, recwarn):
    composio = connect(server, moves_files=moves_files)
    sandbox = new_sandbox(composio)
    sent = execute(composio, "UPLOAD_FILE_CMD", **sandbox, file=INLINE, destination_path="/home/user/in/")
    assert (sent["successful"], sent["error"], sent["data"]) == (True, None, {"file_path": "/home/user/in/é.bin"})
    execute(composio, "EXECUTE_CODE", **sandbox, code_to_execute="data = open('in/é.bin', 'rb').read()")
    ran = execute(composio, "EXECUTE_CODE", **sandbox, code_to_execute="print(len(data)); float('nan')")["data"]
    assert (ran["stdout"], ran["results"]) == ("1280000\n", [{"text/plain": "nan"}])
    assert execute(composio, "RUN_TERMINAL_CMD", **sandbox, command="mv in/* out.png")["data"]["exit_code"] == 0
    got = execute(composio, "GET_FILE_CMD", **sandbox, file_path="/home/user/out.png")["data"]["file"]
    assert got == {"name": "out.png", "mimetype": "image/png", "content": INLINE["content"]}
    assert not [it for it in recwarn if "serializ" in str(it.message)]

    server.http.delete(f"/v1/sandboxes/{sandbox['sandbox_id']}")
    calls = [it for it in server.events(sandbox["sandbox_id"]) if it["kind"] == "call_started"]
    assert [it["via"] for it in calls] == ["composio"] * 6 + ["http"]


def test_failures_are_answers_that_name_the_cause(server, connect):
    composio = connect(server)
    sandbox = new_sandbox(composio)
    raised = execute(composio, "EXECUTE_CODE", **sandbox, code_to_execute="print('before'); 1 / 0")
    assert (raised["data"]["stdout"], raised["data"]["error"]["name"]) == ("before\n", "ZeroDivisionError")
    place = sandbox | {"destination_path": "f"}
    for answer, cause in [
        (raised, "division by zero"),
        (execute(composio, "EXECUTE_CODE"), "code_to_execute"),
        (execute(composio, "RUN_TERMINAL_CMD", command="sleep 100", timeout=1), "timeout"),
        (execute(composio, "GET_FILE_CMD", **sandbox, file_path="missing"), "no such file"),
        (execute(composio, "UPLOAD_FILE_CMD", **place, file="/my/own/f"), "cannot read the caller's paths"),
        (execute(composio, "UPLOAD_FILE_CMD", **place, file={"name": "f"}), "file.content is missing"),
        (execute(connect(server, OTHER_KEY), "UPLOAD_FILE_CMD", **place, file=INLINE), "no sandbox has the id"),
    ]:
        assert (answer["successful"], cause in answer["error"]) == (False, True), answer
    with pytest.raises(AuthenticationError):
        new_sandbox(connect(server, "wrong"))


def test_the_native_route_still_gives_data_as_text_and_no_url(public_server):
    tool = public_server.http.post
    sandbox = json.loads(tool("/v1/tools/CODEINTERPRETER_RUN_TERMINAL_CMD", json={"command": "touch f"}).json()["data"])
    got = tool("/v1/tools/CODEINTERPRETER_GET_FILE_CMD", json=sandbox | {"file_path": "f"}).json()
    assert list(json.loads(got["data"])["file"]) == ["name", "mimetype", "content"]


def test_with_a_public_address_the_sdk_sets_out_to_move_files_by_url(public_server, connect, tmp_path):
    """It goes no further here, since it refuses every address of this machine."""
    composio = connect(public_server, moves_files=True)
    sandbox = new_sandbox(composio)
    execute(composio, "RUN_TERMINAL_CMD", **sandbox, command="touch f")
    (tmp_path / "f").write_text("")
    with pytest.raises(BlockedInternalUrlError, match=r"127\.0\.0\.1"):
        execute(composio, "UPLOAD_FILE_CMD", **sandbox, file=str(tmp_path / "f"), destination_path="g")
    with pytest.raises(BlockedInternalUrlError, match=r"127\.0\.0\.1"):
        execute(composio, "GET_FILE_CMD", **sandbox, file_path="f")


def test_files_move_by_urls_that_need_no_key(public_server, connect):
    composio = connect(public_server)
    sandbox, large = new_sandbox(composio), BINARY * 30
    asked = {"md5": "", "filename": "f", "mimetype": "text/plain", "tool_slug": "any", "toolkit_slug": "any"}
    ticket = composio.client.files.create_presigned_url(**asked)
    file = {"name": "f", "mimetype": "text/plain", "s3key": ticket.key}

    def upload(composio, sandbox):
        return execute(composio, "UPLOAD_FILE_CMD", **sandbox, file=file, destination_path="/home/user/")

    assert "has not been sent" in upload(composio, sandbox)["error"]
    assert httpx.put(ticket.new_presigned_url, content=iter([bytes(1 << 20)] * 101)).status_code == 413
    assert [httpx.put(ticket.new_presigned_url, content=it).status_code for it in (large, b"again")] == [200, 400]
    assert httpx.put(f"{public_server.url}/uploads/{'0' * 32}").status_code == 404
    other = connect(public_server, OTHER_KEY)
    assert "no upload has the key" in upload(other, new_sandbox(other))["error"]
    assert upload(composio, sandbox)["successful"]

    execute(composio, "RUN_TERMINAL_CMD", **sandbox, command="printf hi > small")
    small, whole = (execute(composio, "GET_FILE_CMD", **sandbox, file_path=it)["data"]["file"] for it in ("small", "f"))
    assert (small["content"], httpx.get(small["s3url"]).content) == ("aGk=", b"hi")
    assert ("content" in whole, httpx.get(whole["s3url"]).content == large) == (False, True)


def test_a_retry_replaces_an_upload_that_has_gone_quiet(public_server):
    url = httpx.URL(public_server.http.post("/api/v3/files/upload/request", json={}).json()["new_presigned_url"])
    with socket.create_connection((url.host, url.port), timeout=120) as quiet:
        head = f"PUT {url.path} HTTP/1.1\r\nhost: {url.netloc.decode()}\r\ncontent-length: 9\r\nexpect: 100-continue"
        quiet.sendall(f"{head}\r\n\r\n".encode())
        reply = quiet.makefile("rb")
        assert (reply.readline(), reply.readline()) == (b"HTTP/1.1 100 Continue\r\n", b"\r\n")
        assert httpx.put(url, content=b"again", timeout=120).status_code == 200
        assert reply.readline() == b"HTTP/1.1 400 Bad Request\r\n"
