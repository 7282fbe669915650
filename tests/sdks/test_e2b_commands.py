import e2b
import pytest
from harness import eventually


def count(sandbox, name):
    return int(sandbox.commands.run(f"pgrep -c {name} || :").stdout)


def test_a_command_gives_its_output_and_its_exit_code(sandbox):
    result = sandbox.commands.run("echo $A $PWD; cat; echo e >&2", envs={"A": "it's"}, cwd="/tmp", user="root")
    assert (result.stdout, result.stderr, result.exit_code, result.error) == ("it's /tmp\n", "e\n", 0, None)
    assert sandbox.commands.run("echo $A\r\necho b\r\n").stdout == "\nb\n"
    assert sandbox.commands.run("print(6 * 7)", shell=["python3", "-c"]).stdout == "42\n"
    assert sandbox.commands.run("(sleep 1; echo late) & echo early").stdout == "early\nlate\n"
    with pytest.raises(e2b.CommandExitException) as failure:
        sandbox.commands.run("echo out; exit 3")
    assert (failure.value.exit_code, failure.value.stdout) == (3, "out\n")
    with pytest.raises(e2b.InvalidArgumentException, match="/home/user/missing: no such file"):
        sandbox.commands.run("true", cwd="missing")


@pytest.mark.parametrize("code", ["sleep 1000 | sleep 1000; echo", "sleep 1000 & echo"])
def test_a_timeout_kills_all_that_a_command_started(sandbox, code):
    with pytest.raises(e2b.TimeoutException):
        sandbox.commands.run(code, timeout=1)
    eventually(lambda: sandbox.commands.list() == [])
    assert count(sandbox, "sleep") == 0


def test_background_commands_are_listed_and_killed(sandbox):
    command = sandbox.commands.run(
        "echo $$; sleep 1000 & sleep 1000; echo", background=True, envs={"A": "1"}, timeout=0
    )
    assert next(iter(command))[0] == f"{command.pid}\n"
    (listed,) = sandbox.commands.list()
    assert (listed.pid, listed.cmd, listed.args[:2], listed.envs) == (
        command.pid,
        "/bin/bash",
        ["-l", "-c"],
        {"A": "1"},
    )
    eventually(lambda: count(sandbox, "sleep") == 2)
    assert (command.kill(), command.kill(), count(sandbox, "sleep"), sandbox.commands.list()) == (True, False, 0, [])
    with pytest.raises(e2b.CommandExitException) as failure:
        command.wait()
    assert failure.value.exit_code == -1


def test_what_a_killed_command_did_is_saved_before_the_reply_if_all_calls_are(own_server):
    own_server.stop()
    own_server.start("--save", "always")
    sandbox = e2b.Sandbox.create()
    command = sandbox.commands.run("head -c 30M /dev/urandom > large; touch done; sleep 1000", background=True)
    eventually(lambda: sandbox.files.exists("done"))
    command.kill()
    assert own_server.http.get(f"/v1/sandboxes/{sandbox.sandbox_id}").json()["saved"]
    own_server.crash()
    own_server.start()
    assert sandbox.files.get_info("large").size == 30 << 20


def test_input_is_sent_streamed_and_closed(sandbox):
    command = sandbox.commands.run("tee copy | wc -c", background=True, stdin=True)
    command.send_stdin(bytes(range(256)) * 4000)
    sandbox.commands.stream_input(command.pid, ["é", b"\xff"])
    command.close_stdin()
    assert command.wait().stdout == "1024003\n"
    assert sandbox.files.read("copy", format="bytes") == bytes(range(256)) * 4000 + b"\xc3\xa9\xff"
    with pytest.raises(e2b.NotFoundException):
        command.send_stdin("late")
    with pytest.raises(e2b.InvalidArgumentException, match="no standard input"):
        sandbox.commands.run("sleep 1000", background=True).send_stdin("x")


def test_a_command_outlasts_a_hang_up_and_keeps_what_nobody_heard(server, sandbox):
    def start(code):
        command = sandbox.commands.run(
            f"read; {code}; touch done; read; exit 0", background=True, stdin=True, timeout=0
        )
        command.disconnect()
        # A write to a connection that has been closed is lost, until the server has noticed.
        eventually(lambda: server.half_closed_connections() == 0)
        command.send_stdin("\n")
        eventually(lambda: sandbox.files.exists("done"))
        sandbox.files.remove("done")
        return command

    command = start("echo missed")
    again = sandbox.commands.connect(command.pid)
    again.send_stdin("\n")
    assert again.wait().stdout == "missed\n"
    assert sandbox.commands.connect(command.pid).wait().exit_code == 0

    command = start("seq 500000")
    command.close_stdin()
    eventually(lambda: sandbox.commands.list() == [])
    result = sandbox.commands.connect(command.pid).wait()
    assert (result.stdout[-7:], "were lost while nobody was connected" in result.stderr) == ("500000\n", True)
    with pytest.raises(e2b.NotFoundException):
        sandbox.commands.connect(999_999)


def test_a_command_that_nobody_reads_holds_up_nothing_else(sandbox):
    flood = sandbox.commands.run("yes", background=True, timeout=0)
    assert sandbox.run_code("1 + 1").text == "2"
    sandbox.create_snapshot()
    assert flood.kill()


def test_split_characters_and_a_hundred_megabytes_arrive_whole(sandbox):
    assert sandbox.commands.run(r"printf '\xe2\x82'; sleep 0.2; printf '\xac'").stdout == "€"
    result = sandbox.commands.run("yes 'é€🙂' | head -c 100000000", timeout=0)
    assert (result.stdout.count("é€🙂\n"), len(result.stdout), result.stderr) == (10_000_000, 40_000_000, "")
