//! Sandboxes with a seed.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use belljar::{Belljar, Config, Run, SandboxOptions};
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;

use crate::cli::finish;
use crate::support::{Sandbox, Server, belljar, text};

const PYTHON: &str = "
import datetime, os, random, signal, subprocess, tempfile, threading, time, uuid, multiprocessing
import numpy as np, pandas as pd
order = []
def count(name):
    for n in range(30_000):
        if n % 3000 == 0: order.append(name)
threads = [threading.Thread(target=count, args=[name]) for name in 'ab']
[thread.start() for thread in threads]; [thread.join() for thread in threads]
spins, rung = 0, []
signal.signal(signal.SIGALRM, lambda *_: rung.append(spins)); signal.setitimer(signal.ITIMER_REAL, 0.01)
while not rung: spins += 1
def draw(_): return os.getpid(), random.random(), time.time()
with multiprocessing.Pool(2) as pool: drawn = pool.map(draw, range(4))
frame = pd.DataFrame(np.random.default_rng().normal(size=(50, 2))); frame.to_csv('frame.csv')
log = open('log', 'a', buffering=1); log.write('python\\n')
print(''.join(order), rung, drawn, random.random(), np.random.rand(), os.urandom(4), uuid.uuid4(), tempfile.mktemp())
print(datetime.datetime.now(), time.perf_counter(), time.process_time(), id(object()), (np.zeros(1) * np.inf).tobytes(), input())";

const JAVASCRIPT: &str = "
const seen = [];
await Promise.all([30, 10, 20].map((ms) => new Promise((done) => setTimeout(() => done(seen.push(ms, performance.now())), ms))));
const child = require('child_process').execSync('echo $RANDOM $$; date +%N').toString();
console.log(seen, child, Math.random(), crypto.randomUUID(), new Date().toISOString());";

const STARTS_JOBS: &str = "
(for n in {1..40}; do echo job $n $RANDOM >> log; sleep 0.02; done; touch done) &>/dev/null &
for name in a b c; do (for n in {1..150}; do echo $name $n; done) & done | awk '{ print $0, rand() }' | cksum
seq 20000 | shuf | sort -R | head -2; mktemp; echo $RANDOM $SRANDOM $EPOCHREALTIME; ps -eo pid,stat,time,rss,comm; free";

const ENDS_JOBS: &str = "until [ -e done ]; do echo shell >> log; sleep 0.05; done; sleep 1; cksum log; ls -li --full-time . /tmp /proc; ls -ld --full-time /usr /usr/*; cat /proc/uptime";

/// Each call's reply, without what is measured on the host.
fn play(sandbox: &Sandbox, calls: &[(&str, &str)]) -> Vec<Value> {
    let play = |&(language, code): &(&str, &str)| {
        let mut execution =
            sandbox.run(json!({ "language": language, "code": code, "stdin": "typed\n" }));
        assert_eq!(execution["status"], "ok", "{execution}");
        execution["usage"].as_object_mut().unwrap().retain(|name, _| !name.ends_with("_ms"));
        execution
    };
    calls.iter().map(play).collect()
}

fn first_half(server: &Server, seed: u64) -> (String, Vec<Value>) {
    let sandbox = server.sandbox_with(json!({ "seed": seed }));
    sandbox.put("input", "uploaded");
    let calls = [
        ("bash", STARTS_JOBS),
        ("python", PYTHON),
        ("javascript", JAVASCRIPT),
        ("bash", ENDS_JOBS),
    ];
    (sandbox.id.clone(), play(&sandbox, &calls))
}

fn second_half(sandbox: &Sandbox) -> Vec<Value> {
    let calls = [
        (
            "bash",
            "ps -eo pid,ppid,stat,time,rss,comm; free; ls -l --full-time /usr/lib /usr/share; cat <(echo $RANDOM)",
        ),
        (
            "python",
            "log.write('again\\n'); random.random(), np.random.rand(), time.time(), time.process_time(), float(frame.sum().sum())",
        ),
        ("javascript", "[seen.length, Math.random(), Date.now()]"),
    ];
    let mut seen = play(sandbox, &calls);
    let checkpoint = sandbox.checkpoint();
    seen.push(json!([checkpoint["files_hash"], checkpoint["state_hash"]]));
    sandbox.server.delete(&sandbox.path);
    seen
}

pub fn transcript(server: &Server, seed: u64) -> Vec<Value> {
    let (id, first) = first_half(server, seed);
    [first, second_half(&server.find(&id))].concat()
}

