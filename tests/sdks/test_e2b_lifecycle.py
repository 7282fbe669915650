import datetime
import uuid
from concurrent.futures import ThreadPoolExecutor

import e2b
import httpx
import pytest
from e2b import SandboxException, SandboxNotFoundException, SandboxQuery, SandboxState
from e2b.exceptions import SandboxNotRunningException
from e2b_code_interpreter import Sandbox
from harness import KEY, OTHER_KEY, eventually, printed


def seconds_left(sandbox):
    return (sandbox.get_info().end_at - datetime.datetime.now(datetime.UTC)).total_seconds()


def test_a_sandbox_is_made_described_and_killed(server):
    sandbox = Sandbox.create(timeout=7200, metadata={"a": "b"}, envs={"A": "it's"}, memory_mb=512)
    info = sandbox.get_info()
    assert (info.state, info.metadata, info.memory_mb) == (SandboxState.RUNNING, {"a": "b"}, 512)
    assert (info.template_id, e2b.Sandbox.create().get_info().template_id) == ("code-interpreter-v1", "base")
    assert round((info.end_at - info.started_at).total_seconds(), -2) == 7200
    again = Sandbox.connect(sandbox.sandbox_id)
    assert again.commands.run("echo $A $E2B_SANDBOX $E2B_SANDBOX_ID").stdout == f"it's true {info.sandbox_id}\n"

    assert (sandbox.is_running(), sandbox.kill(), sandbox.kill(), sandbox.is_running()) == (True, True, False, False)
    for call in (sandbox.get_info, sandbox.connect, sandbox.pause, sandbox.fork, lambda: sandbox.set_timeout(5)):
        with pytest.raises(SandboxNotFoundException):
            call()
    # Not a missing file, which `exists` would pass over.
    for call in (sandbox.files.exists, sandbox.files.read, sandbox.commands.run):
        with pytest.raises(SandboxNotRunningException):
            call("x")
    with pytest.raises(e2b.TimeoutException, match="was not found"):
        sandbox.run_code("1")


def test_calls_do_not_move_the_timeout_and_connecting_only_lengthens_it(sandbox):
    end = sandbox.get_info().end_at
    sandbox.run_code("1")
    sandbox.connect(timeout=10)
    assert sandbox.get_info().end_at == end
    sandbox.connect(timeout=5000)
    assert 4000 < seconds_left(sandbox) <= 5000
    sandbox.set_timeout(1000)
    assert 500 < seconds_left(sandbox) <= 1000
    with pytest.raises(SandboxException, match="use 0 to 86400 seconds"):
        sandbox.set_timeout(86_401)


def test_the_timeout_ends_a_sandbox_even_in_the_middle_of_a_call(sandbox):
    command = sandbox.commands.run("sleep 1000", background=True, timeout=0)
    with pytest.raises(e2b.TimeoutException, match="sandbox was killed"):
        sandbox.run_code("print('x')\nwhile True: pass", on_stdout=lambda _: sandbox.set_timeout(1))
    with pytest.raises(SandboxNotRunningException):
        command.wait()


def test_lists_filter_order_and_page(server):
    labels = {"run": str(uuid.uuid4()), "a b&=%25é": "+ =&%2F日本"}
    first, second, third = (Sandbox.create(metadata=labels | {"n": str(n)}) for n in range(3))
    second.pause()

    def listed(order=None, limit=None, **query):
        pages, ids = Sandbox.list(SandboxQuery(**{"metadata": labels} | query), order=order, limit=limit), []
        while pages.has_next:
            ids.append([info.sandbox_id for info in pages.next_items()])
        return ids

    a, b, c = (it.sandbox_id for it in (first, second, third))
    assert listed() == [[c, b, a]]
    assert (listed(limit=2), listed(order="asc", limit=1)) == ([[c, b], [a]], [[a], [b], [c]])
    assert listed(state=[SandboxState.PAUSED]) == [[b]]
    assert listed(state=[SandboxState.RUNNING, SandboxState.PAUSED], metadata=labels | {"n": "0"}) == [[a]]
    assert (listed(template="base"), listed(started_after=third.get_info().started_at)) == ([[]], [[c]])


