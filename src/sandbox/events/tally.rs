//! Counts an account's executions.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use serde_json::Value;

use crate::sandbox::{Language, Status};

/// By the names of their language and their status.
pub type Counts = BTreeMap<(&'static str, &'static str), u64>;

#[derive(Default)]
pub struct Tally(Mutex<Counts>);

impl Tally {
    pub(super) fn add(&self, language: Language, status: Status) {
        let status = match status {
            Status::Ok => "ok",
            Status::Error => "error",
            Status::Timeout => "timeout",
            Status::OutOfFuel => "out_of_fuel",
            Status::Crashed => "crashed",
        };
        *self.0.lock().entry((language.name(), status)).or_default() += 1;
    }

    pub fn add_to(&self, sums: &mut Counts) {
        for (kind, count) in &*self.0.lock() {
            *sums.entry(*kind).or_default() += count;
        }
    }
}

/// What a call runs, if it runs anything, as its first event shows it.
pub(super) fn language_of(call: &str, arguments: &Value) -> Language {
    let given = arguments["language"].as_str().unwrap_or_default().trim().to_ascii_lowercase();
    match (call, &*given) {
        ("command" | "terminal" | "CODEINTERPRETER_RUN_TERMINAL_CMD", _) | ("run", "bash") => {
            Language::Bash
        }
        ("run" | "run_code", "javascript" | "js" | "node" | "nodejs") => Language::Javascript,
        ("run" | "run_code", "typescript" | "ts") => Language::Typescript,
        _ => Language::Python,
    }
}
