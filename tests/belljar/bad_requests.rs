//! A bad request gets an error that names the cause, and changes nothing.

use serde_json::{Value, json};

use crate::support::Server;

#[test]
fn a_bad_sandbox_is_not_created() {
    let server = Server::start();
    for (body, cause) in [
        (&b"{\"keep_alive\": "[..], "not valid JSON"),
        (b"{} {}", "not valid JSON"),
        (b"{\"env\": {\"A\": \"\xff\"}}", "unicode"),
        (b"[300]", "JSON object"),
        (br#"{"keep_alive": "soon"}"#, "keep_alive: invalid type"),
        (br#"{"keep_alive": -1}"#, "keep_alive is -1; use 0 to 3600"),
        (br#"{"keep_alive": 3601}"#, "keep_alive is 3601"),
        (br#"{"keepalive": 1}"#, "unknown field `keepalive`"),
        (br#"{"limits": {"memory": 1}}"#, "limits.memory is 1"),
        (br#"{"limits": {"disk": 99999999999999}}"#, "limits.disk"),
        (br#"{"limits": {"files": -1}}"#, "limits.files"),
        (br#"{"limits": [null, 1, 1, 64, 1]}"#, "limits: invalid type: sequence"),
        (br#"{"env": {"A=B": "c"}}"#, "A=B"),
        (br#"{"env": {"A": 1}}"#, "env.A"),
    ] {
        server.send("POST", "/v1/sandboxes", &[], body).assert_error(400, "invalid_request", cause);
    }
    let labels = json!({ "metadata": { "k": "v".repeat(20_000) } });
    server.post("/v1/sandboxes", labels).assert_error(413, "too_large", "metadata");
    assert_eq!(server.sandbox_count(), 0);
}

#[test]
fn a_bad_run_does_not_run_or_change_keep_alive() {
    let server = Server::start();
    let sandbox = server.sandbox();
    for (field, value, cause) in [
        ("code", json!(7), "code: invalid type"),
        ("language", json!("cobol"), "one of `python`, `javascript`, `typescript`, `bash`"),
        ("timeout", json!(0), "timeout is 0"),
        ("timeout", json!(3601), "timeout is 3601"),
        ("context", json!(""), "context"),
        ("stdin", json!([]), "stdin"),
        ("keep_alive", json!(1e9), "keep_alive"),
        ("cod", json!(""), "unknown field `cod`"),
    ] {
        let mut request = json!({ "code": "open('ran', 'w')", "keep_alive": 0 });
        request[field] = value;
        sandbox.try_run(request).assert_error(400, "invalid_request", cause);
    }
    sandbox.try_run(json!({})).assert_error(400, "invalid_request", "missing field `code`");
    sandbox.try_run(json!({ "code": "#".repeat(9 << 20) })).assert_error(
        413,
        "too_large",
        "code has",
    );
    assert!(sandbox.names("").is_empty());
}

#[test]
fn a_bad_request_does_not_use_up_a_sandbox_that_lives_for_one_call() {
    let server = Server::start();
    let sandbox = server.sandbox_with(json!({ "keep_alive": 0 }));
    assert_eq!(sandbox.file("PUT", "%2E%2E/x", b"").status, 400);
    assert_eq!(sandbox.try_run(json!({ "code": "1", "context": "" })).status, 400);
    assert_eq!(sandbox.eval("python", "1"), "1");
}

#[test]
fn bad_files_stop_a_one_off_run() {
    let server = Server::start();
    for (files, cause) in [
        (json!({ "a.csv": "not base64!" }), "a.csv is not valid base64"),
        (json!({ "/home/user/../etc/passwd": "" }), "outside /home/user"),
        (json!({ "a": "", "a/b": "" }), "not a folder"),
        (json!({ "": "" }), "/home/user: it is a folder"),
    ] {
        server.post("/v1/run", json!({ "code": "1", "files": files })).assert_error(
            400,
            "invalid_request",
            cause,
        );
    }
    assert_eq!(server.sandbox_count(), 0);
}

#[test]
fn unknown_ids_routes_and_parameters_are_named() {
    let server = Server::start();
    for (method, path) in [("GET", ""), ("DELETE", ""), ("GET", "/files/a"), ("PUT", "/files/a")] {
        server.send(method, &format!("/v1/sandboxes/nope{path}"), &[], b"").assert_error(
            404,
            "not_found",
            "nope",
        );
    }
    server.post("/v1/sandboxes/nope/run", json!({ "code": "1" })).assert_error(
        404,
        "not_found",
        "nope",
    );
    server.get("/v2/things").assert_error(404, "not_found", "/v2/things");
    server.get("/v1/run").assert_error(405, "method_not_allowed", "GET");
    server.get("/v1/sandboxes?limit=0").assert_error(400, "invalid_request", "limit is 0");
    server.get("/v1/sandboxes?page=2").assert_error(400, "invalid_request", "page");
    server.get("/v1/sandboxes/%FF").assert_error(400, "invalid_request", "UTF-8");
}

#[test]
fn an_oversized_body_is_refused_and_the_client_hears_why() {
    let server = Server::start();
    let body = vec![b' '; 80 << 20];
    server.send("POST", "/v1/run", &[], &body).assert_error(413, "too_large", "the body is over");

    let unknown_length = ureq::SendBody::from_owned_reader(std::io::Cursor::new(body));
    let reply = server
        .agent
        .post(format!("http://{}/v1/run", server.address))
        .send(unknown_length)
        .unwrap();
    assert_eq!(reply.status(), 413);
}

#[test]
fn a_body_may_be_empty_or_start_with_a_byte_order_mark() {
    let server = Server::start();
    for body in ["", "\u{feff}{\"keep_alive\": null}\r\n"] {
        assert_eq!(server.send("POST", "/v1/sandboxes", &[], body.as_bytes()).status, 201);
    }
}

/// The first and the last whole number that a schema allows, each with the one past it.
fn edges(schema: &Value) -> Vec<(Value, bool)> {
    let lowest =
        schema["minimum"].as_i64().or(schema["exclusiveMinimum"].as_i64().map(|it| it + 1));
    let (lowest, highest) = (lowest.unwrap(), schema["maximum"].as_u64());
    let upper = highest.map(|it| [(json!(it), true), (json!(it as f64 + 1.0), false)]);
    [(json!(lowest), true), (json!(lowest - 1), false)]
        .into_iter()
        .chain(upper.into_iter().flatten())
        .collect()
}

#[test]
fn the_document_gives_the_range_of_each_number() {
    let server = Server::start();
    let (sandbox, document) =
        (server.sandbox_with(json!({ "seed": 1 })), server.get("/openapi.json").json());
    sandbox.put("f", "");
    let (run, publish) = (format!("{}/run", sandbox.path), format!("{}/artifacts", sandbox.path));
    let create = "/v1/sandboxes";
    for (schema, path, body) in [
        ("KeepAlive", create, r#"{"keep_alive": N}"#),
        ("SandboxOptions/properties/seed", create, r#"{"seed": N}"#),
        ("LimitChanges/properties/memory", create, r#"{"limits": {"memory": N}}"#),
        ("LimitChanges/properties/output", create, r#"{"limits": {"output": N}}"#),
        ("LimitChanges/properties/processes", create, r#"{"limits": {"processes": N}}"#),
        ("Timeout", &run, r#"{"code": "", "language": "javascript", "timeout": N}"#),
        ("Fuel", &run, r#"{"code": "", "language": "javascript", "fuel": N}"#),
        ("ExpiresIn", &publish, r#"{"path": "f", "expires_in": N}"#),
    ] {
        for (number, is_valid) in
            edges(document["components"]["schemas"].pointer(&format!("/{schema}")).unwrap())
        {
            let reply =
                server.send("POST", path, &[], body.replace('N', &number.to_string()).as_bytes());
            assert_eq!(reply.status < 300, is_valid, "{schema} of {number}: {}", reply.json());
        }
    }
    let limit = &document["paths"][create]["get"]["parameters"][0]["schema"];
    assert_eq!((&limit["minimum"], &limit["maximum"]), (&json!(1), &json!(10_000)));
    assert_eq!(
        document["components"]["schemas"]["Sandbox"]["properties"]["seed"]["format"],
        "uint64"
    );
}

#[test]
fn the_document_says_which_bodies_may_be_left_out_and_allows_none_to_be_null() {
    let server = Server::start();
    let (sandbox, document) = (server.sandbox(), server.get("/openapi.json").json());
    for (path, item) in document["paths"].as_object().unwrap() {
        let path = path
            .replace("{id}", &sandbox.id)
            .replace("{path}", "f")
            .replace("{name}", "filesystem");
        for (method, operation) in item.as_object().unwrap() {
            let Some(body) = operation.get("requestBody") else { continue };
            let status = server.send(&method.to_uppercase(), &path, &[], b"").status;
            assert_eq!(status == 400, body["required"] == true, "{method} {path}");
            assert!(!body.to_string().contains("\"null\""), "{method} {path}");
        }
    }
}

#[test]
fn the_document_gives_the_lengths_of_names() {
    let server = Server::start();
    let (sandbox, document) = (server.sandbox(), server.get("/openapi.json").json());
    for (schema, field, action, mut body) in [
        ("RunRequest", "context", "run", json!({ "code": "", "language": "javascript" })),
        ("CheckpointOptions", "name", "checkpoints", json!({ "memory": false })),
    ] {
        let schema = &document["components"]["schemas"][schema]["properties"][field];
        for excess in [0, 1] {
            body[field] =
                json!("x".repeat(schema["maxLength"].as_u64().unwrap() as usize + excess));
            assert_eq!(sandbox.post(action, body.clone()).status == 400, excess > 0, "{field}");
        }
    }
}

#[test]
fn a_whole_number_may_be_written_with_a_point_or_an_exponent() {
    let server = Server::start();
    let create = |body: &str| server.send("POST", "/v1/sandboxes", &[], body.as_bytes());
    let sandbox = create(r#"{"seed": 7.0, "limits": {"memory": 1e9, "disk": null}}"#).expect(201);
    assert_eq!(
        (&sandbox["seed"], &sandbox["limits"]["memory"]),
        (&json!(7), &json!(1_000_000_000))
    );
    create(r#"{"seed": 7.5}"#).assert_error(400, "invalid_request", "seed: 7.5 is not a whole");
}

#[test]
fn the_document_describes_event_streams_and_their_header() {
    let document = Server::start().get("/openapi.json").json();
    let watch = &document["paths"]["/v1/events"]["get"];
    assert_eq!(watch["parameters"][0]["schema"]["type"], "integer");
    for operation in [watch, &document["paths"]["/v1/run"]["post"]] {
        let schema = &operation["responses"]["200"]["content"]["text/event-stream"]["schema"];
        let event = document.pointer(&schema["$ref"].as_str().unwrap()[1..]).unwrap();
        assert_eq!(event["required"], json!(["event", "data"]));
    }
}
