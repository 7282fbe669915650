//! Hostile cells end with the right status, and the next call works.

use std::sync::Arc;

use belljar::{Belljar, Config, MimeBundle, Observer, Run, SandboxOptions, Status};
use serde_json::{Value, json};

use crate::support::{Sandbox, Server, text};

fn time_out(sandbox: &Sandbox, language: &str, code: &str) -> Value {
    sandbox.eval(language, "kept = 7");
    let execution = sandbox.run(json!({ "language": language, "code": code, "timeout": 0.3 }));
    let ending = (&execution["status"], &execution["exit_code"], &execution["error"]["name"]);
    assert_eq!(ending, (&json!("timeout"), &json!(124), &json!("TimeoutError")), "{code}");
    execution
}

#[test]
fn an_interrupted_cell_keeps_its_variables() {
    let server = Server::start();
    for (language, code) in [
        ("python", "while True: pass"),
        ("python", "import time; time.sleep(1000)"),
        ("python", "import asyncio; await asyncio.sleep(1000)"),
        ("python", "import re; re.match('(a+)+$', 'a' * 60 + 'b')"),
        ("python", "def down(n):\n while n == 900: pass\n down(n + 1)\ndown(0)"),
        (
            "python",
            "import sqlite3; sqlite3.connect('').execute('with recursive c(n) as (select 1 union all select n from c) select count(*) from c')",
        ),
        ("python", "try:\n while True: pass\nexcept KeyboardInterrupt: pass"),
        ("python", "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)\nwhile True: pass"),
        ("python", "zeros = open('/dev/zero', 'rb')\nwhile zeros.read(50_000_000): pass"),
        ("javascript", "while (true) {}"),
        ("javascript", "while (true) try { while (true) {} } catch {}"),
        ("javascript", "await new Promise(done => setTimeout(done, 1e6))"),
        ("javascript", "/(a+)+$/.test('a'.repeat(60) + 'b')"),
    ] {
        let sandbox = server.sandbox();
        assert_eq!(time_out(&sandbox, language, code)["context_reset"], false, "{code}");
        assert_eq!(sandbox.eval(language, "kept"), "7", "{code}");
    }
}

#[test]
fn a_cell_that_will_not_stop_loses_its_variables_and_keeps_its_files() {
    let server = Server::start();
    for code in [
        "while True:\n try:\n  while True: pass\n except KeyboardInterrupt: pass",
        "import time\nwhile True:\n try: time.sleep(1000)\n except BaseException: pass",
        "import itertools; sum(itertools.repeat(1))",
    ] {
        let sandbox = server.sandbox();
        let execution = time_out(
            &sandbox,
            "python",
            &format!("open('f', 'w').write('x'); print('before')\n{code}"),
        );
        assert_eq!(
            (&execution["context_reset"], &execution["stdout"]),
            (&json!(true), &json!("before\n"))
        );
        let next = sandbox.python("'kept' in globals(), open('f').read()");
        assert_eq!(
            (&next["result"]["text/plain"], &next["context_reset"]),
            (&json!("(False, 'x')"), &json!(false))
        );
    }
}

#[test]
fn a_timeout_too_short_to_start_in_loses_nothing() {
    let server = Server::start();
    let sandbox = server.sandbox();
    sandbox.python("kept = 7");
    for _ in 0..20 {
        let execution = sandbox.run(json!({ "code": "while True: pass", "timeout": 1e-9 }));
        assert_eq!(execution["status"], "timeout");
        assert_eq!(sandbox.eval("python", "kept"), "7");
    }
}

