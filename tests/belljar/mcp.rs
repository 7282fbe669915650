//! MCP, through the official clients.
//!
//! Each script in `tests/clients/` connects, prints the tools, and then makes a call for each line
//! of JSON that it reads: `{name, arguments, answer?, cancel_at?}`. It prints the result, with the
//! `progress` that was reported and what the user was `asked`.

use std::io::{BufRead, BufReader, Lines, Write};
use std::os::unix::fs::MetadataExt;
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use crate::support::{BINARY, Data, REPOSITORY, Server, eventually, text};
use crate::web_mock::Web;

const WITH_SESSIONS: &str = "2025-11-25";
const STATELESS: &str = "2026-07-28";

struct Client {
    process: Child,
    replies: Lines<BufReader<ChildStdout>>,
    greeting: Value,
}

impl Client {
    fn connect(script: &str, mode: &str, mut config: Value, home: &Data) -> Self {
        config["mode"] = mode.into();
        let mut command = Command::new(if script == "py" { "python" } else { "node" });
        command
            .arg(format!("{REPOSITORY}/tests/clients/mcp_client.{script}"))
            .arg(config.to_string());
        let command =
            command.env("XDG_DATA_HOME", home.path()).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = command.spawn().unwrap();
        let replies = BufReader::new(process.stdout.take().unwrap()).lines();
        let mut client = Self { process, replies, greeting: Value::Null };
        client.greeting = client.reply();
        client
    }

    fn over_http(script: &str, mode: &str, server: &Server, query: &str) -> Self {
        let config =
            json!({ "url": format!("http://{}/mcp{query}", server.address), "key": "secret" });
        Self::connect(script, mode, config, &server.data)
    }

    fn over_stdio(script: &str, mode: &str, home: &Data, flags: &[&str]) -> Self {
        crate::support::belljar();
        Self::connect(
            script,
            mode,
            json!({ "command": BINARY, "args": ([&["mcp"], flags].concat()) }),
            home,
        )
    }

    fn send(&mut self, order: Value) {
        writeln!(self.process.stdin.as_mut().unwrap(), "{order}").unwrap();
    }

    fn reply(&mut self) -> Value {
        serde_json::from_str(&self.replies.next().expect("the client failed").unwrap()).unwrap()
    }

    fn order(&mut self, order: Value) -> Value {
        self.send(order);
        self.reply()
    }

    fn call(&mut self, name: &str, arguments: Value) -> Value {
        self.order(json!({ "name": name, "arguments": arguments }))
    }

    #[track_caller]
    fn data(&mut self, name: &str, arguments: Value) -> Value {
        data_of(&self.call(name, arguments))
    }

    fn close(mut self) {
        drop(self.process.stdin.take());
        assert!(self.process.wait().unwrap().success());
    }
}

#[track_caller]
fn data_of(result: &Value) -> Value {
    assert_eq!(result["isError"], false, "{result}");
    serde_json::from_str(text(&result["content"][0]["text"])).unwrap()
}

#[track_caller]
fn assert_failed(result: &Value, cause: &str) {
    assert!(
        result["isError"] == true && text(&result["content"][0]["text"]).contains(cause),
        "{result}"
    );
}

fn use_every_tool(mut client: Client, web: &Web) {
    let tools = client.greeting["tools"].as_array().unwrap();
    assert_eq!(tools.len(), 10);
    assert!(
        tools
            .iter()
            .all(|tool| !tool["inputSchema"]["required"].to_string().contains("sandbox_id"))
    );

    client.data("write_file", json!({ "path": "n.txt", "content": "6\n7\n" }));
    assert_eq!(client.data("read_file", json!({ "path": "n.txt", "offset": 1 }))["content"], "7\n");
    assert_eq!(
        client.data("filesystem", json!({ "action": "list" }))["entries"][0]["name"],
        "n.txt"
    );
    client.data("checkpoint", json!({ "action": "create", "name": "start" }));
    assert_eq!(
        client.data("terminal", json!({ "command": "paste -sd'*' n.txt | bc; rm n.txt" }))["stdout"],
        "42\n"
    );
    client.data("checkpoint", json!({ "action": "restore", "name": "start" }));
    let code = "console.log(require('fs').statSync('n.txt').size)";
    assert_eq!(
        client.data("run_code", json!({ "code": code, "language": "node" }))["stdout"],
        "4\n"
    );
    let artifact = client.data("publish_artifact", json!({ "path": "n.txt" }));
    assert_eq!(
        ureq::get(text(&artifact["url"])).call().unwrap().body_mut().read_to_string().unwrap(),
        "6\n7\n"
    );

    let code = "import matplotlib.pyplot as plt; n = 6; plt.plot([1, n]); plt.show(); display({'image/png': 'bm90'}, raw=True)";
    let drawn = client.call("python_context", json!({ "code": code }));
    let [_, image] = drawn["content"].as_array().unwrap().as_slice() else { panic!("{drawn}") };
    assert!(
        image["type"] == "image"
            && image["mimeType"] == "image/png"
            && text(&image["data"]).starts_with("iVBOR")
    );
    assert_eq!(data_of(&drawn)["results"][0]["image/png"], "attached as image 1");
    assert_failed(&client.call("python_context", json!({ "code": "n / 0" })), "ZeroDivisionError");
    assert_failed(&client.call("python_context", json!({})), "missing field `code`");
    assert!(text(&client.call("dance", json!({}))["protocol_error"]).contains("no tool dance"));

    // If it were not interrupted, the next cell would wait for an hour.
    let endless = json!({ "code": "n += 1; print('half way')\nwhile True: pass", "timeout": 3600 });
    let stopped = client
        .order(json!({ "name": "python_context", "arguments": endless, "cancel_at": "half way" }));
    assert_eq!(stopped["cancelled"], true);
    assert_eq!(client.data("python_context", json!({ "code": "print(n)" }))["stdout"], "7\n");

    assert_eq!(client.data("web_search", json!({ "query": "tides" }))[0]["title"], "Tides");
    let (url, before) = (web.url("docs.test", "/page"), web.requests().len());
    let mut fetch = |answer| {
        client.order(json!({ "name": "web_fetch", "arguments": { "url": url }, "answer": answer }))
    };
    assert_failed(&fetch("decline"), "did not approve");
    assert_failed(&fetch("cancel"), "did not approve");
    let fetched = fetch("accept");
    assert!(
        text(&fetched["asked"][0]).contains(&url)
            && text(&data_of(&fetched)["content"]).starts_with("# Tides")
    );
    assert_eq!(web.requests().len(), before + 1);
    client.close();
}