def test_a_pause_keeps_variables_until_connect_resumes_it(sandbox):
    sandbox.run_code("x = 41")
    sandbox.files.write("f", "kept")
    command = sandbox.commands.run("sleep 1000", background=True, timeout=0)
    assert (sandbox.pause(), sandbox.pause(), sandbox.is_running()) == (True, False, False)
    with pytest.raises(SandboxNotRunningException, match="is paused"):
        sandbox.files.read("f")
    with pytest.raises(e2b.TimeoutException, match="its sandbox was paused"):
        command.wait()
    assert sandbox.get_info().state == SandboxState.PAUSED

    sandbox.connect(timeout=200)
    assert 100 < seconds_left(sandbox) <= 200
    execution = sandbox.run_code("x + 1")
    assert (execution.text, execution.execution_count) == ("42", 2)
    assert "a background job was ended" in execution.logs.stderr[0]
    assert sandbox.commands.list() == []


@pytest.mark.parametrize("how", ["pause", "connect", "timeout"])
def test_a_reboot_keeps_files_and_no_variables(server, how):
    lifecycle = {"on_timeout": {"action": "pause", "keep_memory": False}}
    sandbox = Sandbox.create(lifecycle=lifecycle if how == "timeout" else None)
    sandbox.run_code("x = open('f', 'w').write('kept')")
    sandbox.run_code("X=1", language="bash")
    if how == "timeout":
        assert server.http.patch(f"/v1/sandboxes/{sandbox.sandbox_id}", json={"keep_alive": 100}).is_success
        sandbox.set_timeout(0)
    else:
        sandbox.pause(keep_memory=how != "pause")
    sandbox.connect(on_resume="reboot" if how == "connect" else "restore")
    assert sandbox.run_code("x").error.name == "NameError"
    assert printed(sandbox.run_code("cat f; echo $X", language="bash")) == "kept\n"


def test_a_sandbox_that_paused_at_its_timeout_can_resume_by_itself(server):
    sandbox = Sandbox.create(lifecycle={"on_timeout": "pause", "auto_resume": True})
    sandbox.run_code("x = 1")
    sandbox.set_timeout(0)
    eventually(lambda: sandbox.get_info().state == SandboxState.PAUSED)
    assert sandbox.run_code("x").text == "1"
    assert 200 < seconds_left(sandbox) <= 300


def test_a_sandbox_that_is_due_to_pause_finishes_its_cell_and_takes_no_more(server):
    sandbox = Sandbox.create(lifecycle={"on_timeout": "pause"})

    def expire(_):
        sandbox.set_timeout(0)
        with pytest.raises(e2b.TimeoutException, match="is paused"):
            sandbox.run_code("1", language="js")
        server.http.put(f"/v1/sandboxes/{sandbox.sandbox_id}/files/go")

    code = "import os, time\nprint()\nwhile not os.path.exists('go'): time.sleep(0.01)\n'done'"
    assert sandbox.run_code(code, on_stdout=expire).text == "done"
    eventually(lambda: sandbox.get_info().state == SandboxState.PAUSED)


def test_a_paused_sandbox_that_a_native_call_resumes_gets_new_time(server):
    sandbox = Sandbox.create(timeout=3)
    sandbox.pause()
    eventually(lambda: (datetime.datetime.now(datetime.UTC) - sandbox.get_info().started_at).total_seconds() > 3)
    assert server.http.post(f"/v1/sandboxes/{sandbox.sandbox_id}/run", json={"code": "1"}).json()["status"] == "ok"
    assert seconds_left(sandbox) > 200


def test_a_native_sandbox_keeps_its_own_terms_when_connected_to(server):
    made = server.http.post("/v1/sandboxes", json={"keep_alive": 2000, "seed": 1}).json()
    sandbox = Sandbox.connect(made["id"], timeout=5)
    assert sandbox.commands.run("date +%Y; sleep 1000").stdout == "2026\n"
    sandbox.run_code("X=1", language="bash")
    assert printed(sandbox.run_code("echo $X", language="bash")) == "1\n"
    assert 1000 < seconds_left(sandbox) <= 2000


