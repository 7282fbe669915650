//! Limits and deadlines cover a whole tree of processes, and leave none of it behind.

use serde_json::{Value, json};

use crate::support::{Sandbox, Server, eventually, text};

/// Builtins only, so that it works when nothing more can be started.
const OTHERS: &str =
    "for p in /proc/[0-9]*; do [ $p = /proc/$$ ] || { read -r name <$p/comm; echo $name; }; done";

fn others(sandbox: &Sandbox) -> String {
    sandbox.output_of(OTHERS)
}

fn within(sandbox: &Sandbox, seconds: f64, code: &str) -> Value {
    sandbox.run(json!({ "language": "bash", "code": code, "timeout": seconds }))
}

#[track_caller]
fn assert_clean_and_usable(sandbox: &Sandbox, after: &str) {
    assert_eq!(others(sandbox), "", "after {after}");
    assert_eq!(sandbox.output_of("seq 3 | tac | head -1"), "3\n", "after {after}");
}

#[test]
fn a_timeout_kills_all_that_the_command_started() {
    let server = Server::start();
    let sandbox = server.sandbox();
    for code in [
        "sleep 1000",
        "cat /dev/zero",
        "cat /dev/zero | cat | cat >/dev/null",
        "while :; do :; done",
        "trap '' TERM INT HUP; (trap '' TERM; sleep 1000 &); nohup sleep 1000 &>/dev/null & sleep 1000",
        "mkfifo a b; cat a >b & cat b >a; wait",
        "coproc cat; yes >&${COPROC[1]}",
        "sleep 1000 & kill -STOP $! $$",
        "while :; do sleep 1000 & done",
        "f() { f | f & wait; }; f",
        "echo 'exec bash again' >again; exec bash again",
        "python -c 'import subprocess; subprocess.run([\"node\", \"-e\", \"for (;;);\"])'",
    ] {
        let execution = within(&sandbox, 0.4, code);
        let ending = (text(&execution["status"]), &execution["exit_code"]);
        assert_eq!(ending, ("timeout", &json!(124)), "{code}");
        assert_clean_and_usable(&sandbox, code);
    }
}

#[test]
fn a_fork_bomb_that_leaves_its_shell_behind_is_killed() {
    let server = Server::start();
    let sandbox = server.sandbox();
    for code in [
        ":(){ :|:& };:",
        "f() { f | f & }; (sleep 1; f) &>/dev/null &",
        "f() { f & f; }; f &>/dev/null &",
    ] {
        sandbox.bash(code);
        eventually("the end of the bomb", || {
            let listed = sandbox.try_run(json!({ "language": "bash", "code": OTHERS })).json();
            listed["stdout"] == ""
        });
        assert_clean_and_usable(&sandbox, code);
    }
}

#[test]
fn a_full_table_gives_eagain_and_still_has_room_for_a_shell() {
    let server = Server::start();
    let sandbox = server.sandbox_with(json!({ "limits": { "processes": 3 } }));
    sandbox.output_of("sleep 1000 &>/dev/null & sleep 1000 &>/dev/null &");
    let refused = within(&sandbox, 0.5, "true | true");
    assert!(text(&refused["stderr"]).contains("Resource temporarily unavailable"), "{refused}");

    sandbox.eval("python", "1");
    sandbox.try_run(json!({ "language": "javascript", "code": "1" })).assert_error(
        429,
        "quota_exceeded",
        "limits.processes",
    );
    sandbox.output_of("pkill sleep");
    assert_eq!(others(&sandbox), "context\n");
}

#[test]
fn work_that_waits_for_room_at_the_limit_is_not_taken_for_a_bomb() {
    let server = Server::start();
    let sandbox = server.sandbox_with(json!({ "limits": { "processes": 8 } }));
    sandbox.output_of("mkfifo go; (: <go; yes 0.1 | head -30 >naps; xargs -P 20 -n 1 sleep <naps; echo $? >done) &>log &");
    sandbox.output_of(": >go");
    eventually("the end of the job", || sandbox.read("done").body == b"0\n");

    let retried = sandbox.bash("for i in {1..9}; do sleep 0.2 & done; wait; sleep 1000 &>log &");
    assert!(text(&retried["stderr"]).contains("limits.processes (8)"), "{retried}");
    assert_eq!(others(&sandbox), "sleep\n");
}

#[test]
fn arguments_that_the_host_holds_count_as_memory() {
    let server = Server::start();
    let sandbox = server.sandbox_with(json!({ "limits": { "memory": 32 << 20 } }));
    let execution = sandbox.python(
        "import os, signal
for _ in range(60): os.kill(os.posix_spawn('/bin/sleep', ['0' * 100_000] * 20, {}), signal.SIGSTOP)",
    );
    assert!(["OSError", "MemoryError"].contains(&text(&execution["error"]["name"])), "{execution}");
}

#[test]
fn a_shell_with_no_memory_left_says_so() {
    let server = Server::start();
    let sandbox = server.sandbox_with(json!({ "limits": { "memory": 8 << 20 } }));
    let execution = sandbox.bash("for i in {1..60}; do sleep 1000 & done; wait");
    assert!(
        ["CommandFailed", "MemoryError"].contains(&text(&execution["error"]["name"])),
        "{execution}"
    );
    assert_clean_and_usable(&sandbox, "running out");
}

