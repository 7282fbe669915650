//! The log, on standard error.
//!
//! Invariant: it has only belljar's own lines. Those of its dependencies quote requests, replies
//! and addresses, even as warnings.

use std::io::IsTerminal;
use std::sync::OnceLock;

use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::{EnvFilter, Layer, fmt};

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub(super) enum Format {
    /// For people
    #[default]
    Text,
    /// One object on each line
    Json,
}

static FORMAT: OnceLock<Format> = OnceLock::new();

impl Format {
    pub fn name(self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::Json => "json",
        }
    }
}

pub(super) fn format() -> Format {
    FORMAT.get().copied().unwrap_or_default()
}

pub(super) fn start(format: Format) {
    let lines = fmt::layer().with_writer(std::io::stderr);
    let lines = match FORMAT.get_or_init(|| format) {
        Format::Text => lines.with_ansi(std::io::stderr().is_terminal()).boxed(),
        Format::Json => lines.json().flatten_event(true).with_span_list(false).boxed(),
    };
    let wanted = EnvFilter::try_from_env("BELLJAR_LOG").unwrap_or_else(|_| "warn".into());
    let ours = filter_fn(|line| line.target().split("::").next() == Some(env!("CARGO_CRATE_NAME")));
    let log = tracing_subscriber::registry().with(lines).with(ours).with(wanted);
    tracing::subscriber::set_global_default(log).expect("the log starts once");
}

/// A message that was put together as it panicked may quote a guest's text.
pub(super) fn report_panics() {
    std::panic::set_hook(Box::new(|panic| {
        let (place, fixed) = (panic.location(), panic.payload().downcast_ref::<&str>());
        let place = place.map(ToString::to_string).unwrap_or_default();
        tracing::error!(place, "panicked: {}", fixed.unwrap_or(&"its message is withheld"));
    }));
}

/// Says it whatever the filter.
pub(super) fn announce(message: &str) {
    say("INFO", message);
}

pub(super) fn announce_failure(error: &wasmtime::Error) {
    say("ERROR", &format!("belljar: {error:#}"));
}

fn say(level: &str, message: &str) {
    let line = match format() {
        Format::Text => format!("{message}\n"),
        Format::Json => {
            let timestamp = jiff::Timestamp::now();
            let fields = serde_json::json!({ "timestamp": timestamp, "level": level, "message": message, "target": "belljar" });
            format!("{fields}\n")
        }
    };
    eprint!("{line}");
}
