//! Runs as server-sent events.

use std::io::{BufRead, BufReader};
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::support::{Sandbox, Server, text};

fn events(
    server: &Server,
    path: &str,
    request: Value,
) -> impl Iterator<Item = (String, Value)> + use<> {
    let post = server.agent.post(format!("http://{}{path}", server.address));
    let reply = post.header("Accept", "text/event-stream").send_json(request).unwrap();
    assert_eq!(reply.headers()["content-type"], "text/event-stream");
    let mut lines = BufReader::new(reply.into_body().into_reader()).lines().map(Result::unwrap);
    std::iter::from_fn(move || {
        let name = lines.find_map(|line| line.strip_prefix("event: ").map(String::from))?;
        Some((name, serde_json::from_str(lines.next()?.strip_prefix("data: ")?).unwrap()))
    })
}

fn stream(sandbox: &Sandbox, code: &str) -> impl Iterator<Item = (String, Value)> + use<> {
    events(sandbox.server, &format!("{}/run", sandbox.path), json!({ "code": code }))
}

/// Sends a run, and reads nothing of the reply.
fn abandon(sandbox: &Sandbox, accept: &str, request: Value) -> TcpStream {
    sandbox.server.open(
        "POST",
        &format!("{}/run", sandbox.path),
        &[("Accept", accept)],
        &request.to_string(),
    )
}

#[test]
fn output_arrives_in_order_while_the_cell_runs() {
    let server = Server::start();
    let sandbox = server.sandbox();
    let code = r"import os, sys, time
os.write(1, b'a\xf0\x9f')
while not os.path.exists('go'): time.sleep(0.01)
os.write(1, b'\xab\x99'); sys.stderr.write('warn'); display(5); os.write(1, b'\xf0'); 6";
    let mut events = stream(&sandbox, code);
    assert_eq!(events.next().unwrap(), ("stdout".into(), json!({ "text": "a" })));
    sandbox.put("go", "");

    let mut rest: Vec<_> = events.collect();
    let (name, execution) = rest.pop().unwrap();
    let expected = [
        ("stdout", json!({ "text": "🫙" })),
        ("stderr", json!({ "text": "warn" })),
        ("display", json!({ "text/plain": "5" })),
        ("stdout", json!({ "text": "\u{fffd}" })),
    ];
    assert_eq!(rest, expected.map(|(name, data)| (name.to_owned(), data)));
    assert_eq!((name.as_str(), text(&execution["stdout"])), ("done", "a🫙\u{fffd}"));
    assert_eq!(execution["result"]["text/plain"], "6");
}

#[test]
fn the_stream_is_whole_when_the_execution_is_cut() {
    let server = Server::start();
    let request = json!({ "code": "for _ in range(20_000): print('x' * 499)" });
    let mut events: Vec<_> = events(&server, "/v1/run", request).collect();
    assert_eq!(events.pop().unwrap().1["truncated"], true);
    assert_eq!(events.iter().map(|(_, data)| text(&data["text"]).len()).sum::<usize>(), 10_000_000);
}

#[test]
fn hanging_up_interrupts_the_cell() {
    let server = Server::start();
    for accept in ["application/json", "text/event-stream"] {
        let sandbox = server.sandbox();
        let code = "kept = 7; open('started', 'w').close()\nwhile True: pass";
        let connection = abandon(&sandbox, accept, json!({ "code": code, "timeout": 3600 }));
        sandbox.wait_for_file("started");
        drop(connection);
        assert_eq!(sandbox.eval("python", "kept"), "7");
    }
}

#[test]
fn a_reset_that_nobody_saw_is_reported_by_the_next_call() {
    let server = Server::start();
    let sandbox = server.sandbox();
    let code = "import itertools; open('started', 'w').close(); sum(itertools.repeat(1))";
    let connection = abandon(&sandbox, "*/*", json!({ "code": code, "timeout": 3600 }));
    sandbox.wait_for_file("started");
    drop(connection);
    assert_eq!(sandbox.python("1")["context_reset"], true);
    assert_eq!(sandbox.python("1")["context_reset"], false);
}

#[test]
fn a_client_that_stops_reading_cannot_hold_a_cell_past_its_timeout() {
    let server = Server::start();
    let sandbox = server.sandbox();
    let code = "kept = 7; open('started', 'w').close()\nwhile True: print('x' * 100_000)";
    let _stalled = abandon(&sandbox, "text/event-stream", json!({ "code": code, "timeout": 1 }));
    sandbox.wait_for_file("started");
    assert_eq!(sandbox.eval("python", "kept"), "7");
}

#[test]
fn a_stream_ends_with_an_error_if_its_sandbox_is_deleted() {
    let server = Server::start();
    let sandbox = server.sandbox();
    let mut events = stream(&sandbox, "import os, time; os.write(1, b'x'); time.sleep(1000)");
    events.next().unwrap();
    server.send("DELETE", &sandbox.path, &[], b"");
    let (name, data) = events.next().unwrap();
    assert_eq!((name.as_str(), text(&data["error"]["code"])), ("error", "not_found"));
}

#[test]
fn large_displays_and_output_after_an_interrupt_are_streamed_whole() {
    let server = Server::start();
    let code = "import time\ndisplay('x' * 3_000_000)\ntry: time.sleep(1000)\nfinally:\n for _ in range(500): print()";
    let events: Vec<_> =
        events(&server, "/v1/run", json!({ "code": code, "timeout": 2 })).collect();
    assert_eq!(text(&events[0].1["text/plain"]).len(), 3_000_002);
    let printed = events
        .iter()
        .filter(|(name, _)| name == "stdout")
        .map(|(_, data)| text(&data["text"]).len());
    assert_eq!(printed.sum::<usize>(), 500);
}
