//! `web_search`, and the caps on it.

use std::sync::Barrier;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::support::{Data, Sandbox, Server, assert_refused, belljar, eventually, text};
use crate::web_mock::{BRAVE_KEY, Web, parameter};

const UNCAPPED: [&str; 2] = ["--plans", "{ dev = { searches = [] } }"];

fn search(sandbox: &Sandbox, query: &str) -> Value {
    sandbox.tool("web_search", json!({ "query": query }))
}

/// How many succeed.
fn search_at_once(sandboxes: &[&Sandbox]) -> usize {
    let barrier = &Barrier::new(50);
    let outcomes: Vec<_> = std::thread::scope(|scope| {
        let start = |sandbox| {
            scope.spawn(move || {
                barrier.wait();
                search(sandbox, "tides")
            })
        };
        let threads: Vec<_> = sandboxes.iter().copied().cycle().take(50).map(start).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    let (found, refused): (Vec<_>, Vec<_>) =
        outcomes.iter().partition(|it| it["successful"] == true);
    refused.into_iter().for_each(|envelope| assert_refused(envelope, "retry"));
    found.len()
}

#[test]
fn tools_that_are_off_are_not_listed_and_say_how_to_turn_them_on() {
    let names = |server: &Server| server.get("/v1/tools").json().to_string();
    let blank = ["BELLJAR_SEARCH_PROVIDER", "BELLJAR_SEARCH_KEY", "BELLJAR_FETCH_HOSTS"]
        .map(|name| (name, ""));
    let server = Server::spawn(belljar().args(["serve", "--listen", "127.0.0.1:0"]).envs(blank));
    assert!(!names(&server).contains("\"web_"));
    assert_refused(&search(&server.sandbox(), "tides"), "--search-provider");
    assert_refused(&server.tool("web_fetch", json!({})), "--fetch-hosts");

    let web = Web::start();
    let plans = vec!["--plans", "{ dev = { searches = [{ count = 0, seconds = 1 }] } }"];
    let server = Server::with(&[web.search_flags(), web.fetch_flags(), plans].concat());
    assert!(names(&server).contains("\"web_fetch\"") && !names(&server).contains("\"web_search\""));
    assert_refused(&search(&server.sandbox(), "tides"), "the plan dev");
}

#[test]
fn each_provider_is_asked_in_its_own_way_and_gives_bounded_results() {
    let web = Web::start();
    let base = web.url("127.0.0.1", "/res/v1/web/search/");
    let brave =
        vec!["--search-provider", "brave", "--search-url", &base, "--search-key", BRAVE_KEY];
    for (flags, sent, snippet) in [
        (web.search_flags(), "a&b=c é+ \"!g\" \":de\" x!", "It&#x27;s a Vec<u8> of tides"),
        (brave, "a&b=c é+ !g :de x!", "It's a Vec<u8> of tides"),
    ] {
        let server = Server::with(&flags);
        let (sandbox, before) = (server.sandbox(), web.requests().len());
        for query in ["", " ", &"word ".repeat(51), &"é".repeat(401)] {
            assert_refused(&search(&sandbox, query), "query must have");
        }
        let found = search(&sandbox, " a&b=c\r\né+ !g :de x!")["data"].clone();
        assert_eq!(
            web.targets()[before..].iter().map(|it| parameter(it, "q")).collect::<Vec<_>>(),
            [sent]
        );
        assert_eq!(
            found[0],
            json!({ "title": "Tides", "url": "https://docs.test/tides", "snippet": snippet })
        );
        assert_eq!(
            found[1],
            json!({ "title": "No snippet", "url": "https://docs.test/2", "snippet": "" })
        );
        assert!(found.as_array().unwrap().len() == 8 && found.to_string().len() < 8000);
        assert_eq!(search(&sandbox, "/nothing")["data"], json!([]));
        assert_eq!(server.get("/v1/account").json()["searches_used"], json!([2, 2]));
    }
}

#[test]
fn a_search_that_fails_says_why_and_stays_counted() {
    let web = Web::start();
    let plans = vec![
        "--plans",
        "{ dev = { searches = [{ count = 9, seconds = 3600 }] } }",
        "--web-timeout",
        "3",
    ];
    let server = Server::with(&[web.search_flags(), plans].concat());
    let sandbox = server.sandbox();
    for (query, cause) in [
        ("/error", "500"),
        ("/forbidden", "search.formats"),
        ("/moved", "302"),
        ("/silent", "more than 3 s"),
        ("/drip", "more than 3 s"),
        ("/bomb", "more than 5242880 bytes"),
        ("/page", "other than search results"),
        ("/cut-off", "broke off"),
        ("/engines-down", "not all its engines"),
        ("tides", "9 in 1h"),
    ] {
        assert_refused(&search(&sandbox, query), cause);
    }
    assert_eq!(web.requests().len(), 9);
}

#[test]
fn fifty_searches_at_once_never_pass_a_cap() {
    let web = Web::start();
    for (plan, most) in [("dev", 3), ("pro", 5)] {
        let (server, before) = (
            Server::with(&[web.search_flags(), vec!["--plan", plan]].concat()),
            web.requests().len(),
        );
        let (in_turn, outside) = (server.sandbox(), [server.sandbox(), server.sandbox()]);
        in_turn.begin_turn();
        assert_eq!(search_at_once(&[&in_turn]), 1);
        assert_refused(&search(&in_turn, "tides"), "retry in the next turn");
        in_turn.begin_turn();
        assert_eq!(search_at_once(&[&in_turn, &outside[0], &outside[1]]), most - 1);
        assert_eq!(web.requests().len() - before, most);

        let refusal = search(&outside[0], "tides");
        let at = text(&refusal["data"]["retry_at"]);
        assert_refused(&refusal, &format!("({most} in 5h). Go on without it, or retry after {at}"));
        let wait = at.parse::<Timestamp>().unwrap().duration_since(Timestamp::now()).as_secs();
        assert!(
            (17_000..=18_001).contains(&wait)
                && refusal["data"]["retry_after"].as_i64().unwrap() >= wait
        );
        let week = json!({ "count": if plan == "dev" { 6 } else { 12 }, "seconds": 604_800 });
        assert_eq!(server.get("/v1/account").json()["plan"]["searches"][1], week);
    }
}

#[test]
fn a_search_is_allowed_again_when_the_refusal_said() {
    let web = Web::start();
    let plans = vec!["--plans", "{ dev = { searches = [{ count = 1, seconds = 2 }] } }"];
    let server = Server::with(&[web.search_flags(), plans].concat());
    let sandbox = server.sandbox();
    let refusal =
        (0..100).map(|_| search(&sandbox, "tides")).find(|it| it["successful"] == false).unwrap();
    let at: Timestamp = text(&refusal["data"]["retry_at"]).parse().unwrap();
    eventually("the time to retry", || Timestamp::now() >= at);
    assert_eq!(search(&sandbox, "tides")["successful"], true);
}

#[test]
fn a_search_under_way_at_a_crash_stays_counted_for_its_turn_and_its_account() {
    let web = Web::start();
    let server = Data::new().serve(&[web.search_flags(), UNCAPPED.into()].concat());
    let sandbox = server.sandbox();
    sandbox.begin_turn();
    let (id, request) =
        (sandbox.id.clone(), json!({ "sandbox_id": sandbox.id, "query": "/silent" }).to_string());
    let _waiting = server.open("POST", "/v1/tools/web_search", &[], &request);
    eventually("the search", || web.requests().len() == 1);

    let server = server.crash().serve(&web.search_flags());
    assert_refused(&search(&server.find(&id), "tides"), "this turn");
    assert_eq!(search_at_once(&[&server.sandbox()]), 2);
}