/// `versions` are those that it settles on over HTTP and over stdio, if the client tells.
fn use_both_transports(script: &str, mode: &str, versions: [Option<&str>; 2]) {
    let web = Web::start();
    let flags = [web.search_flags(), web.fetch_flags()].concat();
    let (server, home) =
        (Server::with(&[&flags[..], &["--api-keys", "secret"]].concat()), Data::new());
    let clients = [
        Client::over_http(script, mode, &server, ""),
        Client::over_stdio(script, mode, &home, &flags),
    ];
    for (client, version) in clients.into_iter().zip(versions) {
        assert_eq!(client.greeting["version"].as_str(), version);
        use_every_tool(client, &web);
    }
}

#[test]
fn the_python_client_uses_every_tool_over_both_transports() {
    use_both_transports("py", "auto", [Some(WITH_SESSIONS), Some(STATELESS)]);
}

#[test]
fn the_typescript_client_uses_every_tool_over_both_transports() {
    use_both_transports("mjs", "default", [Some(WITH_SESSIONS); 2]);
}

#[test]
fn the_first_typescript_client_uses_every_tool_over_both_transports() {
    use_both_transports("mjs", "v1", [None; 2]);
}

#[test]
fn an_address_that_names_a_sandbox_needs_no_session() {
    let web = Web::start();
    let server = Server::with(&[web.search_flags(), web.fetch_flags()].concat());
    for script in ["py", "mjs"] {
        let sandbox = server.sandbox();
        let client =
            Client::over_http(script, "auto", &server, &format!("?sandbox_id={}", sandbox.id));
        assert_eq!(client.greeting["version"], STATELESS);
        use_every_tool(client, &web);
        assert_eq!(sandbox.eval("python", "n"), "7");
        assert_eq!(sandbox.watch(None).until("call_started").pop().unwrap().data["via"], "mcp");
    }
    assert_eq!(server.sandbox_count(), 2);
}

#[test]
fn a_client_with_neither_is_told_to_name_its_sandbox() {
    let server = Server::start();
    let mut client = Client::over_http("py", STATELESS, &server, "");
    let first = client.call("python_context", json!({ "code": "n = 1" }));
    let id = data_of(&first)["sandbox_id"].clone();
    assert!(text(&first["content"][1]["text"]).contains(&format!("pass sandbox_id {}", text(&id))));
    assert_eq!(
        client.data("python_context", json!({ "code": "print(n)", "sandbox_id": id }))["stdout"],
        "1\n"
    );
}