#[test]
fn a_memory_bomb_is_an_error_and_its_context_survives() {
    const LIMIT: u64 = 96 << 20;
    let server = Server::start();
    for (language, bomb, message, release) in [
        (
            "python",
            "heap = []\nwhile True: heap.append(bytearray(10**6))",
            "limits.memory",
            "del heap",
        ),
        (
            "python",
            "heap = []\nwhile True: heap.append(str(len(heap)))",
            "limits.memory",
            "del heap",
        ),
        ("python", "[0] * 10**10", "index-sized", ""),
        ("python", "import numpy as np; np.ones(10**8)", "Unable to allocate", ""),
        (
            "javascript",
            "let heap = []; while (true) heap.push({ a: [1] })",
            "out of memory",
            "heap = null",
        ),
    ] {
        let sandbox = server.sandbox_with(json!({ "limits": { "memory": LIMIT } }));
        sandbox.eval(language, "kept = 7");
        let execution = sandbox.run(json!({ "language": language, "code": bomb }));
        assert_eq!(execution["status"], "error", "{execution}");
        assert!(text(&execution["error"]["message"]).contains(message), "{execution}");
        assert!(execution["usage"]["memory_bytes"].as_u64().unwrap() <= LIMIT);
        assert_eq!(sandbox.eval(language, "kept"), "7");
        sandbox.eval(language, release);
    }
}

#[test]
fn a_context_too_full_to_free_its_memory_is_restarted() {
    let server = Server::start();
    let sandbox = server.sandbox_with(json!({ "limits": { "memory": 16 << 20 } }));
    sandbox.python("heap = []");
    let mut bombs = (0..30).map(|_| sandbox.python("while True: heap.append(str(len(heap)) * 50)"));
    let last = bombs.find(|execution| execution["context_reset"] == true).unwrap();
    assert_eq!(
        (&last["status"], &last["error"]["name"]),
        (&json!("crashed"), &json!("MemoryError"))
    );
    assert_eq!(sandbox.eval("python", "1 + 1"), "2");
}

#[test]
fn contexts_share_one_memory_limit() {
    let server = Server::start();
    let sandbox = server.sandbox_with(json!({ "limits": { "memory": 128 << 20 } }));
    let take = |context: Value| {
        sandbox.run(json!({ "code": "block = bytearray(60 << 20)", "context": context }))
    };
    assert_eq!(take(Value::Null)["status"], "ok");
    assert_eq!(take("first".into())["status"], "ok");
    assert_eq!(take("second".into())["error"]["name"], "MemoryError");
}

#[test]
fn writing_to_the_image_counts_as_memory() {
    let server = Server::start();
    let sandbox = server.sandbox_with(json!({ "limits": { "memory": 16 << 20 } }));
    let code = "from _belljar.heap import view
image = view(32 << 20, 128 << 20)
while True:
    for at in range(0, len(image), 4096): image[at] = image[at]";
    let execution = sandbox.python(code);
    assert_eq!(
        (&execution["status"], &execution["error"]["name"]),
        (&json!("crashed"), &json!("MemoryError"))
    );
    assert_eq!(sandbox.eval("python", "1 + 1"), "2");
}

#[test]
fn endless_recursion_is_an_ordinary_error() {
    let server = Server::start();
    for (language, code, name) in [
        ("python", "def f(): f()\nf()", "RecursionError"),
        (
            "python",
            "import sys; sys.setrecursionlimit(10**8)\nclass A:\n def __init__(self): list(map(lambda _: A(), [0]))\nA()",
            "RecursionError",
        ),
        ("javascript", "function f() { f() }\nf()", "RangeError"),
    ] {
        let sandbox = server.sandbox();
        sandbox.eval(language, "kept = 7");
        assert_eq!(
            sandbox.run(json!({ "language": language, "code": code }))["error"]["name"],
            name
        );
        assert_eq!(sandbox.eval(language, "kept"), "7");
    }
}

