//! Making, listing, keeping and ending sandboxes, and the server around them.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::support::{Server, eventually, text};

fn lifespan(sandbox: &Value) -> i64 {
    let [created, expires] =
        ["created_at", "expires_at"].map(|key| text(&sandbox[key]).parse::<Timestamp>().unwrap());
    expires.as_millisecond() - created.as_millisecond()
}

#[test]
fn a_sandbox_is_described_changed_and_deleted() {
    let server = Server::start();
    let sandbox = server.sandbox_with(
        json!({ "metadata": { "job": "7" }, "limits": { "files": 9 }, "on_expiry": "delete" }),
    );
    let described = server.get(&sandbox.path).json();
    assert_eq!(
        (&described["status"], &described["metadata"]),
        (&json!("running"), &json!({ "job": "7" }))
    );
    assert_eq!(
        described["limits"],
        json!({ "memory": 1 << 30, "disk": 2u64 << 30, "files": 9, "output": 1 << 20, "processes": 64 })
    );
    assert!((299_000..301_000).contains(&lifespan(&described)));

    let changed = server.send("PATCH", &sandbox.path, &[], br#"{"keep_alive": 3600}"#).json();
    assert!(lifespan(&changed) > 3_599_000);
    assert_eq!(server.send("DELETE", &sandbox.path, &[], b"").status, 204);
    server.get(&sandbox.path).assert_error(404, "not_found", &sandbox.id);
}

#[test]
fn a_sandbox_expires_after_its_last_call_and_never_during_one() {
    let server = Server::start();
    let unused = server.sandbox_with(json!({ "keep_alive": 0 }));
    let sandbox = server.sandbox_with(json!({ "keep_alive": 0 }));
    assert_eq!(sandbox.eval("python", "import time; time.sleep(2.5); 1"), "1");
    sandbox.try_run(json!({ "code": "1" })).assert_error(404, "not_found", "expired");
    assert_eq!(server.get(&unused.path).status, 404);

    let renewed = server.sandbox_with(json!({ "keep_alive": 0 }));
    renewed.run(json!({ "code": "x = 1", "keep_alive": 3600 }));
    std::thread::sleep(Duration::from_millis(100));
    renewed.run(json!({ "code": "x", "keep_alive": 0.2 }));
    eventually("expiry", || server.sandbox_count() == 0);
}

#[test]
fn deleting_a_sandbox_ends_its_running_call() {
    let server = Server::start();
    let sandbox = server.sandbox();
    let code = "open('started', 'w').close()\nwhile True: pass";
    std::thread::scope(|scope| {
        let running = scope.spawn(|| sandbox.try_run(json!({ "code": code, "timeout": 3600 })));
        sandbox.wait_for_file("started");
        assert_eq!(server.send("DELETE", &sandbox.path, &[], b"").status, 204);
        running.join().unwrap().assert_error(404, "not_found", "deleted");
    });
}

#[test]
fn sandboxes_are_listed_in_pages_and_capped() {
    let server = Server::with(&["--max-sandboxes", "5", "--max-memory", "64MiB"]);
    let mut ids: Vec<_> = (0..5).map(|_| server.sandbox().id).collect();
    server.post("/v1/sandboxes", json!({})).assert_error(429, "quota_exceeded", "5 sandboxes");

    let first = server.get("/v1/sandboxes?limit=3").json();
    let second =
        server.get(&format!("/v1/sandboxes?limit=2&after={}", text(&first["next"]))).json();
    let listed =
        [&first, &second].into_iter().flat_map(|page| page["sandboxes"].as_array().unwrap());
    ids.sort();
    assert_eq!(listed.map(|sandbox| text(&sandbox["id"])).collect::<Vec<_>>(), ids);
    assert_eq!(
        (&second["next"], &second["sandboxes"][0]["limits"]["memory"]),
        (&Value::Null, &json!(64 << 20))
    );

    server.send("DELETE", &format!("/v1/sandboxes/{}", ids[0]), &[], b"");
    server.sandbox();
}

#[test]
fn one_call_takes_files_runs_and_returns_what_changed() {
    let server = Server::start();
    let code = "import os; open('out/b', 'w').write(open('in/a').read() + input() + os.environ['E']); os.remove('old')";
    let files = json!({ "in/a": "YQ==", "/home/user/out/b": "", "old": "" });
    let execution = server
        .post("/v1/run", json!({ "code": code, "files": files, "stdin": "b", "env": { "E": "c" } }))
        .json();
    assert_eq!(
        execution["files"],
        json!([
            { "path": "/home/user/old", "change": "deleted", "size": 0 },
            { "path": "/home/user/out/b", "change": "modified", "size": 3, "base64": "YWJj" },
        ])
    );
    let large =
        server.post("/v1/run", json!({ "code": "open('big', 'w').truncate(40 << 20)" })).json();
    assert_eq!((&large["truncated"], large["files"][0].get("base64")), (&json!(true), None));
    assert_eq!(server.sandbox_count(), 0);
}

#[test]
fn the_server_becomes_ready_and_answers_every_route_that_it_documents() {
    let server = Server::start();
    assert_eq!(server.get("/healthz").status, 200);
    eventually("readiness", || server.get("/readyz").status == 200);

    let document = server.get("/openapi.json").json();
    let paths = document["paths"].as_object().unwrap();
    assert_eq!(paths.len(), 28);
    // Those never end.
    for (path, item) in paths.iter().filter(|(path, _)| !path.ends_with("/events")) {
        for method in item.as_object().unwrap().keys() {
            let path = path
                .replace("{id}", &server.sandbox().id)
                .replace("{path}", "f")
                .replace("{turn}", "t")
                .replace("{name}", "x");
            let reply = server.send(&method.to_uppercase(), &path, &[], b"");
            assert!(
                reply.status != 405 && !String::from_utf8_lossy(&reply.body).contains("no route"),
                "{method} {path}"
            );
        }
    }
    for reference in document.to_string().split("\"$ref\":\"#").skip(1) {
        let pointer = reference.split('"').next().unwrap();
        assert!(document.pointer(pointer).is_some(), "{pointer}");
    }
}
