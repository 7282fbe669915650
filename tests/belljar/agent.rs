//! The agent tools, over `/v1/tools`.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::support::{Sandbox, Server, assert_refused, eventually, text};

#[track_caller]
fn data(sandbox: &Sandbox, tool: &str, arguments: Value) -> Value {
    let envelope = sandbox.tool(tool, arguments);
    assert_eq!(envelope["successful"], true, "{envelope}");
    envelope["data"].clone()
}

#[test]
fn one_turn_from_an_upload_to_an_artifact_that_outlives_the_sandbox() {
    let server = Server::with(&["--turn-release", "0.2"]);
    let sandbox = server.sandbox();
    let (turn, mut watcher) = (sandbox.begin_turn(), sandbox.watch(None));
    let python = |code: &str| data(&sandbox, "python_context", json!({ "code": code }));
    sandbox.put("data/sales.csv", "\u{feff}shop,total\r\nnorth,3\r\nsouth,4\r\nnorth,5\r\n");

    let listing = data(&sandbox, "filesystem", json!({ "action": "list", "path": "data" }));
    assert_eq!(
        listing,
        json!({ "entries": [{ "name": "sales.csv", "type": "file", "size": 42 }] })
    );
    let head = data(&sandbox, "read_file", json!({ "path": "data/sales.csv", "limit": 2 }));
    assert_eq!(
        (text(&head["content"]), &head["next_offset"]),
        ("shop,total\r\nnorth,3\r\n", &json!(2))
    );
    assert_eq!(
        data(&sandbox, "terminal", json!({ "command": "grep -c north data/*" }))["stdout"],
        "2\n"
    );

    let totals = python(
        "import pandas as pd\ntotals = pd.read_csv('data/sales.csv').groupby('shop').sum()\ntotals",
    );
    assert_eq!(
        totals["results"],
        json!([{ "text/plain": "       total\nshop        \nnorth      8\nsouth      4" }])
    );
    assert!(text(&python("totals.plot.bar();")["results"][0]["image/png"]).starts_with("iVBOR"));
    data(&sandbox, "checkpoint", json!({ "action": "create", "name": "analysed", "memory": true }));

    let broken = sandbox.tool(
        "python_context",
        json!({ "code": "totals *= 0\n!rm -r data\nopen('data/sales.csv')" }),
    );
    assert_refused(&broken, "FileNotFoundError");
    data(&sandbox, "checkpoint", json!({ "action": "restore", "name": "analysed" }));
    python(
        "open('report.md', 'w').write(f'{len(open('data/sales.csv').readlines()) - 1} sales: {totals.total.to_dict()}')",
    );
    let artifact = data(&sandbox, "publish_artifact", json!({ "path": "report.md" }));

    assert_eq!(server.delete(&format!("{}/turns/{turn}", sandbox.path)).status, 204);
    let events = watcher.until("sandbox_ended");
    let calls: Vec<_> = events.iter().filter(|event| event.kind == "call_started").collect();
    assert!(calls.len() == 11 && calls.iter().all(|call| call.data["turn_id"] == *turn));
    eventually("the sandbox's end", || server.get(&sandbox.path).status == 404);
    let path = text(&artifact["url"]).strip_prefix(&format!("http://{}", server.address)).unwrap();
    assert_eq!(server.get(path).body, b"3 sales: {'north': 8, 'south': 4}");
}

#[test]
fn each_takes_a_sandbox_id_and_has_a_schema_that_stands_alone() {
    let server = Server::start();
    let tools = server.get("/v1/tools?toolkit=agent").json()["tools"].clone();
    let required =
        |tool: &Value| (text(&tool["name"]).to_owned(), tool["input_schema"]["required"].clone());
    assert_eq!(
        Value::from_iter(tools.as_array().unwrap().iter().map(required)),
        json!({
            "python_context": ["code", "sandbox_id"],
            "run_code": ["code", "sandbox_id"],
            "terminal": ["command", "sandbox_id"],
            "write_file": ["path", "content", "sandbox_id"],
            "read_file": ["path", "sandbox_id"],
            "filesystem": ["sandbox_id"],
            "checkpoint": ["action", "sandbox_id"],
            "publish_artifact": ["path", "sandbox_id"],
        })
    );
    // Several model APIs refuse these.
    assert!(
        ["$ref", "oneOf", "allOf", "\"null\""].iter().all(|word| !tools.to_string().contains(word)),
        "{tools}"
    );
    assert_refused(&server.tool("terminal", json!({ "command": "true" })), "sandbox_id is missing");
    assert_refused(
        &server.find("gone").tool("terminal", json!({ "command": "true" })),
        "no sandbox has the id gone",
    );
    assert_eq!(server.sandbox_count(), 0);
}