#[test]
fn floods_stop_at_the_disk_and_memory_limits() {
    let server = Server::start();
    let limits = json!({ "disk": 5_000_000, "memory": 64 << 20 });
    let sandbox = server.sandbox_with(json!({ "limits": limits }));
    for (code, complaint) in [
        ("yes >file", "No space left on device"),
        ("rm file; x=$(yes)", "cannot allocate"),
        ("tail /dev/zero", "memory exhausted"),
        ("x=$(yes | head -c 9000000); f() { (f); exit; }; f", "Cannot allocate memory"),
    ] {
        let execution = sandbox.bash(code);
        assert_eq!(execution["status"], "error", "{execution}");
        assert!(text(&execution["stderr"]).contains(complaint), "{code}: {}", execution["stderr"]);
        assert_clean_and_usable(&sandbox, code);
    }
    assert_eq!(sandbox.bash("true")["usage"]["memory_bytes"], 0);
}

#[test]
fn endless_recursion_ends_with_its_cause() {
    let server = Server::start();
    let sandbox = server.sandbox();
    for (code, cause) in [
        ("f() { f; }; f", "maximum function nesting level exceeded"),
        ("x='eval \"$x\"'; eval \"$x\"", "ran out of stack"),
        ("echo '. ./self' >self; (. ./self)", "ran out of stack"),
    ] {
        let execution = within(&sandbox, 600.0, code);
        assert!(execution.to_string().contains(cause), "{execution}");
        assert_ne!(execution["exit_code"], 0);
        assert_clean_and_usable(&sandbox, code);
    }
}

#[test]
fn a_stream_far_larger_than_the_memory_limit_passes_through_pipes() {
    let server = Server::start();
    let sandbox = server.sandbox_with(json!({ "limits": { "memory": 8 << 20 } }));
    assert_eq!(sandbox.output_of("head -c 300M /dev/zero | cat | wc -c"), "314572800\n");
}

#[test]
fn a_background_job_outlives_its_call_and_other_calls_timeouts() {
    let server = Server::start();
    let sandbox = server.sandbox();
    let started =
        sandbox.bash("mkfifo go; (read -r word <go; echo late; echo $word >done) & echo $!");
    assert!(text(&started["stderr"]).contains("a background job is still running"), "{started}");
    assert_eq!(within(&sandbox, 0.1, "sleep 1000")["status"], "timeout");
    sandbox.output_of(&format!("kill -0 {}", text(&started["stdout"])));

    assert_eq!(
        sandbox.output_of("echo now >go; until [ -s done ]; do sleep 0.01; done; cat done"),
        "now\n"
    );
    assert_clean_and_usable(&sandbox, "the job");
}

#[test]
fn a_cells_timeout_kills_its_children_and_keeps_its_variables() {
    let server = Server::start();
    for (language, code) in [
        ("python", "import os; os.system('sleep 1000 & yes >/dev/null')"),
        (
            "python",
            "import subprocess; subprocess.run('sleep 1000 | cat', shell=True, capture_output=True)",
        ),
        ("javascript", "require('child_process').execSync('sleep 1000 | cat')"),
    ] {
        let sandbox = server.sandbox_with(json!({ "limits": { "processes": 4 } }));
        sandbox.eval(language, "kept = 7");
        // More times than there is room for processes that were never waited for.
        for _ in 0..5 {
            let execution =
                sandbox.run(json!({ "language": language, "code": code, "timeout": 0.2 }));
            assert_eq!(
                (text(&execution["status"]), text(&execution["stderr"])),
                ("timeout", ""),
                "{code}"
            );
        }
        assert_eq!(sandbox.eval(language, "kept"), "7");
        assert_eq!(others(&sandbox), "context\n", "{code}");
    }
}

#[test]
fn children_that_end_between_cells_keep_nobody_out() {
    let server = Server::start();
    let sandbox = server.sandbox_with(json!({ "limits": { "processes": 4 } }));
    sandbox.eval(
        "python",
        "from subprocess import Popen; kept = [Popen(['sleep', '9']) for _ in 'abc']",
    );
    let pids = sandbox.eval("python", "[p.pid for p in kept]").replace(['[', ',', ']'], "");
    sandbox.output_of(&format!("kill {pids}"));
    assert_eq!(sandbox.output_of("seq 3 | head -1"), "1\n");
    assert_eq!(sandbox.eval("python", "[p.wait() for p in kept]"), "[-15, -15, -15]");
}

#[test]
fn a_context_survives_pkill_python_and_is_reset_when_it_is_killed() {
    let server = Server::start();
    let sandbox = server.sandbox();
    let pid = sandbox.eval("python", "import os; kept = 7; os.getpid()");
    sandbox.output_of(&format!("! pkill -f python && kill -STOP {pid}"));
    assert_eq!(sandbox.eval("python", "kept"), "7");

    assert_eq!(sandbox.bash(&format!("kill -9 {pid}"))["usage"]["memory_bytes"], 0);
    let next = sandbox.python("'kept' in globals()");
    assert_eq!(
        (text(&next["result"]["text/plain"]), &next["context_reset"]),
        ("False", &json!(true))
    );
    let killed = sandbox.python("import os; os.system('kill -9 $PPID; sleep 1')");
    assert_eq!((text(&killed["status"]), &killed["exit_code"]), ("crashed", &json!(137)));
}

#[test]
fn no_file_of_the_users_can_be_run_as_a_module() {
    let server = Server::start();
    let sandbox = server.sandbox();
    sandbox.put("module", b"\0asm\x01\0\0\0");
    sandbox.put("forged", b"\0belljar program: ../python\n");
    for file in ["module", "forged"] {
        let execution = sandbox.bash(&format!("chmod +x {file}; ./{file}"));
        assert!(text(&execution["stderr"]).contains("cannot execute binary file"), "{execution}");
    }
}
