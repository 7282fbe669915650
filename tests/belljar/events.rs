//! The event stream.

use serde_json::{Value, json};

use crate::support::{Server, text};
use crate::watcher::Event;

fn printed(events: &[Event], stream: &str) -> String {
    events
        .iter()
        .filter(|event| event.kind == stream)
        .map(|event| text(&event.data["text"]))
        .collect()
}

fn kinds(events: &[Event]) -> Vec<&str> {
    events.iter().map(|event| &*event.kind).collect()
}

#[test]
fn a_call_shows_its_arguments_its_output_as_it_comes_and_its_outcome() {
    let server = Server::start();
    let sandbox = server.sandbox();
    let mut watcher = sandbox.watch(None);
    let code = "import os, time\nos.write(1, b'caf\\xc3')\nwhile not os.path.exists('go'): time.sleep(0.02)\n\
        os.write(1, b'\\xa9'); display('shown'); os.write(2, b'after'); open('made', 'w').close(); 6 * 7";
    let events = std::thread::scope(|scope| {
        scope.spawn(|| sandbox.python(code));
        let start = watcher.until("stdout");
        assert_eq!(
            (kinds(&start), &*printed(&start, "stdout")),
            (vec!["sandbox_created", "call_started", "stdout"], "caf")
        );
        let call = &start[1].data;
        assert_eq!(
            (text(&call["name"]), text(&call["via"]), text(&call["arguments"]["code"])),
            ("run", "http", code)
        );
        sandbox.put("go", "");
        let mut rest = watcher.until("call_ended");
        rest.extend(watcher.until("call_ended"));
        rest.retain(|event| event.data["call_id"] == call["call_id"]);
        rest
    });
    assert_eq!(
        (kinds(&events), &*printed(&events, "stdout")),
        (vec!["stdout", "display", "stderr", "call_ended"], "é")
    );
    assert_eq!(events[1].data["bundle"]["text/plain"], "'shown'");
    let (end, execution) = (&events[3].data, &events[3].data["execution"]);
    assert_eq!((text(&end["status"]), text(&end["sandbox_id"])), ("ok", &*sandbox.id));
    assert_eq!(
        (text(&execution["result"]["text/plain"]), text(&execution["files"][1]["path"])),
        ("42", "/home/user/made")
    );
}

#[test]
fn every_interface_is_shown_with_failures_and_hang_ups() {
    let server = Server::start();
    let sandbox = server.sandbox();
    let mut watcher = server.watch("/v1/events", &[]);
    let mut shown = |via: &str, name: &str, status: &str| {
        let events = watcher.until("call_ended");
        let start = &events.iter().find(|event| event.kind == "call_started").unwrap().data;
        let end = events.last().unwrap().data.clone();
        assert_eq!([&start["via"], &start["name"], &end["status"]].map(text), [via, name, status]);
        assert!(
            !start.to_string().contains("hunter2")
                && start.to_string().len() + end.to_string().len() < 100_000
        );
        end
    };
    sandbox.bash("exit 3");
    assert_eq!(shown("http", "run", "error")["execution"]["exit_code"], 3);
    sandbox.read("missing");
    assert!(text(&shown("http", "get_file", "error")["error"]).contains("missing"));
    sandbox.tool(
        "write_file",
        json!({ "path": "f", "content": "x".repeat(5 << 20), "junk": vec![0; 1 << 20] }),
    );
    assert_eq!(shown("tools", "write_file", "ok")["reply"]["size"], 5 << 20);
    sandbox.tool("CODEINTERPRETER_GET_FILE_CMD", json!({ "file_path": "f" }));
    shown("tools", "CODEINTERPRETER_GET_FILE_CMD", "ok");
    sandbox.tool("terminal", json!({}));
    assert_eq!(shown("tools", "terminal", "error")["sandbox_id"], sandbox.id);
    server.tool("terminal", json!({ "command": "true" }));
    assert_eq!(shown("tools", "terminal", "error")["sandbox_id"], Value::Null);
    let checkpoint = sandbox.checkpoint();
    assert_eq!(shown("http", "create_checkpoint", "ok")["reply"], checkpoint);
    sandbox.restore(&checkpoint);
    shown("http", "restore", "ok");
    server.post("/v1/run", json!({ "code": "1", "env": { "PASSWORD": "hunter2" } }));
    shown("http", "run", "ok");

    let caller = server.open(
        "POST",
        &format!("{}/run", sandbox.path),
        &[],
        r#"{"code": "open('spinning', 'w')\nwhile True: pass"}"#,
    );
    sandbox.wait_for_file("spinning?peek=true");
    drop(caller);
    shown("http", "run", "cancelled");
}

