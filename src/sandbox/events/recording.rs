//! Writes one call into the journal: its start, its output as that comes, and its end.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::Instant;

use parking_lot::Mutex;
use serde::Serialize;
use serde_json::{Value, json};
use tokio::runtime::Handle;

use super::backlog::{BATCH, Backlog, Stream};
use super::tally::language_of;
use super::{Pen, abridged, without_middle};
use crate::guest::{MimeBundle, MimeData, Observer};
use crate::sandbox::{Belljar, Execution, Language, Sandbox};

/// For all of a call's displays, and again for the value of its last expression.
const DISPLAY_BYTES: usize = 3 << 20;
const TEXT_BYTES: usize = 16 << 10;
const MAX_FILES: usize = 50;

/// If it is dropped before [`Self::end`], the call was cancelled.
pub struct Recording(Arc<Transcript>);

/// The guest has this too, and may go on for a moment after its call was cancelled.
struct Transcript {
    this: Weak<Self>,
    pen: Pen,
    id: String,
    language: Language,
    started: Instant,
    /// The caller's, where timers do not wait behind guests.
    runtime: Handle,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    backlog: Backlog,
    is_flush_due: bool,
    last_line: String,
    displayed: usize,
    truncated: bool,
    execution: Option<Summary>,
    has_ended: bool,
}

/// An execution, without its output. It is not a `Value`, which would parse a guest's JSON.
#[derive(Serialize)]
struct Summary {
    exit_code: u8,
    result: Option<MimeBundle>,
    #[serde(flatten)]
    rest: Value,
}

#[derive(Serialize)]
struct Ending {
    #[serde(flatten)]
    outcome: Value,
    execution: Option<Summary>,
}

impl Belljar {
    /// `via` names the interface, and `arguments` is a JSON object of any size.
    pub(crate) fn record(
        &self,
        sandbox: Option<&Sandbox>,
        via: &str,
        name: &str,
        arguments: &[u8],
    ) -> Recording {
        let pen = sandbox.map_or_else(|| self.pen(), Sandbox::pen);
        let (id, started, state) = (pen.new_id().to_string(), Instant::now(), Mutex::default());
        let arguments = abridged(arguments);
        let recording = Recording(Arc::new_cyclic(|this| Transcript {
            this: this.clone(),
            pen,
            id,
            language: language_of(name, &arguments),
            started,
            runtime: Handle::current(),
            state,
        }));
        let turn_id = sandbox.and_then(Sandbox::turn_id);
        recording.write(
            "call_started",
            json!({ "turn_id": turn_id, "via": via, "name": name, "arguments": arguments }),
        );
        recording
    }
}

impl Recording {
    pub fn id(&self) -> &str {
        &self.0.id
    }

    pub fn observer(&self) -> Arc<dyn Observer> {
        self.0.clone()
    }

    /// The last thing that the call printed, without its colours.
    pub fn last_line(&self) -> String {
        let line = self.0.state.lock().last_line.clone();
        let mut parts = line.split("\x1b[");
        let first = parts.next();
        first
            .into_iter()
            .chain(parts.filter_map(|it| Some(it.split_once(char::is_alphabetic)?.1)))
            .collect()
    }

    /// An event about this call.
    pub fn write(&self, kind: &'static str, fields: impl Serialize) {
        self.0.write(kind, fields);
    }

    /// Its output has been observed already, so only the rest is kept.
    pub fn note_execution(&self, execution: &Execution) {
        let Execution { status, exit_code, result, error, files, context_reset, usage, .. } =
            execution;
        self.0.pen.journal.tally.add(self.0.language, *status);
        let mut state = self.0.state.lock();
        let result = result.as_ref().map(|bundle| state.fit(bundle, DISPLAY_BYTES));
        let error = error.as_ref().map(|error| {
            let [name, message, traceback] = [&error.name, &error.message, &error.traceback]
                .map(|it| without_middle(it, TEXT_BYTES));
            json!({ "name": name, "message": message, "traceback": traceback })
        });
        state.truncated |= files.len() > MAX_FILES;
        let rest = json!({
            "status": status, "error": error,
            "files": files[..files.len().min(MAX_FILES)], "context_reset": context_reset, "usage": usage,
        });
        state.execution = Some(Summary { exit_code: *exit_code, result, rest });
    }