#[test]
fn only_python_context_keeps_variables() {
    let server = Server::start();
    let sandbox = server.sandbox();
    data(&sandbox, "python_context", json!({ "code": "kept = 1", "timeout": "5", "extra": [] }));
    data(
        &sandbox,
        "run_code",
        json!({ "code": "lost = open('f', 'w').write('on disk')", "language": "" }),
    );
    assert_refused(&sandbox.tool("run_code", json!({ "code": "kept" })), "NameError");
    assert_refused(&sandbox.tool("run_code", json!({ "code": "lost" })), "NameError");
    for language in ["node", "JavaScript", "typescript"] {
        let code = "const text = require('fs').readFileSync('f', 'utf8'); console.log(text)";
        assert_eq!(
            data(&sandbox, "run_code", json!({ "code": code, "language": language }))["stdout"],
            "on disk\n"
        );
    }
    assert_refused(&sandbox.tool("run_code", json!({ "code": "1", "language": "ruby" })), "`node`");
    assert_eq!(sandbox.eval("python", "kept"), "1");
    assert_eq!(
        data(&sandbox, "run_code", json!({ "code": "raise SystemExit(0)" }))["error"],
        Value::Null
    );
    let html = json!({ "code": "from IPython.display import HTML; HTML('<b>only</b>')" });
    assert_eq!(data(&sandbox, "run_code", html)["results"][0]["text/html"], "<b>only</b>");

    let failed =
        sandbox.tool("terminal", json!({ "command": "echo half; sleep 99", "timeout": 0.5 }));
    assert_refused(&failed, "TimeoutError");
    assert_eq!(failed["data"], json!({ "stdout": "half\n", "stderr": "", "exit_code": 124 }));
}

#[test]
fn files_are_written_whole_and_listed_in_pages() {
    let server = Server::start();
    let sandbox = server.sandbox();
    let write = |arguments| sandbox.tool("write_file", arguments);
    assert_eq!(
        write(json!({ "path": "a/b", "content": "" }))["data"],
        json!({ "path": "/home/user/a/b", "size": 0 })
    );
    write(json!({ "path": "~/a/b", "content": "/wA=", "encoding": "BASE64" }));
    assert_refused(
        &write(json!({ "path": "a/b", "content": "?", "encoding": "base64" })),
        "not valid base64",
    );
    assert_refused(&write(json!({ "path": "c/", "content": "" })), "names a folder");
    assert_refused(&write(json!({ "path": "/etc/b", "content": "" })), "outside /home/user");
    assert_eq!(sandbox.read("a/b").body, [255, 0]);
    let entry = data(&sandbox, "filesystem", json!({ "action": "stat", "path": "a/b" }));
    assert_eq!((&entry["size"], text(&entry["mode"])), (&json!(2), "644"));

    sandbox.output_of("touch {100..349}");
    let first = data(&sandbox, "filesystem", json!({ "action": "list" }));
    let rest = data(&sandbox, "filesystem", json!({ "action": "list", "after": first["next"] }));
    assert_eq!([&first, &rest].map(|page| page["entries"].as_array().unwrap().len()), [200, 51]);
    assert!(first["cut"].is_string() && rest["next"].is_null());
}

