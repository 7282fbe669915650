//! Metrics, and the log.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Command;

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::support::{Data, Server, belljar, eventually, files_under, text};
use crate::web_mock::Web;

/// A server whose standard error is kept.
pub struct Logged {
    pub server: Server,
    log: NamedTempFile,
}

impl Logged {
    pub fn start(command: &mut Command) -> Self {
        Self::on(&Data::new(), command)
    }

    pub fn on(data: &Data, command: &mut Command) -> Self {
        Self::with(data, command, &[])
    }

    fn with(data: &Data, command: &mut Command, flags: &[&str]) -> Self {
        let log = NamedTempFile::new().unwrap();
        command
            .args(["serve", "--listen", "127.0.0.1:0"])
            .args(flags)
            .env("BELLJAR_DATA", data.path());
        let process = command.stderr(log.as_file().try_clone().unwrap()).spawn().unwrap();
        eventually("a greeting", || fs::read_to_string(&log).unwrap().contains('\n'));
        Self { server: Server::greeted(process, &fs::read_to_string(&log).unwrap(), data), log }
    }

    pub fn finish(self) -> String {
        self.server.stop();
        fs::read_to_string(self.log).unwrap()
    }
}

fn scrape(server: &Server) -> String {
    String::from_utf8(server.get("/metrics").body).unwrap()
}

/// Zero if it is not there.
pub fn metric(server: &Server, series: &str) -> f64 {
    let all = scrape(server);
    let value = all.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
    value.map_or(0.0, |value| value.parse().unwrap())
}

fn requests(server: &Server, route: &str, method: &str, status: u16) -> f64 {
    let labels = format!(r#"route="{route}",method="{method}",status="{status}""#);
    metric(server, &format!("belljar_http_requests_total{{{labels}}}"))
}

fn json_lines(log: &str) -> Vec<Value> {
    log.lines().map(|line| serde_json::from_str(line).expect(line)).collect()
}

/// Gives the stream of the reply.
fn call_over_mcp(server: &Server, id: &str, name: &str, arguments: Value) -> String {
    let mut headers = vec![
        ("accept", "application/json, text/event-stream"),
        ("content-type", "application/json"),
    ];
    let post = |headers: &[(&str, &str)], message: Value| {
        server.send("POST", "/mcp", headers, message.to_string().as_bytes())
    };
    let hello = json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": { "name": "CANARY", "version": "1" } });
    let greeted = post(
        &headers,
        json!({ "jsonrpc": "2.0", "id": 0, "method": "initialize", "params": hello }),
    );
    headers.push(("mcp-session-id", greeted.headers["mcp-session-id"].to_str().unwrap()));
    post(&headers, json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
    headers.push(("x-request-id", id));
    let call = json!({ "name": name, "arguments": arguments });
    let called = post(
        &headers,
        json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call }),
    );
    String::from_utf8(called.body).unwrap()
}

#[test]
fn requests_are_counted_by_template_and_no_caller_can_add_a_label() {
    let server = Server::start();
    let sandbox = server.sandbox();
    sandbox.put("CANARY", "");
    assert_eq!([sandbox.read("CANARY").status, sandbox.read("CANARY").status], [200, 200]);
    server.get("/CANARY?CANARY");
    BufReader::new(server.open("CANARY", "/healthz", &[], "")).lines().next();
    let cell = json!({ "language": "bash", "code": ": > started; sleep 600" }).to_string();
    let abandoned = server.open("POST", &format!("{}/run", sandbox.path), &[], &cell);
    eventually("the cell", || sandbox.names("").contains(&"started".into()));
    drop(abandoned);
    eventually("the hang-up", || requests(&server, "/v1/sandboxes/{id}/run", "POST", 499) == 1.0);

    assert_eq!(requests(&server, "/v1/sandboxes/{id}/files/{*path}", "GET", 200), 2.0);
    assert_eq!(requests(&server, "other", "GET", 404), 1.0);
    assert_eq!(requests(&server, "/healthz", "other", 405), 1.0);
    let timed =
        r#"belljar_http_request_duration_seconds_count{route="/v1/sandboxes",method="POST"}"#;
    assert_eq!(metric(&server, timed), 1.0);
    let all = scrape(&server);
    assert!(!all.contains("CANARY") && !all.contains(&sandbox.id), "{all}");
}

