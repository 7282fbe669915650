//! The console, in headless Chromium. `tests/clients/console.mjs` has the scenes.

use std::process::Command;

use crate::support::{REPOSITORY, Server};
use crate::web_mock::Web;

/// Gives the pages that were asked for.
fn play(scene: &str, key: Option<&str>) -> Vec<String> {
    let web = Web::start();
    let keys = key.map(|key| vec!["--api-keys", key]).unwrap_or_default();
    let server = Server::with(&[web.fetch_flags(), keys].concat());
    let mut node = Command::new("node");
    node.arg(format!("{REPOSITORY}/tests/clients/console.mjs"));
    // Where a browser can reach it too, unless the scene is to fetch it.
    let page =
        if key.is_none() { web.url("docs.test", "/page") } else { web.url("127.0.0.1", "/page") };
    let output = node
        .args([scene, &format!("http://{}", server.address), &page])
        .args(key)
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    web.targets()
}

#[test]
fn a_person_watches_output_and_a_chart_restores_and_approves() {
    assert_eq!(play("watching", None), ["/page?approved"]);
}

#[test]
fn a_person_signs_in_and_works_from_the_keyboard() {
    play("working", Some("secret"));
}

#[test]
fn nothing_that_a_guest_wrote_runs_or_loads_in_the_console() {
    assert_eq!(play("hostile", Some("secret")), [""; 0]);
}
