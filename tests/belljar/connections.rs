//! What a caller can hold: a connection, and memory for its request.

use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::json;

use crate::observing::metric;
use crate::support::{BINARY, Server, belljar, eventually};

const HEALTH: &str = "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n";

fn sending(server: &Server, start: &str) -> TcpStream {
    let mut stream = TcpStream::connect(&server.address).unwrap();
    stream.write_all(start.as_bytes()).unwrap();
    stream
}

fn head(target: &str, length: usize) -> String {
    format!("{target} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n")
}

/// All that comes until the server closes it.
fn rest_of(mut stream: &TcpStream) -> String {
    let mut rest = Vec::new();
    stream.set_read_timeout(Some(Duration::from_mins(2))).unwrap();
    if let Err(error) = stream.read_to_end(&mut rest) {
        assert_eq!(error.kind(), ErrorKind::ConnectionReset);
    }
    String::from_utf8_lossy(&rest).into()
}

/// Up to the end of a reply that is a flat object.
fn reply_on(stream: &TcpStream) -> String {
    let mut reply = Vec::new();
    BufReader::new(stream).read_until(b'}', &mut reply).unwrap();
    String::from_utf8(reply).unwrap()
}

#[test]
fn a_slow_head_or_body_is_cut_off_and_an_idle_connection_is_not() {
    let server = Server::with(&["--stall-timeout", "2"]);
    let sandbox = server.sandbox();
    let mut idle = sending(&server, HEALTH);
    let mut second = sending(&server, HEALTH);
    assert!([&idle, &second].iter().all(|stream| reply_on(stream).contains("200 OK")));
    second.write_all(b"GET /healthz HT").unwrap();

    let upload = format!("PUT {}/files/half", sandbox.path);
    let bodies = ["POST /v1/run", &upload].map(|it| sending(&server, &(head(it, 10) + "{")));
    let (silent, mut dripping) = (sending(&server, ""), sending(&server, "GET /"));
    eventually("the end of a head that drips", || dripping.write_all(b"a").is_err());
    assert_eq!([rest_of(&silent), rest_of(&second)], ["", ""]);
    for stream in bodies {
        assert!(reply_on(&stream).starts_with("HTTP/1.1 408"));
    }
    assert_eq!(sandbox.read("half").status, 404);

    idle.write_all(HEALTH.as_bytes()).unwrap();
    assert!(reply_on(&idle).contains("200 OK"));
}

