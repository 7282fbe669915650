//! A plan's `max_stored_bytes`: what counts, what is refused at it, and what never is.

use belljar::{Belljar, CheckpointOptions, Config, Error, SandboxOptions};
use serde_json::{Value, json};

use crate::support::{
    Data, Reply, Sandbox, Server, assert_refused, bytes_under, eventually, files_under, noise, text,
};

const MIB: usize = 1 << 20;
const CAUSE: &str = "max_stored_bytes";

fn serve(data: &Data, cap: &str, flags: &[&str]) -> Server {
    data.serve(
        &[&["--plans", &format!("{{ dev = {{ max_stored_bytes = {cap} }} }}")], flags].concat(),
    )
}

fn capped(cap: &str) -> Server {
    serve(&Data::new(), cap, &[])
}

fn used(server: &Server) -> usize {
    server.get("/v1/account").expect(200)["stored_bytes"].as_u64().unwrap() as usize
}

/// Nodes and records come on top of contents.
#[track_caller]
fn assert_uses(server: &Server, mebibytes: usize) {
    let (used, least) = (used(server), mebibytes * MIB);
    assert!((least..least + MIB / 2).contains(&used), "{used} is not about {mebibytes} MiB");
}

/// Takes an account past a cap of 2 MiB, with the file `big`.
fn fill(sandbox: &Sandbox) {
    sandbox.put("big", noise(1, 3 * MIB));
    sandbox.wait_until_saved();
}

#[track_caller]
fn assert_over(reply: Reply) {
    reply.assert_error(429, "quota_exceeded", CAUSE);
}

#[track_caller]
fn remove(server: &Server, list: &str, thing: &Value) {
    assert_eq!(server.delete(&format!("/v1/{list}/{}", text(&thing["id"]))).status, 204);
}

fn ask_to_upload(server: &Server) -> Reply {
    server.post("/api/v3/files/upload/request", json!({}))
}

fn upload(server: &Server, ticket: &Value, bytes: &[u8]) -> Reply {
    server.send("PUT", &format!("/uploads/{}", text(&ticket["id"])), &[], bytes)
}

#[test]
fn what_is_shared_counts_once_and_until_the_last_thing_that_holds_it_goes() {
    let server = capped("'64MiB'");
    assert_eq!(server.get("/v1/account").json()["plan"]["max_stored_bytes"], 64 * MIB);
    let sandbox = server.sandbox();
    sandbox.put("a", noise(1, 2 * MIB));
    sandbox.put("copy", noise(1, 2 * MIB));
    assert_uses(&server, 2);
    let checkpoints = [(); 20].map(|()| sandbox.checkpoint());
    let forks = checkpoints.each_ref().map(|checkpoint| server.fork(checkpoint));
    let artifact = sandbox.post("artifacts", json!({ "path": "a" })).expect(201);
    assert_uses(&server, 2);

    forks[0].put("b", noise(2, MIB));
    assert_uses(&server, 3);
    forks[0].restore(&checkpoints[0]);
    assert_uses(&server, 2);
    checkpoints.iter().for_each(|checkpoint| remove(&server, "checkpoints", checkpoint));
    forks.iter().chain([&sandbox]).for_each(|it| remove(&server, "sandboxes", &it.info()));
    assert_uses(&server, 2);
    remove(&server, "artifacts", &artifact);
    assert_eq!(used(&server), 0);
    assert_eq!(Server::start().get("/v1/account").json()["stored_bytes"], Value::Null);
}

#[test]
fn variables_count_and_their_runtime_does_not_even_after_a_restart() {
    let server = capped("'1GiB'");
    let sandbox = server.sandbox();
    sandbox.eval("javascript", "var kept = require('crypto').randomBytes(4 << 20); 0");
    sandbox.checkpoint();
    sandbox.pause();
    let before = used(&server);
    assert!(before > 4 * MIB, "{before}");
    let data = server.stop();
    let on_disk = bytes_under(&data.path().join("packs")) as usize;
    assert!(on_disk > before + MIB, "{before} of {on_disk} leaves no room for a runtime");
    assert_eq!(used(&serve(&data, "'1GiB'", &[])), before);
}

