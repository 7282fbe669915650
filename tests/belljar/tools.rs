//! The `CODEINTERPRETER_*` actions.

use serde_json::{Value, json};

use crate::support::{Server, assert_refused, text};

fn call(server: &Server, action: &str, arguments: Value) -> Value {
    server.tool(&format!("CODEINTERPRETER_{action}"), arguments)
}

#[test]
fn tools_are_listed_in_each_format_with_schemas_that_stand_alone() {
    let server = Server::start();
    let tools = &server.get("/v1/tools?toolkit=code_interpreter").json()["tools"];
    let required = |tool: &Value| {
        (
            text(&tool["name"]).replace("CODEINTERPRETER_", ""),
            tool["input_schema"]["required"].clone(),
        )
    };
    assert_eq!(
        Value::from_iter(tools.as_array().unwrap().iter().map(required)),
        json!({
            "CREATE_SANDBOX": null,
            "EXECUTE_CODE": ["code_to_execute"],
            "RUN_TERMINAL_CMD": ["command"],
            "GET_FILE_CMD": ["sandbox_id", "file_path"],
            "UPLOAD_FILE_CMD": ["sandbox_id", "file", "destination_path"],
        })
    );
    assert!(!tools.to_string().contains("$ref"));
    let openai = &server.get("/v1/tools?format=openai&toolkit=code_interpreter").json()["tools"][1];
    assert_eq!(
        (text(&openai["type"]), &openai["function"]["parameters"]),
        ("function", &tools[1]["input_schema"])
    );
    server.post("/v1/tools/NOPE", json!({})).assert_error(404, "not_found", "NOPE");
    server.send("POST", "/v1/tools/CODEINTERPRETER_EXECUTE_CODE", &[], b"{").assert_error(
        400,
        "invalid_request",
        "JSON",
    );
}

#[test]
fn a_file_is_uploaded_analysed_and_fetched() {
    let server = Server::start();
    let id = call(&server, "CREATE_SANDBOX", json!({ "keep_alive": "600" }))["data"]["sandbox_id"]
        .clone();
    let file = json!({ "name": "n.csv", "content": "bgox\nCjIK" });
    let uploaded = call(
        &server,
        "UPLOAD_FILE_CMD",
        json!({ "sandbox_id": id, "file": file, "destination_path": "/home/user/in/" }),
    );
    assert_eq!(uploaded["data"]["file_path"], "/home/user/in/n.csv");

    let code = "import pandas as pd; n = pd.read_csv('in/n.csv').n; n.plot(); print('hi'); open('sum.txt', 'w').write(str(n.sum()))";
    let data = &call(&server, "EXECUTE_CODE", json!({ "sandbox_id": id, "code_to_execute": code }))
        ["data"];
    assert_eq!(
        (&data["sandbox_id"], text(&data["stdout"]), &data["error"]),
        (&id, "hi\n", &Value::Null)
    );
    assert!(data["results"][0]["image/png"].is_string());
    assert_eq!(data["results"][1], json!({ "text/plain": "1" }));

    let fetched = call(
        &server,
        "GET_FILE_CMD",
        json!({ "sandbox_id": id, "file_path": "/home/user/sum.txt" }),
    );
    assert_eq!(
        fetched["data"]["file"],
        json!({ "name": "sum.txt", "mimetype": "text/plain", "content": "Mw==" })
    );
}

#[test]
fn arguments_are_read_as_models_send_them() {
    let server = Server::start();
    let arguments = json!({ "code_to_execute": "x = 1", "sandbox_id": "", "timeout": "30", "keep_alive": null, "thought": [] });
    let first = call(&server, "EXECUTE_CODE", arguments);
    assert_eq!((&first["successful"], first["data"].get("notice")), (&json!(true), None));

    let id = &first["data"]["sandbox_id"];
    let upload = |content: &str, overwrite: Value| {
        let file = json!({ "name": "C:\\data\\a", "content": content });
        call(
            &server,
            "UPLOAD_FILE_CMD",
            json!({ "sandbox_id": id, "file": file, "destination_path": "/home/user", "overwrite": overwrite }),
        )
    };
    assert_eq!(upload("MQ", "".into())["data"]["file_path"], "/home/user/a");
    assert_refused(&upload("Mg", "false".into()), "set overwrite to true");
    assert_refused(&upload("Mg", "perhaps".into()), "overwrite");
    assert_eq!(server.get(&format!("/v1/sandboxes/{}/files/a", text(id))).body, b"1");
    assert_eq!(upload("Mg", "True".into())["successful"], true);
    assert_eq!(server.get(&format!("/v1/sandboxes/{}/files/a", text(id))).body, b"2");
}