#[test]
fn an_idle_connection_is_closed_and_a_long_cell_or_a_quiet_stream_is_not() {
    let server = Server::with(&["--stall-timeout", "2", "--idle-timeout", "2"]);
    let events = server.open("GET", "/v1/events", &[], "");
    let cell = json!({ "language": "bash", "code": "sleep 5; echo woke" }).to_string();
    eventually("set-up", || server.get("/readyz").status == 200);
    assert!(rest_of(&server.open("POST", "/v1/run", &[], &cell)).contains(r#""stdout":"woke\n""#));
    assert!(BufReader::new(events).lines().any(|line| line.unwrap().contains("call_ended")));
}

#[test]
fn a_caller_that_stops_reading_is_cut_off() {
    const SIZE: usize = 48 << 20;
    let server = Server::with(&["--stall-timeout", "2"]);
    let sandbox = server.sandbox();
    sandbox.output_of(&format!("truncate -s {SIZE} large"));
    let mut stream = server.open("GET", &format!("{}/files/large", sandbox.path), &[], "");
    stream.read_exact(&mut [0]).unwrap();
    eventually("its end", || metric(&server, "belljar_connections") == 1.0);
    assert!(rest_of(&stream).len() < SIZE);
}

#[test]
fn past_the_limit_on_connections_callers_are_told_to_come_back() {
    let server = Server::with(&["--max-connections", "2"]);
    let held = [sending(&server, HEALTH), sending(&server, HEALTH)];
    assert!(held.iter().all(|stream| reply_on(stream).contains("200 OK")));

    let refused = server.send("POST", "/v1/run", &[], &vec![b' '; 1 << 20]);
    refused.assert_error(503, "busy", "2 connections");
    assert!(refused.headers.contains_key("retry-after"));
    assert_eq!((server.get("/healthz").status, metric(&server, "belljar_connections")), (200, 2.0));
    drop(held);
    eventually("room", || server.get("/v1/sandboxes").status == 200);
}

#[test]
fn idle_connections_give_way_when_there_is_no_room() {
    let server = Server::with(&["--max-connections", "1", "--stall-timeout", "2"]);
    assert!(rest_of(&sending(&server, HEALTH)).contains("200 OK"));
}

#[test]
fn more_callers_than_descriptors_leave_the_store_enough() {
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).unwrap();
    belljar();
    let mut command = Command::new("sh");
    command.args(["-c", r#"ulimit -Sn 300; ulimit -Hn 600; exec "$@""#, "sh", BINARY]);
    let server = Server::spawn(command.args(["serve", "--listen", "127.0.0.1:0"]));
    let limits = ["process_max_fds", "belljar_max_connections"].map(|it| metric(&server, it));
    assert_eq!(limits, [600.0, 44.0]);

    let sandbox = server.sandbox();
    sandbox.put("kept", "bytes");
    let _crowd: Vec<_> = (0..700).map(|_| sending(&server, "")).collect();
    eventually("a full server", || metric(&server, "belljar_connections") == 44.0);
    assert_eq!(server.fork(&sandbox.checkpoint()).output_of("cat kept"), "bytes");
}

#[test]
fn bodies_in_memory_share_a_budget_that_uploads_and_small_requests_do_not_need() {
    let server = Server::with(&["--body-budget", "64MiB"]);
    let (large, mut holder) =
        (vec![b' '; 8 << 20], sending(&server, &head("POST /v1/run", 61 << 20)));
    // A promise alone holds nothing.
    server.send("POST", "/v1/sandboxes", &[], &large).expect(201);
    holder.write_all(&vec![b' '; 60 << 20]).unwrap();
    let held = f64::from((60 << 20) - (64 << 10));
    eventually("its bytes", || metric(&server, "belljar_body_bytes") == held);

    let headers =
        [("accept", "application/json, text/event-stream"), ("content-type", "application/json")];
    for path in ["/v1/sandboxes", "/mcp", "/sandboxes"] {
        let refused = server.send("POST", path, &headers, &large);
        refused.assert_error(503, "busy", "no room");
        assert!(refused.headers.contains_key("retry-after"));
    }
    let start =
        "POST /v1/run HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n800000\r\n";
    let mut unannounced = sending(&server, start);
    unannounced.write_all(&large).unwrap();
    assert!(reply_on(&unannounced).starts_with("HTTP/1.1 503"));
    server.sandbox().put("large", &large);

    drop(holder);
    eventually("its room", || metric(&server, "belljar_body_bytes") == 0.0);
    server.send("POST", "/v1/sandboxes", &[], &large).expect(201);
}

#[test]
fn past_their_budget_the_oldest_unread_replies_are_dropped_and_nobody_is_refused() {
    let server = Server::with(&["--body-budget", "64MiB"]);
    let sandbox = server.sandbox_with(json!({ "limits": { "output": 16 << 20 } }));
    let ask = |code: &str| {
        let (path, body) = (format!("{}/run", sandbox.path), json!({ "code": code }).to_string());
        let caller = server.open("POST", &path, &[("connection", "close")], &body);
        caller.peek(&mut [0]).unwrap();
        caller
    };
    let length = |mut caller: &TcpStream| std::io::copy(&mut caller, &mut std::io::sink()).unwrap();
    let unread: Vec<_> = (0..6).map(|_| ask("print('x' * 15_000_000)")).collect();
    assert!((60e6..61e6).contains(&metric(&server, "belljar_reply_bytes")));
    assert_eq!(sandbox.eval("python", "1 + 1"), "2");
    let are_whole: Vec<_> = unread.iter().map(|caller| length(caller) > 15_000_000).collect();
    assert_eq!(are_whole, [false, false, true, true, true, true]);

    // JSON makes six bytes of each, which is more than the whole budget.
    let oversized = ask("print('\\1' * 15_000_000)");
    assert_eq!(sandbox.python("print('x' * 1_000_000)")["status"], "ok");
    assert!(length(&oversized) > 90_000_000);
    eventually("their room", || metric(&server, "belljar_reply_bytes") == 0.0);
}