    /// `reply` may have any size, and is left out if there was an execution.
    pub fn end(&self, reply: &impl Serialize, error: Option<&str>) {
        let has_failed = error.is_some()
            || self.0.state.lock().execution.as_ref().is_some_and(|it| it.exit_code != 0);
        self.end_as(if has_failed { "error" } else { "ok" }, reply, error);
    }

    fn end_as(&self, status: &str, reply: &impl Serialize, error: Option<&str>) {
        let mut state = self.0.state.lock();
        if state.has_ended {
            return;
        }
        self.0.flush(&mut state, true);
        let execution = state.execution.take();
        let outcome = json!({
            "status": status,
            "error": error.map(|error| without_middle(error, TEXT_BYTES)),
            "reply": execution.is_none().then(|| abridged(&serde_json::to_vec(reply).unwrap_or_default())),
            "truncated": state.truncated,
            "wall_ms": self.0.started.elapsed().as_micros() as f64 / 1000.0,
        });
        self.write("call_ended", Ending { outcome, execution });
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        self.end_as("cancelled", &(), None);
    }
}

impl State {
    /// As many of its forms as fit, with plain text first and cut if need be.
    fn fit(&mut self, bundle: &MimeBundle, mut room: usize) -> MimeBundle {
        let mut forms = BTreeMap::new();
        if let Some(plain) = bundle.get("text/plain") {
            self.truncated |= plain.len() > TEXT_BYTES;
            forms.insert(
                "text/plain".into(),
                MimeData::Text(without_middle(plain, TEXT_BYTES).into()),
            );
        }
        for (mime, data) in bundle.0.iter().filter(|(mime, _)| *mime != "text/plain") {
            match room.checked_sub(64 + mime.len() + data.as_str().len()) {
                Some(rest) => room = rest,
                None => {
                    self.truncated = true;
                    continue;
                }
            }
            forms.insert(mime.clone(), data.clone());
        }
        MimeBundle(forms)
    }
}

impl Transcript {
    fn write(&self, kind: &'static str, fields: impl Serialize) {
        #[derive(Serialize)]
        struct OfCall<'a, T> {
            call_id: &'a str,
            #[serde(flatten)]
            fields: T,
        }
        self.pen.write(kind, OfCall { call_id: &self.id, fields });
    }

    fn print(&self, stream: Stream, bytes: &[u8]) {
        let mut state = self.state.lock();
        if state.has_ended {
            return;
        }
        for batch in bytes.chunks(BATCH) {
            if state.backlog.push(stream, batch) {
                self.flush(&mut state, false);
            }
        }
        if !std::mem::replace(&mut state.is_flush_due, true) {
            let (this, patience) = (self.this.clone(), state.backlog.patience());
            self.runtime.spawn(async move {
                tokio::time::sleep(patience).await;
                let Some(this) = this.upgrade() else { return };
                let mut state = this.state.lock();
                state.is_flush_due = false;
                this.flush(&mut state, false);
            });
        }
    }

    fn flush(&self, state: &mut State, is_last: bool) {
        state.has_ended |= is_last;
        for (stream, piece) in state.backlog.take(is_last) {
            if let Some(line) = piece.text.rsplit(['\n', '\r']).find(|line| !line.trim().is_empty())
            {
                state.last_line = format!("{line:.200}");
            }
            state.truncated |= piece.skipped.is_some();
            self.write(if stream == Stream::Stdout { "stdout" } else { "stderr" }, piece);
        }
    }
}

impl Observer for Transcript {
    fn stdout(&self, bytes: &[u8]) {
        self.print(Stream::Stdout, bytes);
    }

    fn stderr(&self, bytes: &[u8]) {
        self.print(Stream::Stderr, bytes);
    }

    fn display(&self, bundle: &MimeBundle) {
        #[derive(Serialize)]
        struct Display {
            bundle: MimeBundle,
        }
        let mut state = self.state.lock();
        let room = DISPLAY_BYTES.saturating_sub(state.displayed);
        if state.has_ended || room == 0 {
            state.truncated = true;
            return;
        }
        // So that it stays in its place among the lines. In a flood that would let too many through.
        if !state.backlog.is_flood() {
            self.flush(&mut state, false);
        }
        let bundle = state.fit(bundle, room);
        state.displayed += bundle.weight();
        self.write("display", Display { bundle });
    }
}