#[test]
fn the_running_count_is_what_a_restart_counts_afresh() {
    let (mut server, mut random) = (capped("'3MiB'"), fastrand::Rng::with_seed(7));
    let (mut ids, mut kept, mut refusals) = (vec![server.sandbox().id], Vec::new(), 0);
    for _ in 0..4 {
        for _ in 0..40 {
            let sandbox = server.find(random.choice(&ids).unwrap());
            let name = random.u8(..4).to_string();
            let checkpoint = kept.iter().rfind(|it: &&Value| it["memory"].is_boolean());
            let from = checkpoint.map(|it| it["id"].clone());
            let reply = match random.u8(..9) {
                0..=2 => sandbox.post("run", json!({ "language": "bash", "code": format!("head -c {} /dev/urandom > {name}", random.usize(..MIB)) })),
                3 => sandbox.file("DELETE", &name, b""),
                4 => sandbox.post("checkpoints", json!({ "memory": random.bool() })),
                5 => sandbox.post("artifacts", json!({ "path": name })),
                6 if from.is_some() => sandbox.post("restore", json!({ "checkpoint": from })),
                7 => server.post("/v1/sandboxes", json!({ "from": from })),
                _ if kept.is_empty() => continue,
                _ => {
                    let old = kept.swap_remove(random.usize(..kept.len()));
                    let list = if old["memory"].is_boolean() { "checkpoints" } else { "artifacts" };
                    remove(&server, list, &old);
                    continue;
                }
            };
            match reply.status {
                201 if reply.json()["limits"].is_object() => {
                    ids.push(text(&reply.json()["id"]).into())
                }
                201 => kept.push(reply.json()),
                429 => refusals += 1,
                status => assert!([200, 204, 404].contains(&status), "{}", reply.json()),
            }
        }
        ids.iter().for_each(|id| drop(server.find(id).pause()));
        let running = used(&server);
        server = serve(&server.stop(), "'3MiB'", &[]);
        assert_eq!(used(&server), running);
    }
    assert!(refusals > 0);
}

