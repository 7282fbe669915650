//! How long a sandbox lives in a turn, after one, and outside any.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::support::{Sandbox, Server, eventually, text};
use crate::web_mock::Web;

/// Checks that `call` leaves the sandbox with this long to live, however slow the machine is.
#[track_caller]
fn assert_leaves<T>(sandbox: &Sandbox, seconds: i64, call: impl FnOnce() -> T) -> T {
    let before = Timestamp::now().as_millisecond();
    let result = call();
    let expires_at = text(&sandbox.info()["expires_at"]).parse::<Timestamp>().unwrap();
    let counted_from = expires_at.as_millisecond() - seconds * 1000;
    assert!(
        (before - 5..=Timestamp::now().as_millisecond() + 5).contains(&counted_from),
        "{expires_at}"
    );
    result
}

fn end(sandbox: &Sandbox, turn: &str) -> u16 {
    sandbox.server.delete(&format!("{}/turns/{turn}", sandbox.path)).status
}

#[test]
fn a_turn_holds_for_ten_minutes_and_releases_in_two_unless_keep_alive_is_longer() {
    let server = Server::start();
    for (keep_alive, held, released) in [
        (Value::Null, 600, 120),
        (json!(60), 600, 120),
        (json!(300), 600, 300),
        (json!(900), 900, 900),
    ] {
        let sandbox = server.sandbox_with(json!({ "keep_alive": keep_alive }));
        let turn = assert_leaves(&sandbox, held, || sandbox.begin_turn());
        std::thread::sleep(std::time::Duration::from_millis(30));
        assert_leaves(&sandbox, held, || sandbox.put("f", ""));
        assert_eq!(sandbox.info()["turn_id"], turn);
        assert_eq!(assert_leaves(&sandbox, released, || end(&sandbox, &turn)), 204);
        assert_eq!(end(&sandbox, &turn), 404);
        assert_leaves(&sandbox, keep_alive.as_i64().unwrap_or(300), || sandbox.put("f", ""));
    }
}

#[test]
fn a_call_that_outlasts_its_turn_is_followed_by_the_release() {
    let server = Server::with(&["--turn-hold", "700", "--turn-release", "70"]);
    let sandbox = server.sandbox();
    let replaced = sandbox.begin_turn();
    let turn = assert_leaves(&sandbox, 700, || sandbox.begin_turn());
    assert_eq!(end(&sandbox, &replaced), 404);
    std::thread::scope(|scope| {
        let running =
            scope.spawn(|| sandbox.bash("touch started; until [ -e go ]; do sleep 0.02; done"));
        sandbox.wait_for_file("started");
        assert_eq!((end(&sandbox, &turn), &sandbox.info()["held"]), (204, &json!(true)));
        assert_leaves(&sandbox, 70, || (sandbox.put("go", ""), running.join().unwrap()));
    });
}

#[test]
fn a_turn_with_no_calls_lapses() {
    let server = Server::with(&["--turn-hold", "0.3"]);
    let (kept, left) = (server.sandbox_with(json!({ "keep_alive": 3600 })), server.sandbox());
    let turn = kept.begin_turn();
    left.begin_turn();
    assert_eq!(kept.watch(None).until("turn_ended").pop().unwrap().data["reason"], "lapsed");
    assert_eq!((end(&kept, &turn), &kept.info()["turn_id"]), (404, &Value::Null));
    eventually("expiry", || server.get(&left.path).status == 404);
}

#[test]
fn a_turn_outlasts_a_restart_and_leaves_a_paused_sandbox_paused() {
    let server = Server::start();
    let sandbox = server.sandbox();
    let (id, turn) = (sandbox.id.clone(), sandbox.begin_turn());
    let server = server.stop().serve(&[]);
    let sandbox = server.find(&id);
    assert_leaves(&sandbox, 600, || sandbox.put("f", ""));
    sandbox.pause();
    assert_eq!((end(&sandbox, &turn), &sandbox.info()["status"]), (204, &json!("paused")));
    assert_eq!(server.crash().serve(&[]).find(&id).info()["turn_id"], Value::Null);
}

#[test]
fn a_call_that_does_not_load_the_sandbox_still_renews_it_across_a_crash() {
    let web = Web::start();
    let server = Server::with(&[web.search_flags(), vec!["--unload-after", "0"]].concat());
    let sandbox = server.sandbox();
    sandbox.begin_turn();
    eventually("leaving memory", || sandbox.info()["in_memory"] == false);
    let records = rusqlite::Connection::open(server.data.path().join("records.sqlite")).unwrap();
    let written = || {
        let query = "SELECT details ->> 'expires_at' FROM records";
        records
            .query_row(query, [], |row| row.get::<_, String>(0))
            .unwrap()
            .parse::<Timestamp>()
            .unwrap()
    };
    std::thread::sleep(std::time::Duration::from_millis(50));
    let at_least = Timestamp::now() + jiff::SignedDuration::from_millis(599_990);
    sandbox.tool("web_search", json!({ "query": "tides" }));
    eventually("a new time in its record", || written() >= at_least);
    let id = sandbox.id.clone();
    let expires_at = server.crash().serve(&[]).find(&id).info()["expires_at"].clone();
    assert!(text(&expires_at).parse::<Timestamp>().unwrap() >= at_least);
}

#[test]
fn peeking_is_not_a_call() {
    let server = Server::start();
    let sandbox = server.sandbox();
    let peek = |sandbox: &Sandbox| {
        assert_eq!(sandbox.read("?peek=true").json()["entries"][0]["name"], "f");
        assert_eq!(sandbox.read("f?peek=true").body, b"seen");
    };
    sandbox.put("f", "seen");
    let expiry =
        || text(&sandbox.info()["expires_at"]).parse::<Timestamp>().unwrap().as_millisecond();
    let before = expiry();
    sandbox.wait_until_saved();
    peek(&sandbox);
    assert!(expiry() - before < 500);

    let id = sandbox.id.clone();
    let server = server.crash().serve(&[]);
    let sandbox = server.find(&id);
    peek(&sandbox);
    assert_eq!(sandbox.read("f").status, 409);
    sandbox.pause();
    peek(&sandbox);
    assert_eq!(sandbox.info()["status"], "paused");
}
