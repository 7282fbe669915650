//! What the fuzzers found, as real guests meet it. They are unit tests, since they reach inside: see
//! `src/vfs/fuzz/`, `src/guest/wasi/fuzz/` and `src/sandbox/value/fuzz.rs`.

use serde_json::json;

use crate::support::{Server, text};

#[test]
fn a_spawn_with_a_million_arguments_is_too_long_and_one_with_many_is_not() {
    let server = Server::start();
    let sandbox = server.sandbox();
    let count = |many| {
        format!(
            "import subprocess; subprocess.check_output(['sh', '-c', 'echo $#', 'sh'] + [''] * {many})"
        )
    };
    let refused = sandbox.python(&count(1_000_000));
    assert!(text(&refused["error"]["message"]).contains("Argument list too long"), "{refused}");
    assert_eq!(sandbox.eval("python", &count(200_000)), r"b'200000\n'");
}

#[test]
fn a_sparse_file_that_is_written_backwards_survives_a_pause() {
    let server = Server::start();
    let sandbox = server.sandbox_with(json!({ "limits": { "disk": 16_u64 << 30 } }));
    let write = "import os
f = os.open('f', os.O_RDWR | os.O_CREAT)
for at in (15, 3, 9, 0): os.pwrite(f, b'%x!' % at, (at << 30) + 65535)
os.ftruncate(f, (9 << 30) + 65536); os.ftruncate(f, 16 << 30)";
    sandbox.eval("python", write);
    sandbox.pause();
    assert_eq!(
        sandbox
            .eval("python", "b''.join(os.pread(f, 2, (at << 30) + 65535) for at in (0, 3, 9, 15))"),
        r"b'0!3!9\x00\x00\x00'"
    );
}