#[test]
fn executions_are_counted_by_language_and_status_through_every_interface() {
    let server = Server::start();
    let sandbox = server.sandbox();
    sandbox.python("1 / 0");
    sandbox.run(json!({ "language": "bash", "code": "sleep 600", "timeout": 0.1 }));
    sandbox.eval("typescript", "1");
    for language in ["node", "javascript", "js", "nodejs", "typescript", "ts", "py"] {
        sandbox.tool("run_code", json!({ "language": language, "code": "1" }));
    }
    sandbox.tool("python_context", json!({ "code": "1", "language": "bash" }));
    sandbox.tool("CODEINTERPRETER_EXECUTE_CODE", json!({ "code_to_execute": "1" }));
    sandbox.tool("CODEINTERPRETER_RUN_TERMINAL_CMD", json!({ "command": ":" }));
    call_over_mcp(&server, "a", "terminal", json!({ "command": ":" }));

    let all = scrape(&server);
    let mut counted: Vec<_> =
        all.lines().filter_map(|line| line.strip_prefix("belljar_executions_total")).collect();
    counted.sort_unstable();
    assert_eq!(
        counted,
        [
            r#"{language="bash",status="ok"} 2"#,
            r#"{language="bash",status="timeout"} 1"#,
            r#"{language="javascript",status="ok"} 4"#,
            r#"{language="python",status="error"} 1"#,
            r#"{language="python",status="ok"} 3"#,
            r#"{language="typescript",status="ok"} 3"#,
        ]
    );
}

#[test]
fn gauges_follow_sandboxes_the_store_and_the_process() {
    let states = |server: &Server| {
        ["in_memory", "saved", "paused"]
            .map(|state| metric(server, &format!("belljar_sandboxes{{state=\"{state}\"}}")))
    };
    let server = Server::with(&["--memory-budget", "1GiB"]);
    let (large, paused, stored) =
        (server.sandbox(), server.sandbox(), metric(&server, "belljar_store_bytes"));
    large.eval("javascript", "globalThis.kept = new Uint8Array(20e6).fill(1); 1");
    paused.put("noise", crate::support::noise(1, 2_000_000));
    paused.pause();
    assert_eq!(states(&server), [1.0, 0.0, 1.0]);
    assert!(metric(&server, "belljar_guest_memory_bytes") > 20e6);
    assert_eq!(metric(&server, "belljar_guest_memory_budget_bytes"), f64::from(1 << 30));
    assert!(metric(&server, "belljar_store_bytes") > stored + 2e6);
    assert!(metric(&server, "process_resident_memory_bytes") > 20e6);
    for name in
        ["cpu_seconds_total", "start_time_seconds", "open_fds", "memory_mappings", "threads"]
    {
        assert!(metric(&server, &format!("process_{name}")) > 0.0, "{name}");
    }
    assert_eq!(states(&server.stop().serve(&[])), [0.0, 1.0, 1.0]);
}