#[test]
fn a_conversation_has_its_own_sandbox_for_as_long_as_it_lasts() {
    let server = Server::with(&["--unload-after", "0"]);
    let [mut first, mut second] =
        ["py", "mjs"].map(|script| Client::over_http(script, "auto", &server, ""));
    assert_eq!((first.greeting["tools"].as_array().unwrap().len(), server.sandbox_count()), (8, 0));
    assert_failed(&first.call("web_search", json!({ "query": "tides" })), "--search-provider");
    let own =
        server.find(text(&first.data("python_context", json!({ "code": "n = 1" }))["sandbox_id"]));
    assert_failed(&second.call("python_context", json!({ "code": "n" })), "NameError");
    assert_failed(
        &second.call("filesystem", json!({ "sandbox_id": "made-up" })),
        "leave sandbox_id out",
    );

    server.send("PATCH", &own.path, &[], br#"{"keep_alive": 0}"#).expect(200);
    eventually("leaving memory", || own.info()["in_memory"] == false);
    assert_eq!(first.data("python_context", json!({ "code": "print(n)" }))["stdout"], "1\n");
    first.close();
    eventually("its expiry", || server.get(&own.path).status == 404);

    server.delete(&server.find(text(&second.data("filesystem", json!({}))["sandbox_id"])).path);
    let renewed = second.call("filesystem", json!({}));
    assert!(
        text(&renewed["content"][1]["text"]).contains("was deleted") && server.sandbox_count() == 1
    );
    second.close();
}

#[test]
fn a_question_that_the_client_leaves_open_can_be_answered_elsewhere() {
    let web = Web::start();
    let server = Server::with(&web.fetch_flags());
    let mut client = Client::over_http("mjs", "default", &server, "");
    client.send(json!({ "name": "web_fetch", "arguments": { "url": web.url("docs.test", "/page") }, "answer": "never" }));
    let asked = server.watch("/v1/events", &[]).until("approval_requested").pop().unwrap();
    server.post(
        &format!("/v1/approvals/{}", text(&asked.data["approval"]["id"])),
        json!({ "approve": true }),
    );
    assert_eq!(data_of(&client.reply())["title"], "Tide tables");
    client.close();
}

#[test]
fn processes_side_by_side_share_their_caps_and_open_no_port_without_a_key() {
    let (web, home) = (Web::start(), Data::new());
    let mut clients =
        [0, 1].map(|_| Client::over_stdio("mjs", "default", &home, &web.search_flags()));
    let refused = [0, 1, 0, 1]
        .map(|n| clients[n].call("web_search", json!({ "query": "tides" }))["isError"] == true);
    assert_eq!(refused, [false, false, false, true]);

    clients[0].data("write_file", json!({ "path": "f", "content": "kept" }));
    let artifact = clients[0].data("publish_artifact", json!({ "path": "f" }));
    let base = text(&artifact["url"]).split("/artifacts/").next().unwrap();
    assert!(matches!(
        ureq::get(format!("{base}/v1/sandboxes")).call(),
        Err(ureq::Error::StatusCode(401))
    ));
    let link_file = home.path().join("belljar/mcp/1/console");
    let link = std::fs::read_to_string(&link_file).unwrap();
    let key = link.trim().strip_prefix(&format!("{base}/#key=")).unwrap();
    assert!(ureq::get(format!("{base}/v1/sandboxes")).header("X-API-Key", key).call().is_ok());
    assert_eq!(link_file.metadata().unwrap().mode() & 0o777, 0o600);
    clients.into_iter().for_each(Client::close);
    assert!(!link_file.exists());
    let mut later = Client::over_stdio("mjs", "default", &home, &[]);
    assert_eq!(
        later.data("read_file", json!({ "path": "f", "sandbox_id": artifact["sandbox_id"] }))["content"],
        "kept"
    );
    later.close();
}

#[test]
fn over_stdio_calls_start_in_order_and_every_request_is_answered() {
    let (data, mut command) = (Data::new(), crate::support::belljar());
    command.args(["mcp", "--data"]).arg(data.path()).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut process = command.spawn().unwrap();
    let request = |id: usize, method, params| {
        json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params }).to_string() + "\n"
    };
    let call = |id, name, arguments| {
        request(id, "tools/call", json!({ "name": name, "arguments": arguments }))
    };
    let hello = json!({ "protocolVersion": WITH_SESSIONS, "capabilities": {}, "clientInfo": { "name": "a", "version": "1" } });
    let mut input = request(0, "initialize", hello)
        + &call(1, "terminal", json!({ "command": "echo HALF" })).replace("HALF", "\\ud83d");
    for id in (2..200).step_by(3) {
        input +=
            &call(id, "write_file", json!({ "path": id.to_string(), "content": id.to_string() }));
        input +=
            &call(id + 1, "python_context", json!({ "code": format!("n = open('{id}').read()") }));
        input += &call(id + 2, "python_context", json!({ "code": "print(n)" }));
    }
    input += &call(201, "write_file", json!({ "path": "large", "content": "x".repeat(8 << 20) }));
    input +=
        &(call(202, "dance", json!({})) + &call(203, "filesystem", json!({ "path": "large" })));
    input += &call(200, "terminal", json!({ "command": "sleep 3000", "timeout": 3600 }));
    let mut stdin = process.stdin.take().unwrap();
    let writing = std::thread::spawn(move || stdin.write_all(input.as_bytes()).map(|()| stdin));

    let lines = BufReader::new(process.stdout.take().unwrap()).lines();
    let mut parsed = lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    let mut replies: Vec<_> = parsed.by_ref().take(203).collect();
    replies.sort_by_key(|reply| reply["id"].as_u64());
    assert_eq!(replies[1]["error"]["code"], -32700);
    assert_eq!(data_of(&replies[202]["result"])["entries"][0]["size"], 8 << 20);
    for id in (2..200).step_by(3) {
        assert_eq!(data_of(&replies[id + 2]["result"])["stdout"], format!("{id}\n"));
    }
    drop(writing.join().unwrap().unwrap());
    assert_failed(&parsed.next().unwrap()["result"], "conversation has ended");
    assert!(process.wait().unwrap().success());
}
