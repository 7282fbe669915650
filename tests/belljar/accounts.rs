//! Accounts see only their own things, and are held to their own plans.

use serde_json::{Value, json};

use crate::support::{Data, Reply, Server, assert_refused, belljar, eventually, text};
use crate::web_mock::Web;

const SETTINGS: &str = "
api_keys = ['default-key']

[accounts.north]
plan = 'small'
keys = ['north-1', 'north-2']

[accounts.'south & west']
plan = 'pro'
keys = ['south']

[plans.small]
max_sandboxes = 2
searches = [{ count = 1, seconds = 3600 }]
";

fn serve(data: &Data, web: &Web) -> Server {
    let file = data.path().join("belljar.toml");
    std::fs::write(&file, SETTINGS).unwrap();
    data.serve(
        &[vec!["--config", file.to_str().unwrap()], web.search_flags(), web.fetch_flags()].concat(),
    )
}

fn send(server: &Server, key: &str, request: &str, body: Value) -> Reply {
    let (method, path) = request.split_once(' ').unwrap();
    server.send(method, &format!("/v1/{path}"), &[("X-API-Key", key)], body.to_string().as_bytes())
}

fn make(server: &Server, key: &str, path: &str, body: Value) -> String {
    text(&send(server, key, &format!("POST {path}"), body).expect(201)["id"]).into()
}

#[test]
fn an_account_can_neither_find_nor_use_what_is_anothers_even_after_a_restart() {
    let web = Web::start();
    let mut server = serve(&Data::new(), &web);
    let id = make(&server, "north-1", "sandboxes", json!({}));
    let sandbox = format!("sandboxes/{id}");
    send(&server, "north-2", &format!("PUT {sandbox}/files/f"), json!("secret")).expect(200);
    let checkpoint = make(&server, "north-1", &format!("{sandbox}/checkpoints"), json!({}));
    let artifact =
        make(&server, "north-1", &format!("{sandbox}/artifacts"), json!({ "path": "f" }));
    let turn = make(&server, "north-1", &format!("{sandbox}/turns"), json!({}));

    for key in ["south", "default-key"] {
        let own = make(&server, key, "sandboxes", json!({}));
        let of_sandbox = [
            ("GET ", json!({})),
            ("PATCH ", json!({})),
            ("DELETE ", json!({})),
            ("POST /run", json!({ "code": "1" })),
            ("GET /files/f", json!({})),
            ("GET /files/f?peek=true", json!({})),
            ("PUT /files/f", json!({})),
            ("DELETE /files/f", json!({})),
            ("DELETE /contexts/default", json!({})),
            ("POST /pause", json!({})),
            ("GET /checkpoints", json!({})),
            ("POST /checkpoints", json!({})),
            ("POST /artifacts", json!({ "path": "f" })),
            ("POST /turns", json!({})),
            (&format!("DELETE /turns/{turn}"), json!({})),
            ("GET /events", json!({})),
        ]
        .map(|(request, body)| (request.replacen(' ', &format!(" {sandbox}"), 1), body));
        let others = [
            (format!("GET checkpoints/{checkpoint}"), json!({})),
            (format!("GET checkpoints/{checkpoint}/archive"), json!({})),
            (format!("DELETE checkpoints/{checkpoint}"), json!({})),
            (format!("GET artifacts/{artifact}"), json!({})),
            (format!("DELETE artifacts/{artifact}"), json!({})),
            (format!("POST sandboxes/{own}/restore"), json!({ "checkpoint": checkpoint })),
            ("POST sandboxes".into(), json!({ "from": checkpoint })),
            ("POST run".into(), json!({ "from": checkpoint, "code": "1" })),
        ];
        for (request, body) in of_sandbox.into_iter().chain(others) {
            send(&server, key, &request, body).assert_error(404, "not_found", " has the id ");
        }
        let tool =
            |name, arguments| send(&server, key, &format!("POST tools/{name}"), arguments).json();
        assert_refused(&tool("read_file", json!({ "sandbox_id": id, "path": "f" })), "no sandbox");
        assert_refused(
            &tool(
                "checkpoint",
                json!({ "sandbox_id": own, "action": "restore", "id": checkpoint }),
            ),
            "no checkpoint",
        );
        for (list, count) in [("sandboxes", 1), ("checkpoints", 0), ("artifacts", 0)] {
            let len = |key| {
                send(&server, key, &format!("GET {list}"), Value::Null).json()[list]
                    .as_array()
                    .unwrap()
                    .len()
            };
            assert_eq!([key, "north-2"].map(len), [count, 1], "{list}");
        }
        make(&server, key, &format!("sandboxes/{own}/turns"), json!({}));
        let events = server.watch("/v1/events", &[("X-API-Key", key)]).until("turn_started");
        assert!(
            events.iter().all(|event| event.data["sandbox_id"] != *id)
                && events[0].data["sandbox_id"] == *own
        );
        server = serve(&server.stop(), &web);
    }
    assert_eq!(
        send(&server, "north-1", &format!("GET {sandbox}/files/f"), Value::Null).json(),
        "secret"
    );
    assert_eq!(server.get(&format!("/artifacts/{artifact}/f")).json(), "secret");
}

