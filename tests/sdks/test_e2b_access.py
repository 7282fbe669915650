import json

import e2b
import httpx
import pytest
from e2b_code_interpreter import Sandbox
from harness import KEY, OTHER_KEY, eventually, printed

TRAFFIC = [
    ("GET", "/health"),
    ("GET", "/files?path=f"),
    ("POST", "/files?path=f"),
    ("POST", "/execute"),
    ("GET", "/contexts"),
    ("POST", "/contexts/python/restart"),
    ("POST", "/filesystem.Filesystem/ListDir"),
    ("POST", "/process.Process/List"),
]


def test_keys_are_checked_and_accounts_are_apart(server, sandbox):
    with pytest.raises(e2b.AuthenticationException, match="missing or wrong"):
        Sandbox.create(api_key="e2b_00")
    snapshot = sandbox.create_snapshot(name="mine")
    other = {"api_key": OTHER_KEY}
    for call in (Sandbox.connect, Sandbox.get_info, Sandbox.fork, Sandbox.pause, Sandbox.create_snapshot):
        with pytest.raises(e2b.SandboxNotFoundException):
            call(sandbox.sandbox_id, **other)
    for template in (snapshot.snapshot_id, "mine"):
        with pytest.raises(e2b.SandboxException, match="no template or snapshot"):
            Sandbox.create(template, **other)
        assert not Sandbox.delete_snapshot(template, **other)
    assert not Sandbox.kill(sandbox.sandbox_id, **other)
    assert sandbox.sandbox_id not in [it.sandbox_id for it in Sandbox.list(**other).next_items()]
    assert Sandbox.list_snapshots(**other).next_items() == []


@pytest.mark.parametrize(("method", "path"), TRAFFIC)
def test_traffic_needs_that_sandboxs_own_token(server, sandbox, method, path):
    sandbox.files.write("f", "secret")

    def status(headers):
        headers |= {"e2b-sandbox-id": sandbox.sandbox_id}
        return httpx.request(method, server.url + path, headers=headers, json={"code": ""}).status_code

    others = Sandbox.create().traffic_access_token
    assert {status(it) for it in ({}, {"x-access-token": ""}, {"x-access-token": others}, {"x-api-key": KEY})} == {401}
    assert status({"x-access-token": sandbox.traffic_access_token}) in (200, 204)
    assert httpx.get(server.url + "/v2/sandboxes", headers={"x-api-key": others}).status_code == 401


def test_a_signed_url_grants_one_operation_on_one_path(sandbox):
    sandbox.files.write("a b+é", "one")
    sandbox.files.write("other", "two")
    url = sandbox.download_url("a b+é", use_signature_expiration=1000)
    reply = httpx.get(url)
    assert (reply.text, reply.headers["content-disposition"][:10]) == ("one", "attachment")
    for refused in [
        httpx.get(httpx.URL(url).copy_set_param("path", "other")),
        httpx.get(httpx.URL(url).copy_remove_param("signature_expiration")),
        httpx.get(httpx.URL(url).copy_set_param("signature", "v1_")),
        httpx.get(httpx.URL(url).copy_with(path="/contexts", query=httpx.URL(url).query)),
        httpx.post(url, files={"file": b"x"}),
        httpx.get(sandbox.upload_url("other")),
        httpx.get(sandbox.download_url("other", use_signature_expiration=-10)),
    ]:
        assert refused.status_code == 401, refused.request
    httpx.post(sandbox.upload_url("new", user="user"), files={"file": ("ignored", b"three")}).raise_for_status()
    assert sandbox.files.read("new") == "three"
    sandbox.kill()
    assert httpx.get(url).status_code == 401


def test_without_keys_any_key_works_but_no_web_page_can_call(own_server, tmp_path):
    own_server.stop()
    (tmp_path / "settings.toml").write_text("")
    own_server.start()
    sandbox = Sandbox.create(api_key="anything")
    assert sandbox.run_code("1").text == "1"
    page = {"origin": "http://page.example", "e2b-sandbox-id": sandbox.sandbox_id}
    page["x-access-token"] = sandbox.traffic_access_token
    for method, path in [*TRAFFIC, ("POST", "/v2/sandboxes")]:
        assert httpx.request(method, own_server.url + path, headers=page).status_code == 403


def test_a_token_ends_with_its_accounts_keys(own_server, tmp_path):
    sandbox = Sandbox.create(api_key=OTHER_KEY)
    own_server.stop()
    (tmp_path / "settings.toml").write_text(f'api_keys = ["{KEY}"]')
    own_server.start()
    with pytest.raises(e2b.AuthenticationException, match="no key any more"):
        sandbox.files.list(".")


def test_a_restart_keeps_tokens_timeouts_and_contexts(own_server):
    sandbox, brief = Sandbox.create(timeout=5000), Sandbox.create()
    context = sandbox.create_code_context(language="bash", cwd="/tmp")
    sandbox.run_code("X=kept", context=context)
    end = sandbox.get_info().end_at
    brief.set_timeout(2)
    own_server.stop()
    own_server.start()
    assert sandbox.get_info().end_at == end
    assert sandbox.list_code_contexts()[-1] == context
    assert printed(sandbox.run_code("echo $X $PWD", context=context)) == "kept /tmp\n"
    eventually(lambda: not brief.is_running())


def test_a_crash_is_reported_and_never_read_as_already_paused(own_server):
    sandbox = Sandbox.create()
    sandbox.files.write("f", "")
    own_server.crash()
    own_server.start()
    with pytest.raises(e2b.SandboxException, match="back at its last save"):
        sandbox.pause()
    assert sandbox.pause()


def test_with_save_always_a_command_that_has_ended_survives_a_crash(own_server):
    own_server.stop()
    own_server.start("--save", "always")
    sandbox = Sandbox.create()
    sandbox.commands.run("sleep 0.2; echo kept > f")
    own_server.crash()
    own_server.start()
    assert sandbox.files.read("f") == "kept\n"


def test_calls_are_shown_to_watchers_without_their_secrets(server):
    sandbox = Sandbox.create(envs={"A": "hidden"})
    sandbox.run_code("print('cell')", envs={"B": "hidden"})
    sandbox.commands.run("echo command", envs={"C": "hidden"})
    sandbox.files.write("f", "")
    (fork,) = sandbox.fork()
    sandbox.kill()
    events = server.events(sandbox.sandbox_id)
    calls = [(it["via"], it["name"]) for it in events if it["kind"] == "call_started"]
    assert calls == [("e2b", name) for name in ("run", "command", "put_file", "fork", "delete_sandbox")]
    assert [it["text"] for it in events if it["kind"] == "stdout"] == ["cell\n", "command\n"]
    assert [it["status"] for it in events if it["kind"] == "call_ended"] == ["ok"] * 5
    for secret in ("hidden", sandbox.traffic_access_token, fork.traffic_access_token):
        assert secret not in json.dumps(events)
