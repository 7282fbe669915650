//! Users' work, against answers recorded on CPython, Node and GNU bash: see `fixtures/README.md`.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::support::{REPOSITORY, Sandbox, Server, belljar, text};

/// The cases of every file whose name starts so.
fn load(prefix: &str) -> Vec<Value> {
    let files = std::fs::read_dir(format!("{REPOSITORY}/fixtures/cases")).unwrap();
    let is_wanted = |name: &str| name.starts_with(prefix) && name.ends_with(".jsonl");
    let files =
        files.map(Result::unwrap).filter(|file| is_wanted(file.file_name().to_str().unwrap()));
    let lines: String = files.map(|file| std::fs::read_to_string(file.path()).unwrap()).collect();
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn pending() -> toml::Table {
    include_str!("../../fixtures/cases/pending.toml").parse().unwrap()
}

fn run_case(
    server: &Server,
    case: &Value,
    options: &Value,
    between_cells: fn(&Sandbox),
) -> Result<(), String> {
    let sandbox = server.sandbox_with(options.clone());
    for (path, content) in case["files"].as_object().into_iter().flatten() {
        let decode = || BASE64_STANDARD.decode(text(&content["base64"])).unwrap();
        let path = utf8_percent_encode(path, NON_ALPHANUMERIC).to_string();
        sandbox.put(&path, content.as_str().map_or_else(decode, Into::into));
    }
    if let Some(needs) = case["needs"].as_array() {
        let names: Vec<_> = needs.iter().map(text).collect();
        sandbox.output_of(&format!("pip install {}", names.join(" ")));
    }
    for cell in case["cells"].as_array().unwrap() {
        let request = json!({ "language": case["language"], "code": cell["code"], "timeout": cell["timeout"] });
        let reply = sandbox.try_run(request);
        if reply.status != 200 {
            return Err(reply.json().to_string());
        }
        check(cell, &reply.json())?;
        between_cells(&sandbox);
    }
    server.delete(&sandbox.path);
    Ok(())
}

fn check(cell: &Value, execution: &Value) -> Result<(), String> {
    let bundles = execution["displays"].as_array().unwrap().iter().chain([&execution["result"]]);
    let has_image = |bundle: &&Value| {
        bundle.as_object().is_some_and(|forms| forms.keys().any(|mime| mime.starts_with("image/")))
    };
    let seen = json!({
        "error": execution["error"]["name"],
        "status": execution["status"],
        "exit_code": execution["exit_code"],
        "stdout": execution["stdout"],
        "result": execution["result"]["text/plain"],
        "images": bundles.filter(has_image).count(),
        "truncated": execution["truncated"],
    });
    let mut wanted = cell.clone();
    if ["error", "status", "exit_code"].iter().all(|key| cell.get(key).is_none()) {
        wanted["status"] = "ok".into();
    }
    for (key, value) in seen.as_object().unwrap() {
        if let Some(expected) = wanted.get(key).filter(|expected| *expected != value) {
            return Err(format!("{key}: wanted {expected}, got {value} {}", execution["error"]));
        }
    }
    Ok(())
}

fn assert_cases(prefix: &str) {
    assert_cases_with(prefix, json!({}), |_| {});
}

fn assert_cases_with(prefix: &str, options: Value, between_cells: fn(&Sandbox)) {
    let (server, pending, cases) = (Server::start(), pending(), load(prefix));
    assert!(!cases.is_empty());
    let surprise = |case: &Value| {
        let name = text(&case["name"]);
        match (run_case(&server, case, &options, between_cells), pending.contains_key(name)) {
            (Ok(()), true) => Some(format!("{name} passes, so take it out of pending.toml")),
            (Err(fault), false) => Some(format!("{name}: {fault}")),
            _ => None,
        }
    };
    // With a seed, a sleep that would outlast a timeout takes no time.
    let times_out =
        |case: &Value| case["cells"].as_array().unwrap().iter().any(|it| it["status"] == "timeout");
    let applies = |case: &&Value| options["seed"].is_null() || !times_out(case);
    let surprises: Vec<_> = cases.iter().filter(applies).filter_map(surprise).collect();
    assert!(surprises.is_empty(), "{}", surprises.join("\n"));
}

#[test]
fn python_gives_cpythons_answers() {
    assert_cases("python");
}

#[test]
fn javascript_gives_nodes_answers() {
    assert_cases("javascript");
}

#[test]
fn the_terminal_gives_linuxs_answers() {
    assert_cases("shell");
}

#[test]
fn faults_reported_of_other_sandboxes_are_absent() {
    assert_cases("reports");
}

#[test]
#[ignore = "runs every case again"]
fn every_case_gives_the_same_answers_with_a_seed() {
    assert_cases_with("", json!({ "seed": 1 }), |_| {});
}

#[test]
#[ignore = "runs every case again"]
fn every_case_gives_the_same_answers_when_saved_and_loaded_between_cells() {
    assert_cases_with("", json!({}), |sandbox| {
        let checkpoint = sandbox.checkpoint_files();
        sandbox.server.delete(&format!("/v1/checkpoints/{}", text(&checkpoint["id"])));
        if checkpoint["jobs_left_out"] == 0 {
            sandbox.pause();
        }
    });
}

#[test]
fn every_pending_case_exists() {
    let cases = load("");
    let names: BTreeSet<_> = cases.iter().map(|case| text(&case["name"])).collect();
    for name in pending().keys() {
        assert!(names.contains(name.as_str()), "{name}");
    }
}

#[test]
fn integers_give_the_answers_of_a_64_bit_machine_or_raise() {
    let output =
        belljar().args(["run", "fixtures/int64.py", "--dir", "fixtures"]).output().unwrap();
    let probes = include_str!("../../fixtures/int64.jsonl").lines().count();
    assert_eq!(
        String::from_utf8_lossy(&output.stdout),
        format!("{probes} of {probes} probes are right\n")
    );
}