#[test]
fn a_watcher_resumes_where_it_left_off_and_is_told_of_a_restart() {
    let server = Server::start();
    let (sandbox, other) = (server.sandbox(), server.sandbox());
    for word in ["one", "two", "three"] {
        sandbox.bash(&format!("echo {word}"));
        other.bash(&format!("echo {word}"));
    }
    let last = sandbox.watch(None).until("call_ended").pop().unwrap().id;
    let mut watcher = sandbox.watch(last.as_deref());
    server.delete(&sandbox.path);
    let rest: Vec<_> = watcher.by_ref().collect();
    assert_eq!(printed(&rest, "stdout"), "two\nthree\n");
    assert!(kinds(&rest).contains(&"sandbox_ended") && !kinds(&rest).contains(&"gap"));
    assert_eq!(sandbox.watch(last.as_deref()).count(), rest.len());
    server.get("/v1/sandboxes/unknown/events").assert_error(404, "not_found", "unknown");
    server.send("GET", "/v1/events", &[("Last-Event-ID", "x")], b"").assert_error(
        400,
        "invalid_request",
        "Last-Event-ID",
    );

    let (id, open) = (other.id.clone(), other.watch(None));
    let server = server.stop().serve(&[]);
    assert_eq!(printed(&open.collect::<Vec<_>>(), "stdout"), "one\ntwo\nthree\n");
    server.find(&id).bash("true");
    assert_eq!(
        kinds(&server.find(&id).watch(last.as_deref()).until("call_ended")),
        ["gap", "call_started", "call_ended"]
    );
}

#[test]
fn a_flood_keeps_its_start_and_its_end_and_accounts_for_the_rest() {
    let server = Server::start();
    let sandbox = server.sandbox();
    sandbox.python("print('first')\nfor _ in range(5000): print('€' * 3333)\nprint('last')\nfor n in range(9999): display('x' * 999)");
    let events = sandbox.watch(None).until("call_ended");
    let output = printed(&events, "stdout");
    assert!(
        output.starts_with("first\n")
            && output.ends_with("€\nlast\n")
            && !output.contains('\u{fffd}')
    );
    let skipped: u64 = events.iter().filter_map(|event| event.data["skipped"].as_u64()).sum();
    assert_eq!(output.len() as u64 + skipped, 50_000_011);
    assert!(
        skipped > 40_000_000
            && events.len() < 4000
            && events.last().unwrap().data["truncated"] == true
    );
}

#[test]
fn a_watcher_that_never_reads_holds_nothing_up_and_is_told_what_it_missed() {
    let server = Server::start();
    let (noisy, quiet) = (server.sandbox(), server.sandbox());
    quiet.bash("echo kept");
    let stalled = noisy.watch(None);
    // Far more than the sockets between can hold.
    for _ in 0..60 {
        assert_eq!(noisy.python("print('x' * 1_000_000)")["status"], "ok");
    }
    server.delete(&noisy.path);
    let (seen, kept): (Vec<_>, Vec<_>) = (stalled.collect(), noisy.watch(None).collect());
    assert!(kinds(&seen).contains(&"gap") && kinds(&seen).contains(&"sandbox_ended"));
    assert!(kept[0].kind == "gap" && (4 << 20..8 << 20).contains(&printed(&kept, "stdout").len()));
    assert_eq!(printed(&quiet.watch(None).until("call_ended"), "stdout"), "kept\n");

    for _ in 0..40 {
        server.post("/v1/run", json!({ "code": "print('x' * 1_000_000)" }));
    }
    quiet.begin_turn();
    assert_eq!(kinds(&quiet.watch(None).until("turn_started")), ["gap", "turn_started"]);
    assert!(
        printed(&server.watch("/v1/events", &[]).until("turn_started"), "stdout").len() < 32 << 20
    );
}
