//! The terminal as callers meet it. What its commands print is in `fixtures/cases/`.

use serde_json::{Value, json};

use crate::cli::finish;
use crate::support::{Server, belljar, text};

#[test]
fn each_call_is_a_fresh_shell_at_home_with_the_sandboxs_variables() {
    let server = Server::start();
    let sandbox = server.sandbox_with(json!({ "env": { "TOKEN": "a b'$c", "TZ": "Asia/Tokyo" } }));
    sandbox.output_of("x=1; export y=2; umask 077; cd /tmp");
    assert_eq!(
        sandbox.output_of(r#"echo "$x$y $PWD $(umask) $0 $# $TOKEN"; date -d @0 +%H"#),
        " /home/user 0022 bash 0 a b'$c\n09\n"
    );
}

#[test]
fn an_execution_has_the_exit_code_the_input_and_the_changed_files() {
    let server = Server::start();
    let sandbox = server.sandbox();
    let code = "read -r first; cat >rest; mkfifo pipe; echo $first; echo oops >&2; exit 3";
    let execution = sandbox.run(json!({ "language": "bash", "code": code, "stdin": "one\ntwo\n" }));
    let seen = ["status", "exit_code", "stdout", "stderr", "files"].map(|key| &execution[key]);
    let files = json!([{ "path": "/home/user/rest", "change": "created", "size": 4 }]);
    assert_eq!(json!(seen), json!(["error", 3, "one\n", "oops\n", files]));
    assert_eq!(sandbox.read("pipe?stat=true").json()["type"], "fifo");
    assert_eq!(sandbox.read("pipe").status, 400);

    let killed = sandbox.bash("kill $$; echo after");
    assert_eq!((&killed["exit_code"], text(&killed["stdout"])), (&json!(143), ""));
    assert!(text(&killed["error"]["message"]).contains("SIGTERM"));
}

#[test]
fn a_module_is_written_tested_fixed_and_tested_again() {
    let server = Server::start();
    let sandbox = server.sandbox();
    sandbox.output_of(
        "cat >shapes.py <<'EOF'
def area(width, height):
    return width + height
EOF
cat >test_shapes.py <<'EOF'
import unittest
from shapes import area

class Area(unittest.TestCase):
    def test_rectangle(self):
        self.assertEqual(area(3, 4), 12)
EOF",
    );
    let failed = sandbox.bash("python -m unittest");
    assert_eq!(failed["exit_code"], 1);
    for line in [
        "File \"/home/user/test_shapes.py\", line 6",
        "AssertionError: 7 != 12",
        "FAILED (failures=1)",
    ] {
        assert!(text(&failed["stderr"]).contains(line), "{failed}");
    }
    // The file keeps its size, and may keep its second, so cached bytecode would hide the fix.
    let passed = sandbox.bash("sed -i 's/+/*/' shapes.py && python -m unittest");
    assert!(passed["exit_code"] == 0 && text(&passed["stderr"]).ends_with("\nOK\n"), "{passed}");
}

#[test]
fn a_missing_command_gives_127_and_says_what_there_is_instead() {
    let server = Server::start();
    let sandbox = server.sandbox();
    for (command, advice) in [("curl", "uploaded"), ("apt", "ls /usr/bin"), ("git", "diff -ru")] {
        let execution = sandbox.bash(&format!("command -v {command} || {command} x"));
        assert_eq!((&execution["exit_code"], text(&execution["stdout"])), (&json!(127), ""));
        let stderr = text(&execution["stderr"]);
        assert!(stderr.contains("command not found") && stderr.contains(advice), "{stderr}");
    }
}

#[test]
fn every_command_in_usr_bin_starts() {
    let server = Server::start();
    let script = "mkdir empty; cd empty; for command in /usr/bin/*; do
        timeout 60 $command --help &>/dev/null; code=$?; echo $((code < 124)) $command $code; done";
    let listed = server.sandbox().output_of(script);
    let failed: Vec<_> = listed.lines().filter(|line| !line.starts_with('1')).collect();
    assert!(listed.lines().count() > 130 && failed.is_empty(), "{failed:?}");
}

#[test]
fn tools_count_and_seek_past_four_gibibytes() {
    let server = Server::start();
    let sandbox = server.sandbox_with(json!({ "limits": { "disk": 6_u64 << 30 } }));
    let script = "truncate -s 5G f; echo end >>f; wc -c <f; stat -c %s f; tail -c 4 f
        xxd -s 5368709120 f | cut -c -20; hexdump -C -s 5G -n 4G f | cut -c -22";
    assert_eq!(
        sandbox.output_of(script),
        "5368709124\n5368709124\nend\n140000000: 656e 640a\n140000000  65 6e 64 0a\n140000004\n"
    );
}

#[test]
fn text_from_windows_runs_the_same_and_a_nul_is_refused() {
    let server = Server::start();
    let sandbox = server.sandbox();
    let script = "for n in 1 2; do\n  echo $n\ndone\n";
    assert_eq!(sandbox.output_of(&format!("\u{feff}{}", script.replace('\n', "\r\n"))), "1\n2\n");
    sandbox.put("saved.sh", "#!/bin/bash\r\necho hi\r\n");
    assert!(
        text(&sandbox.bash("chmod +x saved.sh; ./saved.sh")["stderr"])
            .contains("Windows line endings")
    );
    assert_eq!(sandbox.output_of("cat <<EOF\na\r\nEOF\n"), "a\r\n");
    sandbox.try_run(json!({ "language": "bash", "code": "echo a\0; rm b" })).assert_error(
        400,
        "invalid_request",
        "NUL",
    );
}

#[test]
fn the_terminal_action_keeps_files_and_reports_failure_with_its_output() {
    let server = Server::start();
    let call = |arguments: Value| {
        let envelope = server.post("/v1/tools/CODEINTERPRETER_RUN_TERMINAL_CMD", arguments).json();
        (serde_json::from_str::<Value>(text(&envelope["data"])).unwrap(), envelope)
    };
    let (first, envelope) = call(json!({ "command": "echo 42 | tee answer", "timeout": "30" }));
    let id = &first["sandbox_id"];
    assert_eq!(first, json!({ "sandbox_id": id, "stdout": "42\n", "stderr": "", "exit_code": 0 }));
    assert_eq!(envelope["successful"], true);

    let (second, envelope) = call(json!({ "command": "cat answer absent", "sandbox_id": id }));
    assert_eq!((text(&second["stdout"]), &second["exit_code"]), ("42\n", &json!(1)));
    assert_eq!(
        (&envelope["successful"], text(&envelope["error"])),
        (&json!(false), "CommandFailed: exit code 1")
    );

    let (third, envelope) =
        call(json!({ "command": "ls; sleep 100", "sandbox_id": "gone", "timeout": 0.2 }));
    assert!(text(&third["notice"]).contains("files are gone") && third["stdout"] == "");
    assert!(text(&envelope["error"]).starts_with("TimeoutError"));
}

#[test]
fn run_takes_a_shell_script_with_its_arguments_and_exits_with_its_code() {
    let folder = tempfile::tempdir().unwrap();
    let script = "#!/bin/bash\necho \"$0 [$1] [$2]\"\necho made >result\nexit 5\n";
    for (name, contents) in [
        ("plain.sh", script.into()),
        ("bare", script.into()),
        ("windows.sh", script.replace('\n', "\r\n")),
    ] {
        std::fs::write(folder.path().join(name), contents).unwrap();
        let arguments = ["run", name, "--out", "out", "--", "a b", "$c"];
        let (code, stdout, _) = finish(belljar().current_dir(&folder).args(arguments));
        assert_eq!((code, stdout), (5, format!("/home/user/{name} [a b] [$c]\n")));
        assert_eq!(std::fs::read(folder.path().join("out/result")).unwrap(), b"made\n");
    }
}
