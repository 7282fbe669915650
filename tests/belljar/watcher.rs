//! Reads the event stream.

use std::io::{BufRead, BufReader, Lines};
use std::time::Duration;

use serde_json::Value;
use ureq::BodyReader;

use crate::support::{Sandbox, Server};

#[derive(Debug)]
pub struct Event {
    pub id: Option<String>,
    pub kind: String,
    pub data: Value,
}

pub struct Watcher(Lines<BufReader<BodyReader<'static>>>);

impl Server {
    pub fn watch(&self, path: &str, headers: &[(&str, &str)]) -> Watcher {
        let request = self.agent.get(format!("http://{}{path}", self.address));
        let request =
            headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let response =
            request.config().timeout_global(Some(Duration::from_mins(5))).build().call().unwrap();
        assert_eq!(response.status(), 200);
        Watcher(BufReader::new(response.into_body().into_reader()).lines())
    }
}

impl Sandbox<'_> {
    pub fn watch(&self, after: Option<&str>) -> Watcher {
        self.server.watch(
            &format!("{}/events", self.path),
            after.map(|id| ("Last-Event-ID", id)).as_slice(),
        )
    }
}

impl Watcher {
    /// The events up to the next of this kind, which is the last.
    pub fn until(&mut self, kind: &str) -> Vec<Event> {
        let mut events: Vec<Event> = Vec::new();
        while events.last().is_none_or(|event| event.kind != kind) {
            events.push(self.next().unwrap_or_else(|| panic!("no {kind} came after {events:?}")));
        }
        events
    }
}

impl Iterator for Watcher {
    type Item = Event;

    fn next(&mut self) -> Option<Event> {
        let (mut id, mut kind) = (None, String::new());
        loop {
            match self.0.next()?.unwrap().split_once(": ") {
                Some(("id", value)) => id = Some(value.into()),
                Some(("event", value)) => kind = value.into(),
                Some(("data", value)) => {
                    return Some(Event { id, kind, data: serde_json::from_str(value).unwrap() });
                }
                _ => {}
            }
        }
    }
}