#[test]
fn failing_code_is_unsuccessful_and_keeps_its_output() {
    let server = Server::start();
    for (code, cause) in [
        ("1 / 0", "ZeroDivisionError"),
        ("exit(2)", "SystemExit: 2"),
        ("while True: pass", "timeout"),
    ] {
        let envelope = call(
            &server,
            "EXECUTE_CODE",
            json!({ "code_to_execute": format!("print('so far')\n{code}"), "timeout": 1 }),
        );
        assert_refused(&envelope, cause);
        assert_eq!(envelope["data"]["stdout"], "so far\n");
    }
    assert_eq!(
        call(&server, "EXECUTE_CODE", json!({ "code_to_execute": "exit(0)" }))["successful"],
        true
    );
}

#[test]
fn a_lost_sandbox_is_replaced_and_the_model_is_told() {
    let server = Server::start();
    let data = &call(
        &server,
        "EXECUTE_CODE",
        json!({ "code_to_execute": "1", "sandbox_id": "old" }),
    )["data"];
    assert!(data["sandbox_id"] != "old" && text(&data["notice"]).contains("are gone"));
}

#[test]
fn long_output_is_cut_for_a_model_and_says_so() {
    let server = Server::start();
    let code = "print('é' * 99_999, 'end')\nfor i in range(500): display('y' * 5000)\n'last'";
    let data = &call(&server, "EXECUTE_CODE", json!({ "code_to_execute": code }))["data"];
    assert!(data.to_string().len() < 50_000 && text(&data["stdout"]).ends_with("é end\n"));
    assert_eq!(data["results"].as_array().unwrap().last().unwrap()["text/plain"], "'last'");
    assert!(text(&data["cut"]).contains("stdout") && text(&data["cut"]).contains("displays"));
}

#[test]
fn bad_arguments_are_named_and_change_nothing() {
    let server = Server::start();
    let sandbox = server.sandbox();
    let (id, file) = (&sandbox.id, json!({ "name": "a", "content": "" }));
    let upload =
        |file: Value, to: &str| json!({ "sandbox_id": id, "file": file, "destination_path": to });
    for (action, arguments, cause) in [
        ("CREATE_SANDBOX", json!({ "keep_alive": 3601 }), "keep_alive is 3601"),
        ("CREATE_SANDBOX", json!({ "keep_alive": "-5" }), "keep_alive is -5"),
        ("EXECUTE_CODE", json!({}), "code_to_execute"),
        ("EXECUTE_CODE", json!({ "code_to_execute": "1", "timeout": "long" }), "timeout"),
        ("EXECUTE_CODE", json!({ "code_to_execute": "#".repeat(9 << 20) }), "code has"),
        (
            "GET_FILE_CMD",
            json!({ "sandbox_id": id, "file_path": "/home/user/../etc/passwd" }),
            "outside /home/user",
        ),
        ("GET_FILE_CMD", json!({ "sandbox_id": id, "file_path": "absent" }), "no such file"),
        ("GET_FILE_CMD", json!({ "sandbox_id": "nope", "file_path": "a" }), "nope"),
        ("UPLOAD_FILE_CMD", upload(file, "/home/user/../etc/passwd"), "outside /home/user"),
        ("UPLOAD_FILE_CMD", upload(json!({ "name": "a", "content": "a,b\n1,2" }), "a"), "base64"),
        ("UPLOAD_FILE_CMD", upload(json!({ "name": "..", "content": "" }), "d/"), "file.name"),
        ("UPLOAD_FILE_CMD", upload("local.csv".into(), "a"), "content in base64"),
    ] {
        assert_refused(&call(&server, action, arguments), cause);
    }
    assert_eq!((server.sandbox_count(), sandbox.names("").len()), (1, 0));
}