#[test]
fn use_does_not_depend_on_what_another_account_has_stored() {
    let accounts = "{ a = { keys = ['a'] }, b = { keys = ['b'] } }";
    let server = serve(&Data::new(), "'2MiB'", &["--accounts", accounts]);
    let send = |key, method, path: &str, body: &[u8]| {
        server.send(method, &format!("/v1/{path}"), &[("X-API-Key", key)], body)
    };
    let used = |key| send(key, "GET", "account", b"").json()["stored_bytes"].as_u64().unwrap();
    let store = |key| {
        assert_eq!(used(key), 0);
        let id = send(key, "POST", "sandboxes", br#"{"seed": 1}"#).expect(201)["id"].take();
        send(key, "PUT", &format!("sandboxes/{}/files/f", text(&id)), &noise(1, 3 * MIB))
            .expect(200);
        let used = used(key);
        assert_over(send(key, "POST", "sandboxes", b"{}"));
        (id, used)
    };
    let [(id, first), (_, second)] = ["a", "b"].map(store);
    send("a", "DELETE", &format!("sandboxes/{}", text(&id)), b"");
    assert_eq!([second, used("b"), used("a")], [first, first, 0]);
}

#[test]
fn a_full_account_can_add_nothing_and_loses_nothing_even_across_a_crash() {
    let mut server = capped("'2MiB'");
    let sandbox = server.sandbox();
    sandbox.put("small", "kept");
    let (id, checkpoint) = (sandbox.id.clone(), sandbox.checkpoint());
    fill(&sandbox);
    for round in 0..3 {
        let sandbox = server.find(&id);
        // First, so that after a restart nothing else has had the account counted.
        let growths =
            ["echo more >> small", "truncate -s 9M big", "touch new", "mkdir new", "ln big new"];
        for growth in growths {
            let execution = sandbox.bash(growth);
            assert!(text(&execution["stderr"]).contains("No space left"), "{growth}: {execution}");
        }
        assert_over(sandbox.file("PUT", "new", b"x"));
        assert_over(sandbox.file("PUT", "empty", b""));
        assert_over(sandbox.post("checkpoints", json!({})));
        assert_over(sandbox.post("artifacts", json!({ "path": "small" })));
        assert_over(server.post("/v1/sandboxes", json!({})));
        assert_over(server.post("/v1/sandboxes", json!({ "from": checkpoint["id"] })));
        assert_over(server.post("/v1/run", json!({ "code": "1" })));

        assert!(sandbox.read("big").body == noise(1, 3 * MIB));
        assert_eq!(sandbox.output_of("cat - small <<< is | tr a-z A-Z"), "IS\nKEPT");
        let count = "globalThis.rounds = (globalThis.rounds ?? -1) + 1";
        assert_eq!(sandbox.eval("javascript", count), round.to_string());
        let data = if round == 0 {
            server.stop()
        } else {
            sandbox.pause();
            server.crash()
        };
        server = serve(&data, "'2MiB'", &[]);
    }
    server.find(&id).restore(&checkpoint);
    server.sandbox();
}

#[test]
fn a_full_accounts_files_can_be_rewritten_and_shrunk_but_not_grown_back() {
    let server = serve(&Data::new(), "'2MiB'", &["--save", "always"]);
    let sandbox = server.sandbox();
    sandbox.put("notes", "a long first draft");
    fill(&sandbox);
    assert_eq!(sandbox.output_of("echo shorter > notes; mv notes final; cat final"), "shorter\n");
    let append = "import errno\ntry: open('final', 'ab', 0).write(b'more')\nexcept OSError as e: print(errno.errorcode[e.errno])";
    assert_eq!(sandbox.python(append)["stdout"], "ENOSPC\n");
}

#[test]
fn what_would_pass_the_cap_is_refused_and_not_stored() {
    let server = capped("'4MiB'");
    let sandbox = server.sandbox();
    sandbox.put("small", "kept");
    let (ticket, packs) = (ask_to_upload(&server).expect(200), server.data.path().join("packs"));
    let before = used(&server);
    upload(&server, &ticket, &noise(1, 5 * MIB)).assert_error(
        429,
        "quota_exceeded",
        "would make it",
    );
    assert_eq!(used(&server), before);
    assert!(bytes_under(&packs) < MIB as u64);
    assert_eq!(upload(&server, &ticket, &noise(1, MIB)).status, 200);
    assert_uses(&server, 1);

    // A running call keeps the sandbox from being saved, so the account is not full yet.
    let code = json!({ "language": "bash", "code": "head -c 5M /dev/urandom > big; touch done; sleep 600" });
    let running = server.open("POST", &format!("{}/run", sandbox.path), &[], &code.to_string());
    sandbox.wait_for_file("done");
    let reply = sandbox.post("artifacts", json!({ "path": "big" }));
    reply.assert_error(429, "quota_exceeded", "would make it");
    assert!(bytes_under(&packs) < 2 * MIB as u64);
    sandbox.post("artifacts", json!({ "path": "small" })).expect(201);
    drop(running);
}

#[test]
fn deleting_makes_room_at_once() {
    let server = capped("'2MiB'");
    let (sandbox, other) = (server.sandbox(), server.sandbox());
    let needs: [&dyn Fn() -> Reply; 3] = [
        &|| server.post("/v1/sandboxes", json!({})),
        &|| other.post("checkpoints", json!({})),
        &|| other.file("PUT", "new", b"x"),
    ];
    for need in needs {
        fill(&sandbox);
        assert_over(need());
        sandbox.file("DELETE", "big", b"");
        assert!(need().status < 300);
    }

    other.put("half", noise(2, 3 * MIB / 2));
    let checkpoint = other.checkpoint();
    other.file("DELETE", "half", b"");
    sandbox.put("half", noise(3, 3 * MIB / 2));
    sandbox.wait_until_saved();
    assert_eq!(other.bash("head -c 4M /dev/zero > zeros")["exit_code"], 1);
    remove(&server, "checkpoints", &checkpoint);
    other.output_of("head -c 4M /dev/zero > zeros");
}

#[tokio::test]
async fn a_checkpoint_must_fit_and_an_artifact_stops_counting_when_it_expires() {
    let belljar = Belljar::new(Config::default());
    belljar.limit_stored_bytes(2 * MIB as u64);
    let sandbox = belljar.create(SandboxOptions::default()).await.unwrap();
    sandbox.write_file("a", noise(1, MIB)).await.unwrap();
    sandbox.write_file("b", noise(2, 2 * MIB)).await.unwrap();
    let refused = sandbox.checkpoint(CheckpointOptions::default()).await;
    assert!(matches!(refused, Err(Error::QuotaExceeded(_))), "{refused:?}");
    assert_eq!(belljar.stored_bytes().await.unwrap(), Some(0));

    let artifact = sandbox.publish("a", 1.0.try_into().unwrap()).await.unwrap();
    belljar.limit_stored_bytes(1000);
    let written = sandbox.create_folder("c").await;
    assert!(written.is_err() || jiff::Timestamp::now() >= artifact.expires_at);
    eventually("its expiry", || jiff::Timestamp::now() > artifact.expires_at);
    sandbox.create_folder("d").await.unwrap();
    assert_eq!(belljar.stored_bytes().await.unwrap(), Some(0));
}

#[tokio::test]
async fn counting_does_not_keep_an_expired_artifact_from_collection() {
    let belljar = Belljar::new(Config::default());
    belljar.limit_stored_bytes(2 * MIB as u64);
    let sandbox = belljar.create(SandboxOptions::default()).await.unwrap();
    sandbox.write_file("a", noise(1, MIB)).await.unwrap();
    let artifact = sandbox.publish("a", 1.0.try_into().unwrap()).await.unwrap();
    sandbox.delete().await.unwrap();
    eventually("its expiry", || jiff::Timestamp::now() > artifact.expires_at);
    assert!(belljar.collect().await.unwrap() >= MIB as u64);
}

#[test]
fn deleting_what_is_damaged_gives_all_its_room_back() {
    let server = capped("'2MiB'");
    let sandbox = server.sandbox();
    fill(&sandbox);
    for pack in files_under(&server.data.path().join("packs")) {
        std::fs::remove_file(pack).unwrap();
    }
    remove(&server, "sandboxes", &sandbox.info());
    assert_eq!(used(&server), 0);
}

#[test]
fn a_seeded_sandbox_under_its_cap_goes_as_it_does_with_none() {
    let hashes = [Server::start(), capped("'2MiB'")].map(|server| {
        let sandbox = server.sandbox_with(json!({ "seed": 1 }));
        let printed = sandbox
            .output_of("head -c 1M /dev/urandom > a; for n in 1 2 3; do cp a $n; done; df .");
        server.get("/v1/account");
        sandbox.output_of("date > when");
        (printed, sandbox.checkpoint()["state_hash"].take())
    });
    assert_eq!(hashes[0], hashes[1]);
}

#[test]
fn the_cap_holds_through_every_interface() {
    let server = serve(&Data::new(), "2097152", &["--public-url", "https://belljar.test"]);
    let made = server.post("/sandboxes", json!({ "templateID": "base" })).expect(201);
    let (id, ticket) = (text(&made["sandboxID"]), ask_to_upload(&server).expect(200));
    let sandbox = server.find(id);
    sandbox.put("small", "kept");
    fill(&sandbox);

    assert_refused(&sandbox.tool("checkpoint", json!({ "action": "create" })), CAUSE);
    assert_refused(&sandbox.tool("write_file", json!({ "path": "new", "content": "x" })), CAUSE);

    let mentions = |reply: Reply, status| {
        let body = String::from_utf8_lossy(&reply.body);
        assert!(reply.status == status && body.contains(CAUSE), "{} {body}", reply.status);
    };
    let mut headers = vec![
        ("Content-Type", "application/json"),
        ("Accept", "application/json, text/event-stream"),
    ];
    let mcp = |headers: &[_], method: &str, params| {
        let request = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        server.send("POST", "/mcp", headers, request.to_string().as_bytes())
    };
    let hello = json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": { "name": "a", "version": "1" } });
    let opened = mcp(&headers, "initialize", hello);
    headers.push(("Mcp-Session-Id", opened.headers["mcp-session-id"].to_str().unwrap()));
    let call = json!({ "name": "checkpoint", "arguments": { "action": "create" } });
    mentions(mcp(&headers, "tools/call", call), 200);

    mentions(server.post("/sandboxes", json!({ "templateID": "base" })), 429);
    mentions(server.post(&format!("/sandboxes/{id}/snapshots"), json!({})), 429);
    mentions(server.post(&format!("/sandboxes/{id}/fork"), json!({})), 429);
    let access = [("E2b-Sandbox-Id", id), ("X-Access-Token", text(&made["envdAccessToken"]))];
    mentions(server.send("POST", "/files?path=/home/user/new", &access, b"x"), 507);

    let action = |name: &str, arguments| {
        let path = format!("/api/v3/tools/execute/CODEINTERPRETER_{name}");
        server.post(&path, json!({ "arguments": arguments })).expect(200)
    };
    assert_refused(&action("CREATE_SANDBOX", json!({})), CAUSE);
    assert_over(ask_to_upload(&server));
    assert_over(upload(&server, &ticket, b""));
    let read = action("GET_FILE_CMD", json!({ "sandbox_id": id, "file_path": "small" }));
    assert_eq!(read["data"]["file"]["content"], "a2VwdA==", "{read}");
}
