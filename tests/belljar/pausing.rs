//! Sandboxes that leave memory, and come back: by request, by themselves, and across restarts.

use serde_json::json;

use crate::support::{Sandbox, Server, bytes_under, eventually, noise, text};

fn remember(sandbox: &Sandbox, number: u32) {
    sandbox.eval("python", &format!("import random, time; n = {number}; state = random.getstate(); then = time.monotonic(), time.process_time()"));
    sandbox.put("n", number.to_string());
}

#[track_caller]
fn assert_remembers(sandbox: &Sandbox, number: u32) {
    let execution = sandbox.python("print(n, open('n').read(), state == random.getstate(), time.monotonic() > then[0], time.process_time() > then[1])");
    assert_eq!(
        text(&execution["stdout"]),
        format!("{number} {number} True True True\n"),
        "{execution}"
    );
    assert_eq!((&execution["context_reset"], &execution["stderr"]), (&json!(false), &json!("")));
}

#[test]
fn a_paused_sandbox_is_kept_until_any_call_resumes_it() {
    let server = Server::start();
    let (sandbox, timer) = (server.sandbox(), server.sandbox_with(json!({ "keep_alive": 3 })));
    remember(&sandbox, 1);
    sandbox.run(json!({ "language": "bash", "code": "sleep 1000 &>/dev/null &", "keep_alive": 2 }));
    let paused = sandbox.pause();
    assert_eq!(
        ["status", "expires_at", "in_memory", "ended_jobs"].map(|field| &paused[field]),
        [&json!("paused"), &json!(null), &json!(false), &json!(1)]
    );
    assert_eq!(sandbox.pause(), paused);
    timer.names("");
    eventually("its keep_alive has passed", || server.get(&timer.path).status == 404);
    assert_eq!(sandbox.info(), paused);

    let resumed = server.send("PATCH", &sandbox.path, &[], br#"{"keep_alive": 300}"#).expect(200);
    assert_eq!(resumed["status"], "running");
    assert!(text(&sandbox.bash("true")["stderr"]).contains("a background job was ended"));
    assert_remembers(&sandbox, 1);
    sandbox.pause();
    assert_eq!(server.delete(&sandbox.path).status, 204);
    assert_eq!(server.crash().serve(&[]).sandbox_count(), 0);
}

#[test]
fn a_link_into_a_runtime_leads_there_after_a_pause() {
    let server = Server::start();
    let sandbox = server.sandbox();
    sandbox.eval("python", "import os, matplotlib; os.symlink(matplotlib.matplotlib_fname(), 'rc'); os.symlink('/usr', 'usr')");
    let (contents, names) = (sandbox.read("rc"), sandbox.names("usr"));
    assert_eq!(contents.status, 200);
    sandbox.pause();
    assert_eq!(sandbox.read("rc").body, contents.body);
    sandbox.pause();
    assert_eq!(sandbox.names("usr"), names);
}

#[test]
fn on_expiry_can_pause_in_place_of_deleting() {
    let server = Server::start();
    let sandbox = server.sandbox();
    server
        .send("PATCH", &sandbox.path, &[], br#"{"keep_alive": 0, "on_expiry": "pause"}"#)
        .expect(200);
    for number in 0..20 {
        remember(&sandbox, number);
        assert_remembers(&sandbox, number);
    }
    eventually("a pause", || sandbox.info()["status"] == "paused");
    assert_remembers(&sandbox, 19);
}

#[test]
fn over_the_budget_the_least_recently_used_leave_memory_unless_they_have_jobs() {
    let server = Server::with(&["--memory-budget", "306MB"]);
    let sandboxes: Vec<_> = (0..5).map(|_| server.sandbox()).collect();
    let fill = |number: usize| {
        remember(&sandboxes[number], number as u32);
        sandboxes[number].eval("python", "ballast = b'x' * 60_000_000");
    };
    let in_memory =
        || sandboxes.iter().map(|it| it.info()["in_memory"] == true).collect::<Vec<_>>();
    sandboxes[0].output_of("sleep 1000 &>/dev/null &");
    [0, 1, 2].into_iter().for_each(fill);
    [4, 3, 1].into_iter().for_each(|number| drop(sandboxes[number].names("")));
    assert_eq!(in_memory(), [true; 5]);

    fill(3);
    eventually("one has left", || in_memory() == [true, true, false, true, true]);
    assert_eq!(sandboxes[2].info()["status"], "running");
    for (number, sandbox) in (0..4).zip(&sandboxes) {
        assert_remembers(sandbox, number);
        assert_eq!(sandbox.eval("python", "ballast.count(b'x')"), "60000000");
    }
    assert_eq!(sandboxes[0].output_of("pgrep -c sleep"), "1\n");
}

#[test]
fn calls_that_race_with_unloading_notice_nothing() {
    let server = Server::with(&["--unload-after", "0"]);
    std::thread::scope(|scope| {
        for seed in 0..4 {
            let sandbox = server.sandbox();
            scope.spawn(move || {
                let mut random = fastrand::Rng::with_seed(seed);
                sandbox.eval(
                    "javascript",
                    "let n = 0; const log = require('fs').openSync('log', 'a')",
                );
                for number in 1..=25 {
                    std::thread::sleep(std::time::Duration::from_millis(random.u64(..200)));
                    assert_eq!(
                        sandbox.eval("javascript", "require('fs').writeSync(log, 'x'); ++n"),
                        number.to_string()
                    );
                }
                eventually("it has left", || sandbox.info()["in_memory"] == false);
                assert_eq!(sandbox.read("log").body.len(), 25);
            });
        }
    });
}

#[test]
fn sigterm_saves_every_sandbox_even_one_in_the_middle_of_a_call() {
    let server = Server::start();
    let [idle, busy, paused] = [
        server.sandbox(),
        server.sandbox(),
        server.sandbox_with(json!({ "metadata": { "k": "v" } })),
    ];
    [&idle, &busy, &paused]
        .into_iter()
        .zip(1..)
        .for_each(|(sandbox, number)| remember(sandbox, number));
    idle.put("large", noise(3, 4 << 20));
    let described = paused.pause();
    let (ids, agent) =
        ([idle.id.clone(), busy.id.clone(), paused.id.clone()], server.agent.clone());
    let url = format!("http://{}{}/run", server.address, busy.path);
    let spinning = std::thread::spawn(move || {
        let code = "reached = True; open('started', 'w').close()\nwhile True: pass";
        agent.post(url).send_json(json!({ "code": code })).map(|reply| reply.status().as_u16())
    });
    busy.wait_for_file("started");

    let data = server.stop();
    assert!(!matches!(spinning.join().unwrap(), Ok(200)));
    assert_eq!(bytes_under(&data.path().join("scratch")), 0);
    let server = data.serve(&[]);
    assert_eq!(server.find(&ids[2]).info(), described);
    ids.iter().zip(1..).for_each(|(id, number)| assert_remembers(&server.find(id), number));
    assert_eq!(server.find(&ids[1]).eval("python", "reached"), "True");
    assert!(server.find(&ids[0]).read("large").body == noise(3, 4 << 20));
}

#[test]
fn after_a_crash_a_sandbox_is_at_its_last_save_and_says_so_once() {
    let server = Server::start();
    let (sandbox, unsaved, paused) = (server.sandbox(), server.sandbox(), server.sandbox());
    remember(&paused, 3);
    paused.pause();
    remember(&sandbox, 1);
    sandbox.wait_until_saved();
    let ids = [sandbox.id.clone(), unsaved.id.clone(), paused.id.clone()];

    // It is still to be said after a clean stop.
    let server = server.crash().serve(&[]).stop().serve(&[]);
    let [sandbox, unsaved, paused] = ids.each_ref().map(|id| server.find(id));
    sandbox.try_run(json!({ "code": "n = 2" })).assert_error(409, "rolled_back", "did not run");
    assert_eq!(sandbox.eval("python", "n, state == random.getstate()"), "(1, False)");
    unsaved.read("").assert_error(409, "rolled_back", "last save");
    assert_remembers(&paused, 3);

    let server = server.stop().serve(&[]);
    assert!(ids.iter().all(|id| server.find(id).read("").status == 200));
}

#[test]
fn with_save_always_a_crash_loses_no_answered_call_even_beside_a_running_one() {
    let server = Server::with(&["--save", "always"]);
    let sandbox = server.sandbox();
    let other = |code: &str| json!({ "code": code, "context": "other" });
    sandbox.run(other("kept = 'answered'"));
    sandbox.put("doomed", "");
    let (url, agent) =
        (format!("http://{}{}/run", server.address, sandbox.path), server.agent.clone());
    let unanswered = other(
        "import time; kept = 'never answered'; open('started', 'w').close(); time.sleep(1000)",
    );
    let running = std::thread::spawn(move || agent.post(url).send_json(unanswered).is_err());
    sandbox.wait_for_file("started");
    remember(&sandbox, 1);
    sandbox.output_of("echo from bash > b; sleep 1000 &>/dev/null &");
    sandbox.file("DELETE", "doomed", b"");

    let id = sandbox.id.clone();
    let server = server.crash().serve(&["--save", "always"]);
    assert!(running.join().unwrap());
    let sandbox = server.find(&id);
    assert_eq!(sandbox.names(""), ["b", "n", "started"]);
    let execution = sandbox.run(other("kept"));
    assert_eq!(execution["result"]["text/plain"], "'answered'");
    assert!(text(&execution["stderr"]).contains("a background job was ended"), "{execution}");
    assert_remembers(&sandbox, 1);
}

#[test]
fn the_work_of_background_jobs_is_saved_without_a_call() {
    let server = Server::start();
    let sandbox = server.sandbox();
    sandbox.output_of("(sleep 2; echo late > file) &>/dev/null &");
    sandbox.wait_until_saved();
    let id = sandbox.id.clone();
    let server = server.crash().serve(&[]);
    assert_eq!(server.find(&id).read("file").status, 409);
    assert_eq!(server.find(&id).read("file").body, b"late\n");
}

#[test]
fn a_file_call_to_a_paused_sandbox_leaves_a_context_its_open_files() {
    let server = Server::start();
    let play = |pause: fn(&Sandbox)| {
        let sandbox = server.sandbox_with(json!({ "seed": 1 }));
        sandbox.put("d/a", "old");
        sandbox.eval("python", "import os; file = open('d/a'); os.chdir('d')");
        sandbox.run(json!({ "code": "import tempfile; file = tempfile.TemporaryFile()", "context": "doomed" }));
        pause(&sandbox);
        sandbox.put("d/a", "new");
        sandbox.file("DELETE", "d", b"");
        server.delete(&format!("{}/contexts/doomed", sandbox.path));
        pause(&sandbox);
        let hash = sandbox.checkpoint()["state_hash"].clone();
        assert_eq!(sandbox.eval("python", "file.read(), os.stat('.').st_nlink"), "('old', 0)");
        hash
    };
    assert_eq!(play(|_| {}), play(|sandbox| drop(sandbox.pause())));
}

#[test]
fn neither_reads_nor_endless_changes_keep_a_sandbox_from_being_saved() {
    let server = Server::start();
    let (sandbox, mut written) = (server.sandbox(), 0);
    sandbox.put("first", "");
    eventually("a save between reads", || {
        sandbox.read("first").status == 200 && sandbox.info()["saved"] == true
    });
    let packs = || bytes_under(&server.data.path().join("packs"));
    let before = packs();
    eventually("a save between writes", || {
        written += 1;
        sandbox.put("count", noise(written, 10_000));
        packs() > before + 10_000
    });
}

#[test]
fn a_context_that_sigterm_has_to_kill_goes_back_to_its_last_save() {
    let server = Server::start();
    let sandbox = server.sandbox();
    sandbox.eval("python", "kept = 7");
    sandbox.wait_until_saved();
    let (url, agent) =
        (format!("http://{}{}/run", server.address, sandbox.path), server.agent.clone());
    let code = "open('started', 'w').close()\nwhile True:\n    try: sum(range(10 ** 12))\n    except KeyboardInterrupt: pass";
    let stubborn =
        std::thread::spawn(move || drop(agent.post(url).send_json(json!({ "code": code }))));
    sandbox.wait_for_file("started");
    let id = sandbox.id.clone();
    let server = server.stop().serve(&[]);
    stubborn.join().unwrap();
    server.find(&id).try_run(json!({ "code": "kept" })).assert_error(
        409,
        "rolled_back",
        "last save",
    );
    assert_eq!(server.find(&id).eval("python", "kept"), "7");
}

#[test]
fn an_upload_that_a_crash_cuts_short_leaves_nothing_even_at_the_limits() {
    let server = Server::with(&["--save", "always"]);
    let sandbox = server.sandbox_with(json!({ "limits": { "files": 1, "disk": 2_000_000 } }));
    sandbox.put("a", "kept");
    let mut upload = std::net::TcpStream::connect(&server.address).unwrap();
    let head = format!(
        "PUT {}/files/a HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1900000\r\n\r\n",
        sandbox.path
    );
    std::io::Write::write_all(&mut upload, &[head.as_bytes(), &noise(1, 1_500_000)].concat())
        .unwrap();
    let used = "import shutil; shutil.disk_usage('.').used > 1e6";
    eventually("part of it has been saved", || sandbox.eval("python", used) == "True");

    let id = sandbox.id.clone();
    let server = server.crash().serve(&[]);
    assert_eq!(server.find(&id).read("a").body, b"kept");
    server.find(&id).put("a", noise(1, 1_900_000));
}

#[tokio::test]
async fn time_that_a_hold_has_added_survives_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    let config = belljar::Config { unload_after: std::time::Duration::ZERO, ..Default::default() };
    let belljar = belljar::Belljar::open(folder.path(), config.clone()).await.unwrap();
    let sandbox = belljar.create(Default::default()).await.unwrap();
    eventually("it has left", || !sandbox.info().in_memory);
    let hold = sandbox.hold().unwrap();
    tokio::time::sleep(std::time::Duration::from_secs(2)).await;
    drop(hold);
    let promised = sandbox.info().expires_at.unwrap();
    belljar.shut_down().await.unwrap();

    let belljar = belljar::Belljar::open(folder.path(), config).await.unwrap();
    let kept = belljar.get(sandbox.id()).unwrap().info().expires_at.unwrap();
    assert!(promised.duration_since(kept).as_secs() < 1, "{promised} {kept}");
}
