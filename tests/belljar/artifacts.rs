//! Published copies of files.

use serde_json::{Value, json};

use crate::support::{Sandbox, Server, bytes_under, eventually, noise, text};

/// Also gives the path of its URL.
fn publish(sandbox: &Sandbox, request: Value) -> (Value, String) {
    let artifact = sandbox.post("artifacts", request).expect(201);
    let path = text(&artifact["url"]).strip_prefix(&format!("http://{}", sandbox.server.address));
    (artifact.clone(), path.unwrap().to_owned())
}

#[test]
fn an_artifact_never_changes_outlives_its_sandbox_and_needs_no_key() {
    let server = Server::start();
    let sandbox = server.sandbox();
    sandbox.eval("python", "open('r é\"port?.html', 'w').write('<script>1</script>')");
    let (artifact, path) = publish(&sandbox, json!({ "path": "/home/user/r é\"port?.html" }));
    assert_eq!((&artifact["name"], &artifact["size"]), (&json!("r é\"port?.html"), &json!(18)));
    let moment =
        |field: &str| text(&artifact[field]).parse::<jiff::Timestamp>().unwrap().as_second();
    assert_eq!(moment("expires_at") - moment("created_at"), 86400);
    sandbox.output_of("echo changed > r*");
    assert_eq!(
        server.get("/v1/artifacts").json(),
        json!({ "artifacts": [artifact], "next": null })
    );
    server.delete(&sandbox.path);

    let server =
        server.crash().serve(&["--api-keys", "key", "--public-url", "https://example.com/box/"]);
    let download = server.get(&path);
    assert_eq!(download.body, b"<script>1</script>");
    for (header, value) in [
        ("content-type", "text/html"),
        (
            "content-disposition",
            "attachment; filename=\"r __port?.html\"; filename*=UTF-8''r%20%C3%A9%22port%3F.html",
        ),
        ("x-content-type-options", "nosniff"),
        ("content-security-policy", "sandbox; default-src 'none'"),
    ] {
        assert_eq!(download.headers[header], value);
    }
    let (record, key) =
        (format!("/v1/artifacts/{}", text(&artifact["id"])), [("X-API-Key", "key")]);
    for refused in [server.get("/v1/artifacts"), server.get(&record), server.delete(&record)] {
        assert_eq!(refused.status, 401);
    }
    assert_eq!(
        server.send("GET", &record, &key, b"").json()["url"],
        format!("https://example.com/box{path}")
    );
    assert_eq!(server.send("DELETE", &record, &key, b"").status, 204);
    server.get(&path).assert_error(404, "not_found", "no artifact");
}

#[test]
fn ranges_are_served_as_rfc_9110_says() {
    let (server, bytes) = (Server::start(), noise(4, 2_000_000));
    let sandbox = server.sandbox();
    sandbox.put("a.bin", &bytes);
    let (_, path) = publish(&sandbox, json!({ "path": "a.bin" }));
    let get = |headers: &[(&str, &str)]| server.send("GET", &path, headers, b"");
    for (range, wanted) in [
        ("0-0", 0..1),
        ("65000-1400000", 65000..1_400_001),
        ("-7", 1_999_993..2_000_000),
        ("1999990-9999999", 1_999_990..2_000_000),
        ("-9999999", 0..2_000_000),
    ] {
        let reply = get(&[("Range", &format!("bytes={range}"))]);
        assert_eq!(reply.status, 206, "{range}");
        assert_eq!(
            reply.headers["content-range"],
            format!("bytes {}-{}/2000000", wanted.start, wanted.end - 1)
        );
        assert!(reply.body == bytes[wanted], "{range}");
    }
    let past = get(&[("Range", "bytes=2000000-")]);
    assert_eq!(
        (past.status, past.headers["content-range"].to_str().unwrap()),
        (416, "bytes */2000000")
    );

    let head = server.send("HEAD", &path, &[], b"");
    assert_eq!(
        [&head.headers["content-length"], &head.headers["accept-ranges"]],
        ["2000000", "bytes"]
    );
    assert_eq!(
        get(&[("Range", "bytes=5-"), ("If-Range", head.headers["etag"].to_str().unwrap())]).status,
        206
    );
    assert_eq!(get(&[("If-None-Match", head.headers["etag"].to_str().unwrap())]).status, 304);
    for ignored in [
        &[("Range", "bytes=5-"), ("If-Range", "\"other\"")][..],
        &[("Range", "lines=1-2")],
        &[("Range", "bytes=0-1,5-6")],
    ] {
        assert!(get(ignored).body == bytes, "{ignored:?}");
    }

    sandbox.put("empty", "");
    let empty = server.get(&publish(&sandbox, json!({ "path": "empty" })).1);
    assert_eq!((empty.status, empty.body.len()), (200, 0));
}

#[test]
fn an_expired_artifact_is_gone_and_frees_its_room() {
    let server = Server::start();
    let sandbox = server.sandbox();
    sandbox.put("a", noise(5, 1 << 20));
    let (_, path) = publish(&sandbox, json!({ "path": "a", "expires_in": 0.2 }));
    server.delete(&sandbox.path);
    eventually("expiry", || server.get(&path).status != 200);
    server.get(&path).assert_error(410, "expired", "expired at");
    assert_eq!(server.get("/v1/artifacts").json()["artifacts"], json!([]));

    let data = server.stop();
    assert_eq!(data.store("collect").0, 0);
    assert_eq!(bytes_under(&data.path().join("packs")), 0);
    data.serve(&[]).get(&path).assert_error(410, "expired", "expired at");
}

#[test]
fn what_cannot_be_published_is_named() {
    let server = Server::start();
    let sandbox = server.sandbox();
    sandbox.put("folder/a", "");
    for (request, status, cause) in [
        (json!({ "path": "b" }), 404, "/home/user/b"),
        (json!({ "path": "folder" }), 400, "is a folder"),
        (json!({ "path": "/etc/passwd" }), 400, "outside /home/user"),
        (json!({ "path": "folder/a", "expires_in": 0 }), 400, "expires_in is 0"),
        (json!({ "path": "folder/a", "expires_in": 1e18 }), 400, "a year"),
    ] {
        let code = if status == 404 { "not_found" } else { "invalid_request" };
        sandbox.post("artifacts", request).assert_error(status, code, cause);
    }
}

#[test]
fn knowing_a_hash_grants_nothing() {
    let server = Server::start();
    let sandbox = server.sandbox();
    sandbox.put("a", b"known");
    let [artifact, again] = [(); 2].map(|()| publish(&sandbox, json!({ "path": "a" })).0);
    let [checkpoint, later] = [(); 2].map(|()| sandbox.post("checkpoints", json!({})).expect(201));
    assert_eq!(checkpoint["files_hash"], later["files_hash"]);
    let ids = [&artifact, &again, &checkpoint, &later].map(|it| text(&it["id"]));
    assert!(ids.iter().all(|id| id.len() == 32) && ids[0] != ids[1] && ids[2] != ids[3], "{ids:?}");

    let of_contents = blake3::hash(b"known").to_hex();
    let hashes = [text(&checkpoint["files_hash"]), text(&checkpoint["state_hash"]), &of_contents];
    for id in hashes.into_iter().flat_map(|hash| [hash, &hash[..32]]) {
        assert_eq!(server.get(&format!("/artifacts/{id}/a")).status, 404);
        assert_eq!(server.get(&format!("/v1/checkpoints/{id}/archive")).status, 404);
        assert_eq!(server.post("/v1/sandboxes", json!({ "from": id })).status, 404);
    }
}