#[test]
fn metrics_need_a_key_when_there_are_keys() {
    let server = Server::with(&["--api-keys", "secret"]);
    server.get("/metrics").assert_error(401, "unauthorized", "API key");
    let reply = server.send("GET", "/metrics", &[("authorization", "Bearer secret")], b"");
    assert!(reply.headers["content-type"].to_str().unwrap().starts_with("text/plain"));
    assert!(String::from_utf8(reply.body).unwrap().contains(r#"status="401"} 1"#));
}

#[test]
fn each_request_has_an_id_and_at_info_one_line() {
    let logged =
        Logged::start(belljar().env("BELLJAR_LOG", "info").env("BELLJAR_LOG_FORMAT", "json"));
    let long = "a".repeat(129);
    let ids = ["trace-1.a", "two words", "\"", &long, ""].map(|given| {
        let reply =
            logged.server.send("GET", "/v1/sandboxes/none", &[("x-request-id", given)], b"");
        reply.headers["x-request-id"].to_str().unwrap().to_owned()
    });
    assert_eq!(ids[0], "trace-1.a");
    assert!(ids[1..].iter().all(|id| id.len() == 32) && ids[1] != ids[2], "{ids:?}");

    let lines = json_lines(&logged.finish());
    assert_eq!(lines.len(), 1 + ids.len());
    for (line, id) in lines[1..].iter().zip(ids) {
        assert_eq!(
            json!([
                line["span"]["request_id"],
                line["method"],
                line["route"],
                line["status"],
                line["code"]
            ]),
            json!([id, "GET", "/v1/sandboxes/{id}", 404, "not_found"])
        );
    }
}

#[test]
fn a_warning_has_the_id_of_the_request_that_raised_it() {
    let web = Web::start();
    let flags = ["--search-provider", "searxng", "--search-url", &web.url("127.0.0.1", "/none/")];
    let logged = Logged::with(&Data::new(), belljar().env("BELLJAR_LOG_FORMAT", "json"), &flags);
    let server = &logged.server;
    let search = || {
        let sandbox = server.sandbox();
        sandbox.begin_turn();
        json!({ "query": "tides", "sandbox_id": sandbox.id })
    };
    let id = [("x-request-id", "over-http")];
    server.send("POST", "/v1/tools/web_search", &id, search().to_string().as_bytes());
    let reply = call_over_mcp(server, "over-mcp", "web_search", search());
    assert!(reply.contains("the search provider"), "{reply}");

    let lines = json_lines(&logged.finish());
    let raised = lines[1..].iter().map(|line| json!([line["level"], line["span"]["request_id"]]));
    assert_eq!(Value::from_iter(raised), json!([["WARN", "over-http"], ["WARN", "over-mcp"]]));
}

#[test]
fn nothing_that_a_caller_or_a_guest_chose_is_logged_at_any_level() {
    let web = Web::start();
    let index = web.url("user:CANARY@127.0.0.1", "/CANARY/");
    let more = ["--fetch-mode", "auto", "--npm-index", &index];
    let flags = [&web.fetch_flags()[..], &web.search_flags(), &more].concat();
    let logged =
        Logged::with(&Data::new(), belljar().env("BELLJAR_LOG", "trace,rmcp=trace"), &flags);
    let server = &logged.server;
    let sandbox = server
        .sandbox_with(json!({ "env": { "CANARY": "CANARY" }, "metadata": { "CANARY": "CANARY" } }));
    sandbox.python(
        "print('CANARY'); open('CANARY', 'w').write('CANARY' * 999); raise Exception('CANARY')",
    );
    sandbox.bash("npm install canary");
    let artifact = sandbox.post("artifacts", json!({ "path": "CANARY" })).expect(201);
    let download = format!("/artifacts/{}/CANARY?CANARY", text(&artifact["id"]));
    server.send(
        "GET",
        &download,
        &[("authorization", "Bearer CANARY"), ("user-agent", "CANARY")],
        b"",
    );
    server.post("/v1/run?CANARY", json!({ "CANARY": 1 }));
    sandbox.tool("web_search", json!({ "query": "CANARY" }));
    sandbox.tool("web_fetch", json!({ "url": web.url("docs.test", "/CANARY?CANARY") }));
    assert!(
        call_over_mcp(server, "a", "terminal", json!({ "command": "echo CANARY" }))
            .contains("CANARY")
    );
    assert!(call_over_mcp(server, "b", "CANARY", json!({})).contains("there is no tool"));
    sandbox.pause();
    files_under(&server.data.path().join("packs"))
        .iter()
        .for_each(|pack| fs::write(pack, "").unwrap());
    assert_eq!(sandbox.read("CANARY").status, 500);
    assert!(web.targets().iter().filter(|target| target.contains("CANARY")).count() >= 3);

    let log = logged.finish().to_lowercase();
    assert!(log.contains("/artifacts/{id}/{name}"), "{log}");
    let leaks = |line: &&str| line.contains("canary") || line.contains(text(&artifact["id"]));
    assert_eq!(log.lines().find(leaks), None);
}