/// Two servers at once, beside threads that spin, each restarted now and then half way through a run.
fn assert_replays(runs: usize) {
    let (expected, is_over) = (transcript(&Server::start(), 1), AtomicBool::new(false));
    let replay = || {
        let mut server = Server::start();
        for run in 0..runs / 2 {
            let (id, first) = first_half(&server, 1);
            match run % 5 {
                0 => server = server.stop().serve(&[]),
                1 => drop(server.find(&id).pause()),
                _ => {}
            }
            let sandbox = if run % 5 == 2 {
                server.fork(&server.find(&id).checkpoint())
            } else {
                server.find(&id)
            };
            let seen = [first, second_half(&sandbox)].concat();
            seen.iter()
                .zip(&expected)
                .for_each(|(seen, expected)| assert_eq!(seen, expected, "run {run}"));
        }
    };
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_over.load(Relaxed) {
                std::hint::spin_loop()
            }
        });
        let outcomes = [scope.spawn(replay), scope.spawn(replay)].map(|thread| thread.join());
        is_over.store(true, Relaxed);
        assert!(outcomes.iter().all(Result::is_ok));
    });
}

#[test]
fn the_same_seed_and_calls_give_the_same_output_fuel_and_state() {
    assert_replays(10);
}

#[test]
#[ignore = "takes minutes"]
fn they_do_so_a_hundred_times() {
    assert_replays(100);
}

#[test]
fn other_seeded_sandboxes_in_the_same_server_change_nothing() {
    let server = Server::start();
    let expected = transcript(&server, 1);
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| (0..2).for_each(|_| assert_eq!(transcript(&server, 1), expected)));
        }
    });
}

#[test]
fn every_source_of_randomness_follows_the_seed() {
    let server = Server::start();
    let draws = |options: Value| {
        let sandbox = server.sandbox_with(options);
        let calls = [
            (
                "python",
                "import os, random, uuid, numpy as np; print(random.random(), np.random.rand(), np.random.default_rng().random(), os.urandom(8).hex(), uuid.uuid4())",
            ),
            ("javascript", "console.log(Math.random(), crypto.randomUUID())"),
            (
                "bash",
                "echo $RANDOM$RANDOM $SRANDOM; mktemp; shuf -i 1-1000000000 -n 1; head -c 8 /dev/urandom | base64",
            ),
        ];
        let printed: String = play(&sandbox, &calls).iter().map(|it| text(&it["stdout"])).collect();
        (
            printed.split_whitespace().map(String::from).collect::<Vec<_>>(),
            sandbox.checkpoint()["id"].clone(),
        )
    };
    let assert_all_differ =
        |a: &[String], b: &[String]| a.iter().zip(b).for_each(|(a, b)| assert_ne!(a, b));
    let (first, from) = draws(json!({ "seed": 0 }));
    assert_eq!(first, draws(json!({ "seed": 0 })).0);
    assert_all_differ(&first, &draws(json!({ "seed": u64::MAX })).0);

    let unseeded = draws(json!({})).1;
    for from in [from, unseeded] {
        let fork = |seed: u64| draws(json!({ "from": from, "seed": seed })).0;
        assert_eq!(fork(2), fork(2));
        assert_all_differ(&fork(2), &fork(3));
    }
}

#[test]
fn the_clock_moves_with_fuel_jumps_over_sleeps_and_stands_between_calls() {
    let server = Server::start();
    let sandbox = server.sandbox_with(json!({ "seed": 1 }));
    assert_eq!(
        sandbox.output_of("(sleep 7200; touch woke) &>/dev/null & sleep 3600; date +%FT%H:%M; ls"),
        "2026-01-01T01:00\n"
    );
    let timed = sandbox
        .python("import time; start = time.time_ns(); sum(range(10 ** 6)); time.time_ns() - start");
    let (elapsed, fuel) = (
        text(&timed["result"]["text/plain"]).parse::<u64>().unwrap(),
        timed["usage"]["fuel"].as_u64().unwrap(),
    );
    assert!(elapsed < fuel && elapsed > fuel / 10 * 9, "{elapsed} of {fuel}");
    assert_eq!(sandbox.eval("python", "import os; time.sleep(3601); os.listdir()"), "['woke']");
    let timers = "await new Promise((done) => setTimeout(done, 120e3)); setTimeout(() => console.log('later'), 10)";
    assert_eq!(
        sandbox.run(json!({ "language": "javascript", "code": timers, "fuel": 1e9 }))["stdout"],
        "later\n"
    );
    assert_eq!(server.sandbox().python("1")["usage"]["fuel"], Value::Null);
}

