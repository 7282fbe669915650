//! A node under more load than it has room for.

use std::net::TcpStream;

use serde_json::json;

use crate::support::{Reply, Sandbox, Server, eventually, noise, text};

const SHORTAGE: &str = "the server's memory budget";

/// Takes up to so many megabytes, in a call that lasts until the result is dropped.
fn hoard(sandbox: &Sandbox, megabytes: u32) -> TcpStream {
    let code = format!(
        "import contextlib, time\nhoard = []
with contextlib.suppress(MemoryError):
    for _ in range({megabytes}): hoard.append(b'x' * 1_000_000)
open('full', 'w').close(); time.sleep(3000)"
    );
    let body = json!({ "code": code, "timeout": 3600 }).to_string();
    let call = sandbox.server.open("POST", &format!("{}/run", sandbox.path), &[], &body);
    sandbox.wait_for_file("full");
    call
}

#[test]
fn growth_past_the_budget_is_refused_by_name_and_the_context_survives() {
    let server = Server::with(&["--memory-budget", "200MB"]);
    let sandbox = server.sandbox();
    let execution = sandbox.python("kept = 1\nbytes(300_000_000)");
    assert_eq!(execution["error"]["name"], "MemoryError");
    assert!(text(&execution["error"]["message"]).contains(SHORTAGE), "{execution}");

    let caught = sandbox.python("try: bytes(300_000_000)\nexcept MemoryError: print(kept)");
    assert_eq!((text(&caught["status"]), text(&caught["stdout"])), ("ok", "1\n"));
    assert!(text(&caught["stderr"]).contains(SHORTAGE), "{caught}");
    assert_eq!(sandbox.python("len(bytes(100_000_000))")["stderr"], "");
}

#[test]
fn a_seeded_guest_cannot_catch_a_shortage_and_go_on_differently() {
    let server = Server::with(&["--memory-budget", "200MB"]);
    let sandbox = server.sandbox_with(json!({ "seed": 1 }));
    let execution = sandbox.python("try: bytes(300_000_000)\nexcept MemoryError: print('caught')");
    assert_eq!((text(&execution["status"]), text(&execution["stdout"])), ("crashed", ""));
    assert!(text(&execution["error"]["message"]).contains(SHORTAGE), "{execution}");
}

#[test]
fn idle_sandboxes_make_way_for_a_busy_one_and_lose_nothing() {
    let server = Server::with(&["--memory-budget", "300MB"]);
    let (idle, busy) = (server.sandbox(), server.sandbox());
    idle.eval("python", "ballast = b'x' * 150_000_000");
    assert_eq!(idle.info()["in_memory"], true);
    assert_eq!(busy.eval("python", "len(b'y' * 200_000_000)"), "200000000");
    assert_eq!(idle.info()["in_memory"], false);
    assert_eq!(idle.eval("python", "ballast.count(b'x')"), "150000000");
}

#[test]
fn one_that_has_taken_everything_is_ended_for_one_that_wants_its_share() {
    let server = Server::with(&["--memory-budget", "320MB"]);
    let [greedy, modest] = [(); 2].map(|()| server.sandbox());
    // These take next to nothing, so they must not make the others' shares small.
    (0..8).for_each(|_| drop(server.sandbox().output_of("sleep 3000 &>/dev/null &")));
    let _call = hoard(&greedy, 900);

    // A little fits in what is kept back, and more than a share is not worth another's variables.
    assert_eq!(modest.eval("python", "len(b'y' * 5_000_000)"), "5000000");
    assert_eq!(modest.python("bytes(200_000_000)")["error"]["name"], "MemoryError");
    assert_eq!(greedy.output_of("pgrep -c context"), "1\n");

    assert_eq!(modest.eval("python", "len(b'y' * 100_000_000)"), "100000000");
    let execution = greedy.python("'hoard' in globals()");
    assert_eq!(execution["result"]["text/plain"], "False");
    assert_eq!(greedy.names(""), ["full"]);
}

#[test]
fn one_that_is_only_being_polled_leaves_memory_and_keeps_its_variables() {
    let server = Server::with(&["--memory-budget", "320MB"]);
    let [polled, other] = [(); 2].map(|()| server.sandbox());
    polled.eval("python", "ballast = b'x' * 240_000_000");
    std::thread::scope(|scope| {
        let growing = scope.spawn(|| other.eval("python", "len(b'y' * 100_000_000)"));
        while !growing.is_finished() {
            polled.names("");
        }
        assert_eq!(growing.join().unwrap(), "100000000");
    });
    assert_eq!(polled.eval("python", "len(ballast)"), "240000000");
}

#[test]
fn a_fork_that_the_node_has_no_room_for_fails_and_its_parent_goes_on() {
    let server = Server::with(&["--memory-budget", "200MB"]);
    let sandbox = server.sandbox();
    // Two of these would fit the budget, but only with the part that is kept for calls.
    let code =
        "import multiprocessing; ballast = b'x' * 92_000_000; multiprocessing.Process().start()";
    assert_eq!(sandbox.python(code)["error"]["name"], "OSError");
    assert_eq!(sandbox.eval("python", "len(ballast)"), "92000000");
}

#[test]
fn a_job_cannot_keep_more_files_in_memory_than_the_budget_holds() {
    let server = Server::with(&["--memory-budget", "64MB"]);
    let sandbox = server.sandbox();
    sandbox.bash("sleep 3000 &>/dev/null & for n in {1..60000}; do echo $n >$n; done");
    eventually("it has left memory", || sandbox.info()["in_memory"] == false);
    assert_eq!(server.sandbox().eval("python", "1 + 1"), "2");
    assert_eq!(sandbox.read("1").body, b"1\n");
}

#[test]
fn pages_that_nobody_asked_for_cannot_take_the_node_past_its_budget() {
    let server = Server::with(&["--memory-budget", "24MB"]);
    let sandbox = server.sandbox();
    let execution = sandbox.python(
        "import numpy; from _belljar.heap import view
while True: numpy.asarray(view(48 << 20, 120 << 20))[::4096] += 0",
    );
    assert_eq!(execution["status"], "crashed", "{execution}");
    assert!(text(&execution["error"]["message"]).contains(SHORTAGE), "{execution}");
    assert_eq!(sandbox.eval("python", "1 + 1"), "2");
}

#[test]
fn with_no_room_a_call_gets_503_and_runs_once_there_is_some() {
    let server = Server::with(&["--memory-budget", "32MB"]);
    let sleep = json!({ "language": "bash", "code": "sleep 3000 &>/dev/null &" });
    let mut sleepers = Vec::new();
    // A sandbox with a job cannot leave memory, and a file this small stays there with it.
    let mut add_sleeper = || {
        let unless_refused =
            |reply: Reply| if reply.status < 300 { Ok(reply) } else { Err(Box::new(reply)) };
        let made = unless_refused(server.post("/v1/sandboxes", json!({})))?;
        let sandbox = server.find(text(&made.json()["id"]));
        sleepers.push(sandbox.path.clone());
        unless_refused(sandbox.file("PUT", "ballast", &noise(1, 400_000)))?;
        unless_refused(sandbox.try_run(sleep.clone()))
    };
    let refusal = (0..500).find_map(|_| add_sleeper().err()).expect("nothing was refused");
    refusal.assert_error(503, "busy", "did not run");
    assert!(refusal.headers.contains_key("retry-after"));
    assert_eq!(server.get("/healthz").status, 200);

    sleepers.iter().for_each(|path| drop(server.delete(path)));
    eventually("room", || server.post("/v1/run", json!({ "code": "1" })).status == 200);
}
