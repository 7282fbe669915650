//! `kill -9` at random moments, while several clients work.

use std::time::Duration;

use fastrand::Rng;
use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::support::{Data, Sandbox, Server, noise, text};

/// Something that the server has acknowledged. Each number stands for a file and a variable.
enum Promise {
    Checkpoint(String, u32),
    Artifact(String, u32),
    Pause(String, u32),
    /// With `--save always`. The call after it may have been saved, and not answered.
    Call(String, u32),
}

fn contents(number: u32) -> Vec<u8> {
    noise(number.into(), 100 + number as usize % 7 * 40_000)
}

/// Goes on until the server is gone.
fn work(
    server: &Server,
    mut random: Rng,
    saves_always: bool,
    promises: &Mutex<Vec<Promise>>,
) -> Option<()> {
    let send = |method: &str, path: &str, body: &[u8]| {
        let reply = server.try_send(method, path, &[], body).ok()?;
        assert!(reply.status < 300, "{method} {path}: {}", reply.json());
        Some(serde_json::from_slice::<Value>(&reply.body).unwrap_or_default())
    };
    let post = |path: &str, body: Value| send("POST", path, body.to_string().as_bytes());
    loop {
        let id = text(&post("/v1/sandboxes", json!({ "keep_alive": 3600 }))?["id"]).to_owned();
        let (path, mut number) = (format!("/v1/sandboxes/{id}"), random.u32(..1 << 30));
        for _ in 0..random.u8(1..6) {
            number += 1;
            send("PUT", &format!("{path}/files/{number}"), &contents(number))?;
            post(
                &format!("{path}/run"),
                json!({ "language": "javascript", "code": format!("globalThis.number = {number}") }),
            )?;
            let mut promised = promises.lock();
            promised.retain(|promise| !matches!(promise, Promise::Call(other, _) if *other == id));
            promised.extend(saves_always.then(|| Promise::Call(id.clone(), number)));
            drop(promised);

            let is_checkpoint = random.bool();
            let (route, body) = if is_checkpoint {
                ("checkpoints", json!({}))
            } else {
                ("artifacts", json!({ "path": number.to_string() }))
            };
            let made = text(&post(&format!("{path}/{route}"), body)?["id"]).to_owned();
            promises.lock().push(if is_checkpoint {
                Promise::Checkpoint(made, number)
            } else {
                Promise::Artifact(made, number)
            });
        }
        promises
            .lock()
            .retain(|promise| !matches!(promise, Promise::Call(other, _) if *other == id));
        if random.bool() {
            post(&format!("{path}/pause"), json!({}))?;
            promises.lock().push(Promise::Pause(id, number));
        } else {
            send("DELETE", &path, b"")?;
        }
    }
}

impl Promise {
    fn assert_kept(&self, server: &Server) {
        let assert_holds = |sandbox: &Sandbox, number: u32, ahead: u32| {
            assert!(sandbox.read(&number.to_string()).body == contents(number));
            let variable: u32 = sandbox.eval("javascript", "number").parse().unwrap();
            assert!((number..=number + ahead).contains(&variable));
        };
        match self {
            Self::Checkpoint(id, number) => {
                let fork = server.fork(&json!({ "id": id }));
                assert_holds(&fork, *number, 0);
                server.delete(&fork.path);
            }
            Self::Artifact(id, number) => {
                assert!(server.get(&format!("/artifacts/{id}/x")).body == contents(*number))
            }
            Self::Pause(id, number) => {
                assert_eq!(server.find(id).info()["status"], "paused");
                assert_holds(&server.find(id), *number, 0);
                server.find(id).pause();
            }
            Self::Call(id, number) => assert_holds(&server.find(id), *number, 1),
        }
    }

    fn path(&self) -> String {
        match self {
            Self::Checkpoint(id, _) => format!("/v1/checkpoints/{id}"),
            Self::Artifact(id, _) => format!("/v1/artifacts/{id}"),
            Self::Pause(id, _) | Self::Call(id, _) => format!("/v1/sandboxes/{id}"),
        }
    }
}

/// Collection is killed too, between rounds.
fn kill_a_collection(data: &Data, after: Duration) {
    let mut command = crate::support::belljar();
    let mut collecting = command
        .args(["store", "collect", "--data"])
        .arg(data.path())
        .stdout(std::process::Stdio::null())
        .spawn()
        .unwrap();
    std::thread::sleep(after);
    collecting.kill().unwrap();
    collecting.wait().unwrap();
}

fn assert_survives(rounds: u32) {
    let (data, mut random, mut old, mut checked) = (Data::new(), Rng::with_seed(7), Vec::new(), 0);
    let mut fresh = Mutex::new(Vec::<Promise>::new());
    for round in 0..=rounds {
        let saves_always = round % 2 == 1;
        let server = data.serve(&["--save", if saves_always { "always" } else { "idle" }]);
        for promise in fresh.get_mut().drain(..) {
            promise.assert_kept(&server);
            checked += 1;
            // Most are deleted, so that there is garbage, and the rest must last to the end.
            if random.u8(..8) == 0 && !matches!(promise, Promise::Call(..)) {
                old.push(promise);
            } else {
                assert_eq!(server.delete(&promise.path()).status, 204);
            }
        }
        if round == rounds {
            old.iter().for_each(|promise| promise.assert_kept(&server));
            break;
        }
        server.post("/v1/run", json!({ "language": "javascript", "code": "1" }));
        std::thread::scope(|scope| {
            for random in [random.fork(), random.fork(), random.fork()] {
                scope.spawn(|| work(&server, random, saves_always, &fresh));
            }
            std::thread::sleep(Duration::from_millis(random.u64(..500)));
            kill_process(Pid::from_child(&server.process), Signal::KILL).unwrap();
        });
        drop(server);
        kill_a_collection(&data, Duration::from_millis(random.u64(..80)));
    }
    eprintln!("{checked} promises were kept");
    assert!(checked > rounds);
    let (code, report) = data.store("verify");
    assert_eq!(code, 0, "{report}");
}

#[test]
fn no_acknowledged_checkpoint_artifact_pause_or_saved_call_is_lost() {
    assert_survives(12);
}

#[test]
#[ignore = "takes minutes"]
fn none_is_lost_in_two_hundred_rounds() {
    assert_survives(200);
}