#[test]
fn approvals_and_mcp_sessions_belong_to_their_account() {
    let web = Web::start();
    let server = serve(&Data::new(), &web);
    let arguments = json!({ "sandbox_id": make(&server, "south", "sandboxes", json!({})), "url": web.url("docs.test", "/page") });
    let _waiting = server.open(
        "POST",
        "/v1/tools/web_fetch",
        &[("X-API-Key", "south")],
        &arguments.to_string(),
    );
    let first =
        |key| send(&server, key, "GET approvals", Value::Null).json()["approvals"][0].clone();
    eventually("a question", || !first("south").is_null());
    let approve = format!("POST approvals/{}", text(&first("south")["id"]));
    assert_eq!(
        (first("north-1"), send(&server, "north-1", &approve, json!({ "approve": true })).status),
        (Value::Null, 404)
    );

    let mcp = |key, session: Option<&str>, method: &str| {
        let hello = json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": { "name": "a", "version": "1" } });
        let mut headers = vec![
            ("X-API-Key", key),
            ("Content-Type", "application/json"),
            ("Accept", "application/json, text/event-stream"),
        ];
        headers.extend(session.map(|id| ("Mcp-Session-Id", id)));
        let request = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": hello });
        server.send("POST", "/mcp", &headers, request.to_string().as_bytes())
    };
    let opened = mcp("south", None, "initialize");
    let session = opened.headers["mcp-session-id"].to_str().ok();
    assert_eq!(
        ["wrong", "north-1", "south"].map(|key| mcp(key, session, "ping").status),
        [401, 404, 200]
    );
}

#[test]
fn each_account_has_its_own_plans_caps() {
    let web = Web::start();
    let server = serve(&Data::new(), &web);
    let [first, _] = ["north-1", "north-2"].map(|key| make(&server, key, "sandboxes", json!({})));
    send(&server, "north-1", "POST run", json!({ "code": "1" })).assert_error(
        429,
        "quota_exceeded",
        "its plan",
    );
    let south = make(&server, "south", "sandboxes", json!({}));
    let search = |key, id| {
        send(&server, key, "POST tools/web_search", json!({ "sandbox_id": id, "query": "a" }))
            .json()["successful"]
            == true
    };
    assert_eq!(
        [search("north-1", &first), search("north-2", &first), search("south", &south)],
        [true, false, true]
    );
    send(&server, "north-1", &format!("DELETE sandboxes/{first}"), Value::Null);
    for _ in 0..50 {
        send(&server, "north-1", "POST run", json!({ "code": "1" })).expect(200);
    }

    let account = |key| send(&server, key, "GET account", Value::Null).json();
    let names =
        |key| [&account(key)["name"], &account(key)["plan"]["name"]].map(|it| text(it).to_owned());
    assert_eq!(["default-key", "south"].map(names), [["default", "dev"], ["south & west", "pro"]]);
}

#[test]
fn faulty_settings_are_refused_without_showing_a_key() {
    for (flags, cause) in [
        (
            &["--accounts", "{ a = { keys = ['hunter2'] }, b = { keys = ['hunter2'] } }"][..],
            "a and b have the same key",
        ),
        (&["--accounts", "{ a = { keys = 'hunter2' } }"], "a.keys"),
        (&["--accounts", "{ a = { keys = ['hunter2"], "the TOML"),
        (&["--accounts", "{ a = { plan = 'pro' } }"], "a has no keys"),
        (&["--accounts", "{ hunter2 = 'research' }"], "give each account as"),
        (&["--fetch-pins", "docs.test:81=127.0.0.1"], "no port"),
        (&["--plans", "{ pro = { searches_per_turn = 0 } }"], "pro.searches_per_turn"),
        (&["--plans", "{ dev = { max_stored_bytes = 'lots' } }"], "dev.max_stored_bytes"),
        (&["--plans", "{ dev = { max_stored_bytes = -1 } }"], "dev.max_stored_bytes"),
        (&["--plan", "gold"], "only dev, pro"),
        (&["--plans", "{ dev = { serches = [] } }"], "serches"),
        (&["--plans", "{ dev = { searches = [{ count = 1, seconds = 0 }] } }"], "seconds is 0"),
        (&["--search-key", "hunter2"], "--search-provider"),
        (&["--search-provider", "searxng", "--search-url", "me:hunter2@host"], "--search-url"),
        (&["--fetch-hosts", "https://docs.test/"], "no scheme"),
        (&["--turn-hold", "0"], "more than 0"),
    ] {
        let data = Data::new();
        let output = belljar()
            .args(["serve", "--listen", "127.0.0.1:0", "--data"])
            .arg(data.path())
            .args(flags)
            .output()
            .unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(
            !output.status.success() && stderr.contains(cause) && !stderr.contains("hunter2"),
            "{stderr}"
        );
    }
}
