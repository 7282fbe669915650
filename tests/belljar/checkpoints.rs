//! Taking, listing, restoring and exporting checkpoints.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Sandbox, Server, noise, text};

fn path_of(checkpoint: &Value) -> String {
    format!("/v1/checkpoints/{}", text(&checkpoint["id"]))
}

#[test]
fn a_restore_brings_back_files_variables_imports_and_open_files() {
    let server = Server::start();
    let sandbox = server.sandbox();
    sandbox.put("lines.txt", "one\ntwo\nthree\n");
    sandbox.put("large.bin", noise(1, 3 << 20));
    sandbox.eval(
        "python",
        "import os, sqlite3, tempfile, threading, queue, pandas as pd, fractions as f
frame = pd.DataFrame({'n': range(1000)})
lines = open('lines.txt', 'rb', buffering=0); lines.read(4)
twin = os.dup(lines.fileno())
nameless = tempfile.TemporaryFile(buffering=0); nameless.write(b'kept')
library = open('/etc/passwd')
database = sqlite3.connect('a.db'); database.execute('create table t(x)'); database.execute('insert into t values (1)')
reader, writer = os.pipe(); os.write(writer, b'piped')
asked, answered = queue.Queue(), queue.Queue()
threading.Thread(target=lambda: answered.put(asked.get() * 2), daemon=True).start()
os.mkdir('sub'); os.chdir('sub'); os.umask(0o077)",
    );
    sandbox.eval("javascript", "let count = 1; const log = require('fs').openSync('log', 'a'); const later = () => ++count");
    let checkpoint = sandbox.checkpoint();

    let look = "asked.put(21); nameless.seek(0); database.commit()
(int(frame.n.sum()), f.Fraction(1, 2), lines.read(4), os.read(twin, 5), nameless.read(), library.read(4),
 database.execute('select * from t').fetchall(), os.read(reader, 9), answered.get(), os.getcwd(), oct(os.umask(0)))";
    let expected = "(499500, Fraction(1, 2), b'two\\n', b'three', b'kept', 'root', [(1,)], b'piped', 42, '/home/user/sub', '0o77')";
    for _ in 0..2 {
        assert_eq!(sandbox.eval("python", look).replace('\n', ""), expected);
        assert_eq!(sandbox.eval("javascript", "require('fs').writeSync(log, 'x'); later()"), "2");
        assert_eq!(sandbox.read("log").body, b"x");
        sandbox.eval("python", "del frame");
        sandbox.run(json!({ "code": "1", "context": "later" }));
        sandbox.output_of("rm -r *; touch /tmp/litter");

        sandbox.restore(&checkpoint);
        assert!(sandbox.read("large.bin").body == noise(1, 3 << 20));
        assert_eq!(sandbox.checkpoint()["state_hash"], checkpoint["state_hash"]);
        assert_eq!(sandbox.output_of("ls /tmp; pgrep -c context"), "2\n");
    }
}

#[test]
fn without_memory_variables_stay_and_open_files_go_stale() {
    let server = Server::start();
    let sandbox = server.sandbox();
    sandbox.put("work/notes", "before");
    let checkpoint = sandbox.checkpoint_files();
    assert_eq!(checkpoint["memory"], false);
    sandbox.eval(
        "python",
        "import os, numpy as np; os.chdir('work'); x = 7; notes = open('notes', 'r+b', buffering=0); notes.write(b'after!')
mapped = np.memmap('mapped', 'u1', 'w+', shape=4)
os.mkdir('package'); open('package/__init__.py', 'w').close(); import package
import sqlite3; database = sqlite3.connect('a.db'); database.execute('create table t(x)')",
    );
    sandbox.restore(&checkpoint);

    assert_eq!(
        sandbox.eval("python", "x, os.getcwd(), os.listdir(), open('notes').read()"),
        "(7, '/home/user/work', ['notes'], 'before')"
    );
    assert_eq!(
        sandbox.python("import package.module")["error"]["message"],
        "No module named 'package.module'"
    );
    for code in
        ["notes.write(b'lost')", "notes.read()", "notes.seek(0)", "mapped[0] = 1; mapped.flush()"]
    {
        let error = &sandbox.python(code)["error"];
        assert!(text(&error["message"]).contains("Stale file handle"), "{code}: {error}");
    }
    assert_eq!(
        sandbox.python("database.execute('select * from t')")["error"]["message"],
        "disk I/O error"
    );
    assert_eq!(
        sandbox
            .eval("python", "notes.close(); import subprocess; subprocess.getoutput('cat notes')"),
        "'before'"
    );
    assert_eq!(
        server.fork(&checkpoint).eval("python", "'x' in dir(), open('work/notes').read()"),
        "(False, 'before')"
    );
}

#[test]
fn files_hash_covers_names_modes_targets_and_contents_and_nothing_else() {
    let server = Server::start();
    let hashes = |script: &str| {
        let sandbox = server.sandbox();
        // Each step is saved, so that the hash is reached by updates.
        let steps = script
            .split(" | then ")
            .map(|step| (sandbox.output_of(step), sandbox.checkpoint_files()).1);
        let last = steps.last().unwrap();
        (last["files_hash"].clone(), last["state_hash"].clone())
    };
    let plain = "mkdir -p d/e; echo hi > d/e/f; head -c 200000 /dev/zero > z; echo end >> z; ln -s d l; cp z copy";
    let (files, state) = hashes(plain);
    let roundabout = hashes(
        "truncate -s 200000 z; mkdir -p x/y; echo junk > x/y/f; seq 99999 > gone | then echo end >> z; ln z copy; mv x d \
         | then rm gone; mv d/y d/e; echo hi > d/e/f; ln -s d l; touch -d 2001-01-01 d/e/f",
    );
    assert!(roundabout.0 == files && roundabout.1 != state);
    for change in [
        "mv d/e d/g",
        "chmod 600 d/e/f",
        "ln -sfn e l",
        "echo >> z",
        "truncate -s +1 z",
        "mkdir /tmp/t",
        "echo ho > d/e/f",
    ] {
        assert_ne!(hashes(&format!("{plain} | then {change}")).0, files, "{change}");
    }
}

