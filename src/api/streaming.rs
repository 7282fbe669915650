//! A running cell as server-sent events.

use std::convert::Infallible;

use axum::http::HeaderMap;
use axum::http::header::ACCEPT;
use axum::response::sse::{self, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use serde::Serialize;
use serde_json::json;
use tokio::sync::mpsc;

use super::error::ApiError;
use crate::guest::Event;
use crate::sandbox::Execution;
use crate::sandbox::events::TextDecoder;

/// How far a cell may run ahead of a slow client.
const BACKLOG: usize = 64;

pub(super) fn is_wanted(headers: &HeaderMap) -> bool {
    let mut accepted = headers.get_all(ACCEPT).iter().filter_map(|value| value.to_str().ok());
    accepted.any(|value| value.contains("text/event-stream"))
}

pub(super) fn channel() -> (mpsc::Sender<Event>, mpsc::Receiver<Event>) {
    mpsc::channel(BACKLOG)
}

/// The channel closes when the cell ends, so `done` always comes last.
pub(super) fn stream(
    mut events: mpsc::Receiver<Event>,
    running: impl Future<Output = Result<Execution, ApiError>> + Send + 'static,
) -> Response {
    let batches = stream::poll_fn(move |context| events.poll_recv(context)).ready_chunks(BACKLOG);
    let mut encoder = Encoder::default();
    let output = batches
        .map(Some)
        .chain(stream::iter([None]))
        .flat_map(move |batch| stream::iter(encoder.encode(batch)));
    let end = stream::once(async {
        match running.await {
            Ok(execution) => event("done", &execution),
            Err(error) => event("error", &error),
        }
    });
    Sse::new(output.chain(end).map(Ok::<_, Infallible>))
        .keep_alive(KeepAlive::default())
        .into_response()
}

fn event(name: &str, data: &impl Serialize) -> sse::Event {
    sse::Event::default().event(name).json_data(data).expect("our own types serialise")
}

/// Joins writes that follow each other, and characters that were split between writes.
#[derive(Default)]
struct Encoder {
    stdout: TextDecoder,
    stderr: TextDecoder,
}

impl Encoder {
    /// `None` is the end of output.
    fn encode(&mut self, batch: Option<Vec<Event>>) -> Vec<sse::Event> {
        let is_end = batch.is_none();
        let batch = batch.unwrap_or_else(|| {
            vec![Event::Stdout([].as_slice().into()), Event::Stderr([].as_slice().into())]
        });
        let same_stream = |a: &Event, b: &Event| {
            matches!(
                (a, b),
                (Event::Stdout(_), Event::Stdout(_)) | (Event::Stderr(_), Event::Stderr(_))
            )
        };
        batch.chunk_by(same_stream).filter_map(|run| self.encode_run(run, is_end)).collect()
    }

    fn encode_run(&mut self, run: &[Event], is_end: bool) -> Option<sse::Event> {
        let (name, decoder) = match &run[0] {
            Event::Stdout(_) => ("stdout", &mut self.stdout),
            Event::Stderr(_) => ("stderr", &mut self.stderr),
            Event::Display(bundle) => return Some(event("display", bundle)),
        };
        let mut text = String::new();
        for written in run {
            if let Event::Stdout(bytes) | Event::Stderr(bytes) = written {
                text += &decoder.decode(bytes, is_end);
            }
        }
        (!text.is_empty()).then(|| event(name, &json!({ "text": text })))
    }
}