#[test]
fn a_print_flood_keeps_its_head_and_tail() {
    let server = Server::start();
    let sandbox = server.sandbox_with(json!({ "limits": { "output": 1000 } }));
    let execution = sandbox.python("for i in range(100_000): print(i)\n'x' * 5000");
    let stdout = text(&execution["stdout"]);
    assert!(
        stdout.starts_with("0\n1\n")
            && stdout.ends_with("99999\n")
            && stdout.contains("587890 bytes cut")
    );
    assert!(stdout.len() < 1100 && text(&execution["result"]["text/plain"]).len() < 1100);
    assert_eq!((&execution["status"], &execution["truncated"]), (&json!("ok"), &json!(true)));

    for (language, flood) in
        [("python", "while True: print('x' * 99)"), ("javascript", "for (;;) console.error('x')")]
    {
        assert_eq!(time_out(&sandbox, language, flood)["truncated"], true);
        assert_eq!(sandbox.eval(language, "kept"), "7");
    }
}

#[test]
fn a_display_flood_keeps_its_head_and_tail() {
    let server = Server::start();
    let sandbox = server.sandbox_with(json!({ "limits": { "output": 1000 } }));
    let execution = sandbox.python("for i in range(2000): display(i)");
    let displays = execution["displays"].as_array().unwrap();
    assert!(displays.len() < 100 && execution["truncated"] == true);
    assert_eq!(
        (&displays[0]["text/plain"], &displays.last().unwrap()["text/plain"]),
        (&json!("0"), &json!("1999"))
    );

    let oversized = sandbox.python("'x' * 40_000_000");
    assert_eq!((&oversized["status"], &oversized["truncated"]), (&json!("ok"), &json!(true)));
}

#[test]
fn a_disk_flood_meets_enospc_and_removing_it_makes_room() {
    let server = Server::start();
    let sandbox = server.sandbox_with(json!({ "limits": { "disk": 20 << 20, "files": 50 } }));
    for (language, flood) in [
        ("python", "with open('/tmp/x', 'wb', 0) as f:\n while True: f.write(b'x' * 100_000)"),
        ("python", "open('/tmp/x', 'wb').truncate(1 << 50)"),
        ("python", "for i in range(99): open(f'/tmp/{i}', 'w').close()"),
        ("javascript", "for (;;) require('fs').appendFileSync('/tmp/x', 'x'.repeat(1e5))"),
    ] {
        let execution = sandbox.run(json!({ "language": language, "code": flood }));
        assert!(
            text(&execution["error"]["message"]).to_lowercase().contains("no space left"),
            "{execution}"
        );
        sandbox
            .eval("python", "import os\nfor name in os.listdir('/tmp'): os.remove(f'/tmp/{name}')");
        assert_eq!(
            sandbox.eval(
                "python",
                "open('/tmp/y', 'wb').write(bytes(19 << 20)); os.remove('/tmp/y'); 1"
            ),
            "1"
        );
    }
}

#[test]
fn open_files_and_contexts_are_bounded() {
    let server = Server::start();
    let sandbox = server.sandbox_with(json!({ "limits": { "processes": 2 } }));
    let execution = sandbox.python("[open('/dev/null') for _ in range(2000)]");
    assert!(text(&execution["error"]["message"]).contains("Too many open files"), "{execution}");
    for _ in 0..5 {
        sandbox.run(json!({ "code": "1", "context": null }));
    }
    sandbox.run(json!({ "code": "1", "context": "second" }));
    let refused = sandbox.try_run(json!({ "code": "1", "context": "third" }));
    refused.assert_error(429, "quota_exceeded", "limits.processes");
    assert!(refused.headers.contains_key("retry-after"));

    let delete =
        || server.send("DELETE", &format!("{}/contexts/second", sandbox.path), &[], b"").status;
    assert_eq!((delete(), delete()), (204, 404));
    sandbox.run(json!({ "code": "1", "context": "third" }));
}