#[test]
fn read_file_pages_through_text_however_it_was_saved() {
    let server = Server::start();
    let sandbox = server.sandbox();
    let read = |offset: &Value| sandbox.tool("read_file", json!({ "path": "f", "offset": offset }));
    let lines = (0..60_000).map(|n| format!("€ line {n}\n")).collect::<String>() + "last";
    let utf16 = format!("\u{feff}{lines}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [lines.clone().into_bytes(), format!("\u{feff}{lines}").into_bytes(), utf16] {
        sandbox.put("f", saved);
        let (mut whole, mut page) = (String::new(), json!({ "next_offset": 0 }));
        while !page["next_offset"].is_null() {
            page = read(&page["next_offset"])["data"].clone();
            assert!(text(&page["content"]).len() <= 32_000);
            whole += text(&page["content"]);
        }
        assert!(whole == lines && page["lines"] == 60_001);
    }
    assert_eq!(read(&json!("70000"))["data"]["content"], "");

    sandbox.put("f", "€".repeat(400_000) + "\nnext\n");
    let long = read(&Value::Null)["data"].clone();
    assert!(
        text(&long["content"]).len() == 31_998 && text(&long["cut"]).starts_with("line 1 after")
    );
    assert_eq!(read(&long["next_offset"])["data"]["content"], "next\n");

    sandbox.put("f", "GIF89a is a format\rof pictures\r");
    assert_eq!(read(&json!(1.0))["data"]["content"], "of pictures\r");
    sandbox.put("f", "%PDF-1.4");
    assert_refused(&read(&Value::Null), "binary file");
    for format in ["PNG", "JPEG", "GIF", "WEBP"] {
        let save = |size| {
            sandbox.eval(
                "python",
                &format!("from PIL import Image; Image.new('RGB', {size}).save('f', '{format}')"),
            )
        };
        save("(8001, 1)");
        assert_refused(&read(&Value::Null), "8001 by 1 pixels");
        save("(8, 8)");
        assert!(
            read(&Value::Null)["data"]["results"][0][format!("image/{}", format.to_lowercase())]
                .is_string()
        );
        sandbox.output_of("truncate -s -9 f");
        assert_refused(&read(&Value::Null), "damaged image");
    }
    sandbox.put("f", b"caf\xe9");
    assert!(text(&read(&Value::Null)["data"]["notice"]).contains("cp1252"));
    sandbox.put("f", b"PK\x03\x04\0\0");
    assert_refused(&read(&Value::Null), "binary file of 6 bytes");
    assert_refused(&sandbox.tool("read_file", json!({ "path": "." })), "is a folder");
    sandbox.eval("python", "from PIL import Image; Image.new('RGB', (2, 2)).save('f', 'PNG')");
    assert_eq!(
        read(&Value::Null)["data"]["results"][0]["image/png"],
        BASE64_STANDARD.encode(sandbox.read("f").body)
    );
}

#[test]
fn a_checkpoint_has_only_files_unless_asked_and_a_name_means_the_latest() {
    let server = Server::start();
    let sandbox = server.sandbox();
    let checkpoint = |arguments| sandbox.tool("checkpoint", arguments);
    let set = |n| sandbox.eval("python", &format!("n = {n}; open('f', 'w').write('{n}')"));
    let state = || sandbox.eval("python", "n, open('f').read()");
    let ids = [1, 2].map(|n| {
        set(n);
        checkpoint(json!({ "action": "create", "name": "step" }))["data"]["id"].clone()
    });
    set(3);
    checkpoint(json!({ "action": "restore", "name": "step", "id": "" }));
    assert_eq!(state(), "(3, '2')");
    checkpoint(json!({ "action": "Restore", "id": ids[0] }));
    assert_eq!(state(), "(3, '1')");
    checkpoint(json!({ "action": "restore", "id": "step" }));
    assert_eq!(state(), "(3, '2')");

    assert_refused(&checkpoint(json!({ "action": "restore" })), "id or its name");
    assert_refused(&checkpoint(json!({ "action": "restore", "name": 1.1 })), "expected a string");
    assert_refused(&checkpoint(json!({ "action": "restore", "name": 7 })), "the name \"7\"");
    assert_refused(&checkpoint(json!({ "action": "undo" })), "`restore`");
    assert_refused(
        &server.sandbox().tool("checkpoint", json!({ "action": "delete", "name": "step" })),
        "no checkpoint with",
    );
    checkpoint(json!({ "action": "delete", "name": "step" }));
    let left = checkpoint(json!({ "action": "list" }))["data"]["checkpoints"].clone();
    assert_eq!((left.as_array().unwrap().len(), &left[0]["id"]), (1, &ids[0]));
}
