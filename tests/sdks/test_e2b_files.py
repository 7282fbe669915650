import io
import random

import e2b
import httpx
import pytest
from e2b import FileType
from e2b_code_interpreter import Sandbox

BINARY = bytes(range(256)) + b"\r\n--\r\n" + random.Random(1).randbytes(9_000_000)


@pytest.mark.parametrize("options", [{}, {"use_octet_stream": True}, {"gzip": True}])
def test_binary_files_come_back_as_they_went(sandbox, options):
    for contents in (BINARY, b"", b"\xef\xbb\xbfa\r\n"):
        written = sandbox.files.write('deep/er/a b+é%22".bin', contents, **options)
        assert (written.path, written.type) == ('/home/user/deep/er/a b+é%22".bin', FileType.FILE)
        assert sandbox.files.read(written.path, format="bytes") == contents
    sandbox.files.write("/tmp/streamed", io.BytesIO(BINARY), **options)
    assert b"".join(sandbox.files.read("/tmp/streamed", format="stream")) == BINARY


def test_several_files_are_written_at_once(sandbox):
    names = ["/tmp/a", "sub/日本 語; x=1.txt", "100%.txt", "a%20b", *(f"many/{n}" for n in range(300))]
    written = sandbox.files.write_files([{"path": name, "data": name * 3000} for name in names])
    assert [it.path.removeprefix("/home/user/") for it in written] == names
    assert [sandbox.files.read(name) for name in names[:5]] == [name * 3000 for name in names[:5]]
    for name in ('a"b', "a\\b", "a\nb"):
        with pytest.raises(e2b.InvalidArgumentException, match="write that file by itself"):
            sandbox.files.write_files([{"path": name, "data": ""}, {"path": "b", "data": ""}])


def test_an_upload_that_fails_changes_nothing(server, sandbox):
    sandbox.files.write("f", "old")
    head = b'--b\r\nContent-Disposition: form-data; name="file"; filename="f"\r\n\r\n'
    form = {"content-type": "multipart/form-data; boundary=b"}
    for headers, body, cause in [
        (form, head + b"cut short", "broke off"),
        (form, b"--b\r\nA: " + b"a" * 5_000_000, "headers are too long"),
        (form, b"--b--\r\n", "no part named"),
        ({"content-encoding": "gzip"}, b"not gzip at all", "broke off"),
        ({"content-encoding": "br"}, b"", "use gzip or none"),
    ]:
        reply = httpx.post(sandbox.upload_url("f"), headers=headers, content=body)
        assert (reply.status_code, cause in reply.json()["message"]) == (400, True), reply.text
    assert sandbox.files.read("f") == "old"

    small = Sandbox.connect(server.http.post("/v1/sandboxes", json={"limits": {"disk": 100}}).json()["id"])
    with pytest.raises(e2b.NotEnoughSpaceException, match=r"limits\.disk"):
        small.files.write("f", bytes(101))


def test_entries_are_described_listed_moved_and_removed(sandbox):
    files = sandbox.files
    assert (files.make_dir("a/b"), files.make_dir("a/b")) == (True, False)
    sandbox.commands.run(
        "printf 123 > b/f; chmod 640 b/f; touch -d @1000000000 b/f; ln -s b link; ln -s no dead", cwd="a"
    )
    info = files.get_info("~/a/b/f")
    assert (info.name, info.size, info.mode, info.permissions, info.owner) == ("f", 3, 0o640, "-rw-r-----", "user")
    assert info.modified_time.timestamp() == 1e9
    link = files.get_info("a/link")
    assert (link.type, link.symlink_target, link.symlink_target_type) == (
        FileType.SYMLINK,
        "/home/user/a/b",
        FileType.DIR,
    )
    assert [it.path[11:] for it in files.list("a", depth=5)] == ["a/b", "a/b/f", "a/dead", "a/link"]
    assert ([it.name for it in files.list("a")], files.list("a/link")[0].name) == (["b", "dead", "link"], "f")
    assert {"/home", "/tmp"} <= {it.path for it in files.list("/")}

    assert files.rename("a/b", "/tmp/new/c").path == "/tmp/new/c"
    assert (files.exists("a/b"), files.read("/tmp/new/c/f"), files.exists("/tmp/new/c/f/g")) == (False, "123", False)
    for path in ("/tmp/new", "/tmp/new", "a/dead"):
        files.remove(path)
        assert not files.exists(path)


