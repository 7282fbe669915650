//! Every request of `wit/guest.wit`, whole or mutated.

use fastrand::Rng;
use serde_json::{Value, json};

use super::Sandbox;
use super::arguments::{descriptor, path, pid, program};
use super::puppet::MEMORY;
use super::sandbox::{Stopped, WHEEL};
use crate::guest::messages::Reply;
use crate::vfs::fuzz::{Tally, assert_names_no_host_path, mutate_bytes, mutate_json};

/// Each with its payload, in which a word that starts with `$` is drawn afresh.
pub const REQUESTS: &[(&str, &str)] = &[
    ("next-cell", ""),
    ("display", r#"[{"mime": "text/plain", "data": "é€"}, {"mime": "a+json", "data": "[\n1]"}]"#),
    ("value", r#"[{"mime": "application/json", "data": "{\"a\":\r\n[\"b\"]}"}]"#),
    ("finished", r#"{"error": {"name": "E", "message": "m", "traceback": "t"}, "exit_code": 1}"#),
    ("set-mode", r#"{"path": $path, "mode": 448}"#),
    ("set-lock", r#"{"descriptor": $fd, "level": $few}"#),
    ("check-unreserved", "$fd"),
    ("change-folder", "$path"),
    ("make-fifo", r#"{"path": $path, "mode": 384}"#),
    ("set-umask", "18"),
    ("pipe", ""),
    ("duplicate", r#"{"descriptor": $fd, "to": $fd}"#),
    (
        "spawn",
        r#"{"path": $program, "args": ["a", "b"], "environment": ["A=b"], "folder": "/tmp",
            "descriptors": [[1, $fd]], "group": $few, "new_session": false}"#,
    ),
    ("fork", ""),
    ("watch", "$pid"),
    ("wait", r#"{"pid": $pid, "block": true}"#),
    ("kill", "[$pid, $signal]"),
    ("identify", "$pid"),
    ("childrens-time", ""),
    ("measure", "$few"),
    ("set-action", r#"[$signal, "interrupt"]"#),
    ("take-signals", ""),
    ("set-alarm", "1000.5"),
    ("find-package", r#"{"installer": "pip", "name": "p"}"#),
    (
        "fetch-package",
        r#"{"from": {"installer": "pip", "name": "p"}, "file": $wheel, "descriptor": $fd}"#,
    ),
];

fn case_of(name: &str) -> String {
    name.replace('-', "_")
}

/// Some have the name of an import.
pub fn tallied_as(name: &str) -> String {
    format!("{name} message")
}

fn draw(payload: &str, random: &mut Rng) -> Value {
    let mut pieces = payload.split('$');
    let mut text = pieces.next().unwrap().to_owned();
    for piece in pieces {
        let rest = piece.trim_start_matches(char::is_alphabetic);
        let value = match &piece[..piece.len() - rest.len()] {
            "path" => json!(path(random)),
            "program" => json!(program(random)),
            "fd" => json!(descriptor(random)),
            "pid" => json!(pid(random)),
            "signal" => json!(random.u8(..32)),
            "few" => json!(random.u8(..4)),
            "wheel" => json!(WHEEL),
            word => panic!("there is no ${word}"),
        };
        text += &format!("{value}{rest}");
    }
    serde_json::from_str(&text).unwrap()
}

impl Sandbox {
    pub fn send_any(&mut self, random: &mut Rng, tally: &mut Tally) {
        let (name, payload) = random.choice(REQUESTS).unwrap();
        let mut request = match *payload {
            "" => json!(case_of(name)),
            _ => json!({ case_of(name): draw(payload, random) }),
        };
        while random.u8(..3) == 0 {
            mutate_json(&mut request, random);
        }
        let mut message = request.to_string().into_bytes();
        if random.u8(..10) == 0 {
            mutate_bytes(&mut message, random);
        }
        message.resize(message.len().clamp(1, MEMORY), b' ');
        let name = &tallied_as(name);
        match self.send(&message) {
            Ok(Reply::Errno(_)) => tally.count(name, false),
            Ok(Reply::Refused(why) | Reply::Unavailable(why)) => {
                assert_names_no_host_path(&why);
                tally.count(name, false);
            }
            Ok(_) => tally.count(name, true),
            Err(Stopped::Killed) => {}
            Err(end) => panic!("{name} ended its process: {end:?}"),
        }
    }

    /// The message is at the start of memory, and then so is the reply.
    pub fn send(&mut self, message: &[u8]) -> Result<Reply, Stopped> {
        self.puppet().memory()[..message.len()].copy_from_slice(message);
        let len = self.call("call", &[0, message.len() as u64, 0, MEMORY as u64])?;
        Ok(serde_json::from_slice(&self.puppet().memory()[..len as usize]).unwrap())
    }
}

#[test]
fn the_fuzzer_knows_every_request() {
    let wit = include_str!("../../../../wit/guest.wit");
    let lines = wit.split_once("variant request {\n").unwrap().1.lines().map(str::trim);
    let cases = lines.take_while(|line| *line != "}").filter(|line| !line.starts_with("///"));
    let declared: Vec<_> =
        cases.map(|line| case_of(line.split(['(', ',']).next().unwrap())).collect();
    assert_eq!(declared, Vec::from_iter(REQUESTS.iter().map(|request| case_of(request.0))));
}