def test_snapshots_are_templates_by_id_and_by_name(sandbox):
    name = str(uuid.uuid4())
    sandbox.run_code("x = 1")
    sandbox.run_code("export A=old B=kept", language="bash")
    old = sandbox.create_snapshot(name=name)
    sandbox.run_code("x = 2; open('f', 'w').close()")
    new, files = sandbox.create_snapshot(name=name), sandbox.create_snapshot(mode="filesystem")
    assert (old.names, files.names) == ([name], [])

    assert [Sandbox.create(it).run_code("x").text for it in (old.snapshot_id, name, files.snapshot_id)] == [
        "1",
        "2",
        None,
    ]
    assert Sandbox.create(files.snapshot_id).files.exists("f")
    copy = Sandbox.create(name, envs={"A": "it's new"})
    assert printed(copy.run_code("echo $A $B", language="bash")) == "it's new kept\n"
    pages = sandbox.list_snapshots(limit=2)
    assert (pages.next_items(), pages.next_items(), pages.has_next) == ([old, new], [files], False)
    assert Sandbox.list_snapshots(name=name).next_items() == [old, new]
    assert [Sandbox.delete_snapshot(it) for it in (files.snapshot_id, name, old.snapshot_id)] == [True, True, False]


def test_forks_start_alike_then_part_and_leave_no_snapshot(server):
    sandbox = Sandbox.create(metadata={"a": "b"}, envs={"A": "1"})
    context = sandbox.create_code_context(language="js", cwd="/tmp")
    sandbox.run_code("let x = 1", context=context)
    sandbox.commands.run("sleep 1000", background=True)
    one, two = sandbox.fork(count=2, timeout=1000)
    assert [
        it.run_code("++x + process.cwd() + process.env.A", context=context).text for it in (one, one, two, sandbox)
    ] == [
        "2/tmp1",
        "3/tmp1",
        "2/tmp1",
        "2/tmp1",
    ]
    assert (one.get_info().metadata, len(sandbox.commands.list())) == ({"a": "b"}, 1)
    assert sandbox.list_snapshots().next_items() == []
    assert one.traffic_access_token != sandbox.traffic_access_token


def test_a_paused_sandbox_is_copied_without_being_resumed(sandbox):
    sandbox.run_code("x = 1")
    sandbox.pause()
    copies = [*sandbox.fork(), Sandbox.create(sandbox.create_snapshot().snapshot_id)]
    assert sandbox.get_info().state == SandboxState.PAUSED
    assert [it.run_code("x").text for it in (*copies, sandbox.connect())] == ["1"] * 3


def test_a_pause_that_succeeds_at_the_last_moment_has_kept_the_sandbox(server, sandbox):
    route = f"/sandboxes/{sandbox.sandbox_id}"
    sandbox.run_code("import os; x = os.urandom(200 << 20)")
    server.http.post(f"{route}/timeout", json={"timeout": 0.05})
    was_paused = server.http.post(f"{route}/pause", json={}).is_success
    assert server.http.get(route).is_success == was_paused


def test_a_turn_and_the_calls_that_outlast_it_hold_a_sandbox_past_its_timeout(server, sandbox):
    route = f"/v1/sandboxes/{sandbox.sandbox_id}"
    turn = server.http.post(f"{route}/turns").json()["id"]
    sandbox.set_timeout(0)
    straggler = sandbox.commands.run("sleep 1000", background=True, timeout=0)
    assert server.http.delete(f"{route}/turns/{turn}").status_code == 204
    sandbox.commands.run("sleep 1000", background=True, timeout=0)
    assert server.http.get(route).json()["held"]
    straggler.kill()
    eventually(lambda: not server.http.get(route).json()["held"])
    assert 60 < seconds_left(sandbox) <= 120