def test_what_cannot_be_done_to_a_file_names_the_cause(sandbox):
    files = sandbox.files
    files.write("d/f", "")
    for call in (files.read, files.get_info, files.list, files.watch_dir, lambda it: files.rename(it, "x/y")):
        with pytest.raises(e2b.FileNotFoundException, match="/home/user/missing"):
            call("missing")
    for call, cause in [
        (lambda: files.write("/code/f", ""), "outside /home/user, /tmp and /opt"),
        (lambda: files.write("/f", ""), "permission denied"),
        (lambda: files.remove("/usr/bin/bash"), "permission denied"),
        (lambda: files.remove(""), "permission denied"),
        (lambda: files.write("d", ""), "it is a folder"),
        (lambda: files.read("d"), "it is a folder"),
        (lambda: files.read("/dev/zero"), "not a regular file"),
        (lambda: files.make_dir("d/f"), "already exists"),
        (lambda: files.list("d/f"), "not a folder"),
        (lambda: files.rename("d", "d/e/g"), "invalid"),
    ]:
        with pytest.raises(e2b.InvalidArgumentException, match=cause):
            call()
    assert [it.path for it in files.list("", depth=9)] == ["/home/user/d", "/home/user/d/f"]


def test_a_listing_whose_links_are_too_long_to_follow_is_refused(sandbox):
    sandbox.run_code(
        "import os; os.mkdir('d'); os.mkdir('links')\n"
        "for n in range(30): os.symlink('d/../' * 800 + str(n + 1), str(n))\n"
        "for n in range(100): os.symlink('../0', f'links/{n}')"
    )
    assert len(sandbox.files.list("")) == 32
    with pytest.raises(e2b.SandboxException, match="steps to follow"):
        sandbox.files.list("links")


def test_watchers_hear_of_each_change_in_order_through_a_pause(sandbox):
    sandbox.files.make_dir("w/sub")
    near, deep = sandbox.files.watch_dir("w"), sandbox.files.watch_dir("w", recursive=True, include_entry=True)

    def heard(watcher):
        return [f"{it.type.value} {it.name}" for it in watcher.get_new_events()]

    sandbox.commands.run("{ echo 1; echo 2; } > w/a; chmod 600 w/a; mv w/a w/sub/b; rm w/sub/b; touch w2 elsewhere")
    assert heard(near) == ["create a", "write a", "chmod a", "rename a"]
    assert heard(deep) == ["create a", "write a", "chmod a", "rename a", "create sub/b", "remove sub/b"]
    sandbox.pause()
    sandbox.connect()
    sandbox.files.write("w/c", "123")
    last = deep.get_new_events()[-1]
    assert (last.type.value, last.entry.path, last.entry.size) == ("write", "/home/user/w/c", 3)
    sandbox.files.remove("w")
    assert (heard(near)[-1], heard(near)) == ("remove .", [])
    near.stop()
    with pytest.raises(e2b.NotFoundException, match="no watcher"):
        near.stop()


def test_watchers_are_bounded_and_say_when_they_have_lost_changes(sandbox):
    folder = "/".join(["d" * 250] * 15)
    sandbox.files.make_dir(folder)
    watcher = sandbox.files.watch_dir("", recursive=True)
    sandbox.run_code(f"import os; os.chdir('{folder}')\nfor _ in range(5000): os.mkdir('x'); os.rmdir('x')")
    with pytest.raises(e2b.SandboxException, match="changes were lost"):
        watcher.get_new_events()
    assert watcher.get_new_events() == []

    sandbox.run_code("for _ in range(100): os.mkdir('x'); os.rmdir('x')")
    sandbox.pause()
    sandbox.connect()
    with pytest.raises(e2b.SandboxException, match="changes were lost"):
        watcher.get_new_events()

    sandbox.run_code("open('f', 'w').close()\nfor name in range(100): os.link('f', str(name))")
    assert len(watcher.get_new_events()) == 101
    sandbox.run_code("os.chmod('f', 0)")
    with pytest.raises(e2b.SandboxException, match="changes were lost"):
        watcher.get_new_events()

    for _ in range(127):
        sandbox.files.watch_dir("")
    with pytest.raises(e2b.RateLimitException, match="128 watchers"):
        sandbox.files.watch_dir("")