#[test]
fn a_guest_that_dies_or_forges_messages_harms_only_its_own_context() {
    let server = Server::start();
    let sandbox = server.sandbox();
    for (code, status, exit_code) in
        [("import os; os._exit(3)", "error", 3), ("import os; os.abort()", "crashed", 134)]
    {
        let execution = sandbox.python(code);
        assert_eq!(
            (text(&execution["status"]), &execution["exit_code"]),
            (status, &json!(exit_code))
        );
        assert_eq!(execution["context_reset"], true);
    }
    let claim = r#"import _host; ballast = b'x' * 50_000_000
_host.call(b'{"finished": {"error": null, "exit_code": 0, "usage": {"memory_bytes": 1}}}')"#;
    assert!(sandbox.python(claim)["usage"]["memory_bytes"].as_u64().unwrap() > 50_000_000);
    assert!(sandbox.eval("python", "import _host; _host.call(b'{not json')").contains("malformed"));
    let forged = r#"import _host; _host.call(b'{"finished": {"error": null, "exit_code": 0}}')
import itertools; sum(itertools.repeat(1))"#;
    time_out(&sandbox, "python", forged);
}

#[test]
fn a_full_sandbox_starts_no_more_contexts_or_commands_and_says_why() {
    let server = Server::start();
    let sandbox = server.sandbox_with(json!({ "limits": { "memory": 32 << 20 } }));
    sandbox.python("hoard = []\nwhile True: hoard.append(b'x' * 100_000)");
    let start = |number| sandbox.run(json!({ "code": "1", "context": format!("c{number}") }));
    let refused = (0..60).map(start).find(|it| it["status"] != "ok").expect("all of them fitted");
    assert!(text(&refused["error"]["message"]).contains("limits.memory"), "{refused}");
    let command = sandbox.bash("echo fits");
    assert!(text(&command["error"]["message"]).contains("limits.memory"), "{command}");
    sandbox.eval("python", "del hoard");
}

#[test]
fn objects_of_every_small_size_fit_a_small_limit() {
    let server = Server::start();
    for item in ["object()", "[1]", "i + 0.5", "(i, i)", "bytes(i % 200)", "{1: i}"] {
        let sandbox = server.sandbox_with(json!({ "limits": { "memory": 24 << 20 } }));
        assert_eq!(
            sandbox.eval("python", &format!("len([{item} for i in range(50_000)])")),
            "50000"
        );
    }
}

#[test]
fn a_size_past_32_bits_is_a_memory_error() {
    let server = Server::start();
    let sandbox = server.sandbox();
    for code in [
        "'x' * 10**10",
        "10**10 * [0]",
        "bytes(10**10)",
        "bytearray(10**10)",
        "l = [0]; l *= 10**10",
    ] {
        assert_eq!(sandbox.python(code)["error"]["name"], "MemoryError", "{code}");
    }
}

#[tokio::test]
async fn a_panic_in_a_host_call_ends_only_its_process() {
    /// The host calls it while it carries out a guest's write.
    struct Panicking;

    impl Observer for Panicking {
        fn stdout(&self, bytes: &[u8]) {
            assert!(!bytes.starts_with(b"panic"), "this test means to panic");
        }
        fn stderr(&self, _: &[u8]) {}
        fn display(&self, _: &MimeBundle) {}
    }

    let sandbox = Belljar::new(Config::default()).create(SandboxOptions::default()).await.unwrap();
    let run =
        async |run| sandbox.run(Run { observer: Some(Arc::new(Panicking)), ..run }).await.unwrap();
    run(Run::javascript("kept = 7")).await;

    let cell = run(Run::python("open('f', 'w').close(); print('panic', flush=True)")).await;
    assert_eq!((cell.status, cell.context_reset), (Status::Crashed, true));
    assert!(cell.error.unwrap().message.contains("a host call panicked"));
    let child = run(Run::bash("/bin/echo panic; echo $? *")).await;
    assert!(child.stdout.ends_with("134 f\n"), "{child:?}");
    assert_eq!(run(Run::javascript("kept")).await.result.unwrap().get("text/plain"), Some("7"));
}