#[test]
fn fuel_stops_a_call_at_the_same_point_and_a_call_that_has_enough_is_not_stopped() {
    let server = Server::start();
    for (language, code) in [
        ("python", "for n in range(3000): print(n, flush=True)"),
        ("javascript", "for (let n = 0; n < 3000; n++) console.log(n)"),
        ("bash", "for name in a b; do (for n in {1..1500}; do echo $name $n; done) & done; wait"),
    ] {
        let run = |fuel: Option<u64>| {
            let sandbox = server.sandbox_with(json!({ "seed": 1 }));
            let execution =
                sandbox.run(json!({ "language": language, "code": code, "fuel": fuel }));
            assert_eq!(sandbox.output_of("pgrep -c bash; true"), "1\n", "{execution}");
            execution
        };
        let needed = run(None)["usage"]["fuel"].as_u64().unwrap();
        assert_eq!(
            [&run(Some(needed))["status"], &run(Some(needed - 1))["status"]],
            ["ok", "out_of_fuel"]
        );
        let (stopped, again) = (run(Some(needed / 2)), run(Some(needed / 2)));
        assert_eq!(
            (&stopped["usage"]["fuel"], &stopped["context_reset"]),
            (&json!(needed / 2), &json!(language != "bash"))
        );
        assert!((500..2500).contains(&text(&stopped["stdout"]).lines().count()), "{stopped}");
        assert_eq!(stopped["stdout"], again["stdout"]);
    }
    server.sandbox().try_run(json!({ "code": "1", "fuel": 5 })).assert_error(
        400,
        "invalid_request",
        "seed",
    );
    server.post("/v1/sandboxes", json!({ "seed": -1 })).assert_error(
        400,
        "invalid_request",
        "seed",
    );
}

#[test]
fn the_wall_clock_still_ends_what_fuel_does_not() {
    let server = Server::start();
    let sandbox = server.sandbox_with(json!({ "seed": 1 }));
    sandbox.eval("python", "import os, time; kept = 1");
    for (language, code) in [
        ("python", "while True: pass"),
        ("python", "while True: time.sleep(10 ** 8)"),
        ("python", "os.read(os.pipe()[0], 1)"),
        ("bash", "sleep infinity"),
        ("bash", "cat /dev/zero > /dev/null"),
    ] {
        assert_eq!(
            sandbox.run(json!({ "language": language, "code": code, "timeout": 0.3 }))["status"],
            "timeout",
            "{code}"
        );
    }
    assert_eq!(sandbox.eval("python", "kept"), "1");
}

#[tokio::test]
async fn a_slow_caller_changes_nothing() {
    belljar();
    let belljar = Belljar::new(Config::default());
    let run = async |pause: Duration| {
        let sandbox = belljar
            .create(SandboxOptions { seed: Some(1), ..SandboxOptions::default() })
            .await
            .unwrap();
        let ((mut typed, stdin), (sender, mut events)) =
            (tokio::io::duplex(64), tokio::sync::mpsc::channel(1));
        // Belljar adds lines of its own: about the script, and at the end about the job.
        let code = r"(for n in {1..30}; do echo $n; sleep 0.001; done) & dd bs=4096 count=1 status=none; date +%N; wait
            printf '#!/bin/sh\r\n' >dos; chmod +x dos; echo; ./dos; sleep 99 & echo; echo";
        let running = sandbox.run(Run {
            stdin: Some(Box::pin(stdin)),
            events: Some(sender),
            ..Run::bash(code)
        });
        let typing = async move {
            for _ in 0..5 {
                tokio::time::sleep(pause).await;
                typed.write_all(b"typed\n").await.unwrap();
            }
        };
        let watching = async {
            let mut errors = Vec::new();
            while let Some(event) = events.recv().await {
                if let belljar::Event::Stderr(bytes) = event {
                    errors.extend(bytes);
                }
                tokio::time::sleep(pause).await;
            }
            String::from_utf8(errors).unwrap()
        };
        let (execution, (), errors) = tokio::join!(running, typing, watching);
        let execution = execution.unwrap();
        assert!(errors.contains("Windows line endings") && errors.contains("still running"));
        assert_eq!((&errors, execution.truncated), (&execution.stderr, false));
        (execution.stdout, execution.usage.fuel)
    };
    let quick = run(Duration::ZERO).await;
    assert_eq!(quick.0.matches("typed").count(), 5);
    assert_eq!(run(Duration::from_millis(10)).await, quick);
}

#[test]
fn the_command_line_takes_a_seed_and_fuel() {
    let run = |flags: &[&str]| {
        finish(belljar().args(["run", "-l", "javascript", "-c", "Math.random()"]).args(flags))
    };
    assert_eq!(run(&["--seed", "4"]), run(&["--seed", "4"]));
    assert_ne!(run(&["--seed", "4"]), run(&["--seed", "5"]));
    let (code, _, stderr) = run(&["--seed", "4", "--fuel", "1000"]);
    assert!(code == 137 && stderr.contains("OutOfFuel"), "{stderr}");
    assert!(run(&["--fuel", "1000"]).2.contains("--fuel needs --seed"));
}