#[test]
fn checkpoints_are_listed_in_order_and_outlive_their_sandbox() {
    let server = Server::start();
    let (first, second) = (server.sandbox(), server.sandbox());
    first.put("f", "kept");
    let take = |sandbox: &Sandbox, name: &str| {
        sandbox.post("checkpoints", json!({ "name": name })).expect(201)
    };
    let taken = [take(&first, "a"), take(&second, "b"), take(&first, "'); --"), take(&first, "a")];
    assert_eq!(server.delete(&first.path).status, 204);

    let list = |path: &str| server.get(path).expect(200);
    assert_eq!(list("/v1/checkpoints"), json!({ "checkpoints": taken, "next": null }));
    let page = list(&format!("{}/checkpoints?limit=2", first.path));
    assert_eq!(page["checkpoints"], json!([taken[0], taken[2]]));
    let rest = list(&format!("{}/checkpoints?limit=2&after={}", first.path, text(&page["next"])));
    assert_eq!(rest, json!({ "checkpoints": [taken[3]], "next": null }));
    assert_eq!(list(&path_of(&taken[0])), taken[0]);

    second.restore(&taken[0]);
    assert_eq!(server.delete(&path_of(&taken[0])).status, 204);
    assert_eq!(second.read("f").body, b"kept");
    let missing = [
        server.get(&path_of(&taken[0])),
        server.delete(&path_of(&taken[0])),
        server.get(&format!("{}/archive", path_of(&taken[0]))),
        second.post("restore", json!({ "checkpoint": taken[0]["id"] })),
        server.post("/v1/sandboxes", json!({ "from": taken[0]["id"] })),
    ];
    missing.iter().for_each(|reply| reply.assert_error(404, "not_found", "no checkpoint"));
    server.get("/v1/sandboxes/nope/checkpoints").assert_error(404, "not_found", "no sandbox");
    server.get("/v1/checkpoints?after=x").assert_error(400, "invalid_request", "after");
    second.post("checkpoints", json!({ "name": "n".repeat(257) })).assert_error(
        400,
        "invalid_request",
        "name",
    );
}

#[test]
fn a_checkpoint_waits_briefly_for_calls_and_leaves_jobs_out() {
    let server = Server::start();
    let sandbox = server.sandbox();
    std::thread::scope(|scope| {
        let waiting = "import os, time\nopen('started', 'w').close()\nwhile not os.path.exists('go'): time.sleep(0.01)";
        scope.spawn(|| sandbox.eval("python", waiting));
        sandbox.wait_for_file("started");
        let refused = sandbox.post("checkpoints", json!({}));
        refused.assert_error(503, "busy", "while a call is running");
        assert!(refused.headers.contains_key("retry-after"));
        sandbox.put("go", "");
    });

    sandbox.eval(
        "python",
        "import subprocess; job = subprocess.Popen(['sleep', '1000'], stdout=subprocess.PIPE)",
    );
    sandbox.eval(
        "python",
        "done = subprocess.Popen('exit 3', shell=True, stdout=subprocess.PIPE); done.stdout.read()",
    );
    let checkpoint = sandbox.checkpoint();
    assert_eq!(checkpoint["jobs_left_out"], 1);
    assert_eq!(sandbox.eval("python", "job.poll() is None"), "True");
    assert_eq!(
        server.fork(&checkpoint).eval("python", "job.stdout.read(), job.wait(), done.wait()"),
        "(b'', -9, 3)"
    );

    assert_eq!(sandbox.restore(&checkpoint)["ended_jobs"], 1);
    assert!(text(&sandbox.bash("true")["stderr"]).contains("a background job was ended"));
    assert_eq!(sandbox.output_of("pgrep -c -r R,S sleep || true"), "0\n");
}

#[test]
fn an_archive_unpacks_with_gnu_tar_to_the_same_files() {
    let server = Server::start();
    let sandbox = server.sandbox();
    sandbox.put("data/noise", noise(2, (1 << 20) + 1));
    sandbox.output_of(
        "long=$(printf 'é%.0s' {1..100}); mkdir -p $long/$long empty; echo deep > $long/$long/$long; : > nothing
        ln data/noise hard; ln -s $long/$long far; ln -s ./a//b/ odd; mkfifo fifo; truncate -s 70000 holes
        echo 'a b' > $'new\\nline'; printf '#!/bin/sh' > run; chmod 750 run; touch -d @1000000000 run; touch /tmp/private",
    );
    let describe = "find . -mindepth 1 -printf '%P %y %m %l %Ts\\n' | LC_ALL=C sort; find . -type f -printf '%n ' -exec cksum {} \\; | LC_ALL=C sort";
    let archive = server.get(&format!("{}/archive", path_of(&sandbox.checkpoint())));
    assert_eq!(archive.headers["content-type"], "application/x-tar");

    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.tar"), archive.body).unwrap();
    let script = format!("mkdir out && cd out && tar -xpf ../a.tar && {describe}");
    let unpacked = Command::new("sh")
        .args(["-c", &script])
        .current_dir(&folder)
        .env("LC_ALL", "C.UTF-8")
        .output()
        .unwrap();
    assert_eq!(String::from_utf8_lossy(&unpacked.stderr), "");
    assert_eq!(String::from_utf8_lossy(&unpacked.stdout), sandbox.output_of(describe));
}