def test_a_refused_call_does_not_replace_the_timeout(server):
    made = server.http.post("/v1/sandboxes", json={"limits": {"processes": 1}}).json()
    sandbox = Sandbox.connect(made["id"])
    sandbox.set_timeout(3000)
    # One more shell than the limit can always start.
    for _ in range(2):
        sandbox.commands.run("read", background=True, stdin=True, timeout=0)
    run = {"language": "bash", "code": "true", "keep_alive": 2}
    assert server.http.post(f"/v1/sandboxes/{made['id']}/run", json=run).status_code == 429
    assert seconds_left(sandbox) > 2000


def test_a_keep_alive_that_has_replaced_the_timeout_survives_a_crash(own_server):
    sandbox = Sandbox.create(timeout=100)
    run = {"code": "open('begun', 'w').close()\nwhile True: pass", "keep_alive": 3000}
    with ThreadPoolExecutor() as pool:
        pool.submit(own_server.http.post, f"/v1/sandboxes/{sandbox.sandbox_id}/run", json=run)
        eventually(lambda: sandbox.files.exists("begun"))
        own_server.crash()
    own_server.start()
    assert seconds_left(sandbox) > 2000


def test_an_idempotency_key_makes_one_sandbox_for_each_account(server):
    key = str(uuid.uuid4())
    ids = [Sandbox.create(idempotency_key=key, api_key=it).sandbox_id for it in (KEY, KEY, OTHER_KEY)]
    assert ids[0] == ids[1] != ids[2]


def test_attempts_that_overlap_under_one_idempotency_key_make_one_sandbox(server, sandbox):
    request = {"templateID": sandbox.create_snapshot().snapshot_id}

    def create(key):
        return server.http.post("/sandboxes", json=request, headers={"idempotency-key": key}).json()["sandboxID"]

    keys = [str(uuid.uuid4()) for _ in range(40)]
    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(create, sorted(keys * 8)))) == len(keys)


def test_metrics_are_of_the_present(sandbox):
    sandbox.files.write("f", bytes(5000))
    assert [(it.disk_used, it.cpu_used_pct) for it in sandbox.get_metrics()] == [(5000, 0)]
    sandbox.commands.run("while :; do :; done", background=True)
    eventually(lambda: sandbox.get_metrics()[0].cpu_used_pct > 0)
    assert sandbox.get_metrics(end=datetime.datetime.now() - datetime.timedelta(minutes=1)) == []


def test_what_webassembly_cannot_offer_is_refused_with_the_reason(server, sandbox):
    template = e2b.Template().from_base_image()
    for call, exception, reason in [
        (lambda: Sandbox.create("my-template"), SandboxException, "no custom templates"),
        (lambda: e2b.Template.build(template, "mine"), e2b.BuildException, "no custom templates"),
        (lambda: e2b.Volume.create("v"), e2b.VolumeException, "no volumes"),
        (lambda: Sandbox.create(network={"allow_out": ["192.0.2.1"]}), SandboxException, "no network"),
        (lambda: sandbox.update_network({"allow_out": ["192.0.2.1"]}), SandboxException, "no network"),
        (lambda: sandbox.set_paused_retention(3600), SandboxException, "until it is killed"),
        (lambda: sandbox.run_code("1", language="r"), SandboxException, "it runs python, javascript"),
        (lambda: sandbox.create_code_context(language="java"), SandboxException, "has no java"),
        (lambda: sandbox.pty.create(e2b.PtySize(24, 80)), SandboxException, "no pseudo-terminals"),
        (lambda: sandbox.commands.run("id", user="nobody"), e2b.InvalidArgumentException, "no user nobody"),
        (lambda: sandbox.files.write("f", "", metadata={"a": "b"}), e2b.InvalidArgumentException, "no metadata"),
    ]:
        with pytest.raises(exception, match=reason):
            call()
    assert sandbox.get_host(8000).endswith(".belljar-has-no-open-ports.invalid")
    reply = httpx.get(server.url, headers={"e2b-sandbox-id": sandbox.sandbox_id, "e2b-sandbox-port": "8000"})
    assert (reply.status_code, "port is not open" in reply.text) == (502, True)
    Sandbox.create(allow_internet_access=False, network={"deny_out": ["0.0.0.0/0"]})
