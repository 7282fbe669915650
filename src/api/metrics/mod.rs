//! `/metrics`, in Prometheus's text format.
//!
//! Invariant: every label's value is from a list in this binary. No caller or guest can add one.

mod process;

use std::fmt::Write;
use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::extract::MatchedPath;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use jiff::Timestamp;
use prometheus_client::encoding::prometheus_text::encode;
use prometheus_client::encoding::{EncodeLabelSet, EncodeLabelValue, LabelValueEncoder};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

use super::connections::Connections;
use super::error::ApiError;
use super::intake::Intake;
use crate::sandbox::{Belljar, Error, blocking};

const TEXT_FORMAT: &str = "text/plain; version=0.0.4; charset=utf-8";

/// Seconds, from a warm cell to the longest timeout.
const BUCKETS: [f64; 15] =
    [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1., 2.5, 10., 60., 300., 3600.];

pub(super) struct Metrics {
    requests: Family<Answered, Counter>,
    durations: Family<Asked, Histogram>,
    belljar: Belljar,
    connections: Connections,
    intake: Arc<Intake>,
    started: Timestamp,
}

/// The template that a request matched, if any.
#[derive(Debug, Clone)]
pub(super) struct Route(pub Option<MatchedPath>);

#[derive(Debug, Clone, PartialEq, Eq, Hash, EncodeLabelSet)]
struct Asked {
    route: Route,
    method: &'static str,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, EncodeLabelSet)]
struct Answered {
    route: Route,
    method: &'static str,
    status: u16,
}

/// Metrics for Prometheus
#[utoipa::path(get, path = "/metrics", tag = "health", responses((status = OK, body = String, content_type = "text/plain", description = "The whole node's, in Prometheus's text format")))]
pub(super) async fn scrape(
    Extension(metrics): Extension<Arc<Metrics>>,
) -> Result<impl IntoResponse, ApiError> {
    let mut text = String::new();
    let encoded = blocking(move || encode(&mut text, &metrics.gather()).map(|()| text)).await?;
    Ok(([(CONTENT_TYPE, TEXT_FORMAT)], encoded.map_err(|error| Error::Host(error.into()))?))
}

impl Metrics {
    pub fn new(belljar: Belljar, connections: Connections, intake: Arc<Intake>) -> Arc<Self> {
        let (requests, started) = (Family::default(), Timestamp::now());
        let durations = Family::<_, _>::new_with_constructor(|| Histogram::new(BUCKETS));
        Arc::new(Self { requests, durations, belljar, connections, intake, started })
    }

    pub fn count(&self, route: &Route, method: &'static str, status: u16, taken: Duration) {
        self.requests.get_or_create(&Answered { route: route.clone(), method, status }).inc();
        let asked = Asked { route: route.clone(), method };
        self.durations.get_or_create(&asked).observe(taken.as_secs_f64());
    }

    /// It blocks.
    fn gather(&self) -> Registry {
        let mut registry = Registry::default();
        let ours = registry.sub_registry_with_prefix("belljar");
        ours.register("http_requests", "Requests that have ended", self.requests.clone());
        let help = "Time until the head of the reply";
        ours.register("http_request_duration_seconds", help, self.durations.clone());

        let census = self.belljar.census();
        let executions = Family::<_, Counter>::default();
        for ((language, status), count) in census.executions {
            executions.get_or_create(&[("language", language), ("status", status)]).inc_by(count);
        }
        ours.register("executions", "Cells and commands that gave a result", executions);
        let sandboxes = Family::<_, Gauge>::default();
        for (state, count) in
            [("in_memory", census.in_memory), ("saved", census.saved), ("paused", census.paused)]
        {
            sandboxes.get_or_create(&[("state", state)]).set(count);
        }
        ours.register("sandboxes", "Sandboxes, by where they are", sandboxes);

        let bounds = self.connections.bounds;
        for (name, help, value) in [
            ("guest_memory_bytes", "What sandboxes in memory take", census.memory),
            ("guest_memory_budget_bytes", "The most that they may take", census.memory_budget),
            ("connections", "Open connections", self.connections.open() as u64),
            ("max_connections", "Past this, callers get 503", bounds.connections as u64),
            ("body_bytes", "Requests' bodies in memory", self.intake.buffered() as u64),
            (
                "reply_bytes",
                "Replies that are yet to be read",
                self.connections.unread_bytes() as u64,
            ),
            ("body_budget_bytes", "For each of those two", bounds.body_budget as u64),
        ] {
            ours.register(name, help, ConstGauge::new(value));
        }
        if let Some(bytes) = census.stored {
            ours.register("store_bytes", "What is saved, garbage included", ConstGauge::new(bytes));
        }
        process::register(registry.sub_registry_with_prefix("process"), self.started);
        registry
    }
}

impl Route {
    pub fn name(&self) -> &str {
        self.0.as_ref().map_or("other", MatchedPath::as_str)
    }
}

impl PartialEq for Route {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl Eq for Route {}

impl Hash for Route {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.name().hash(hasher);
    }
}

impl EncodeLabelValue for Route {
    fn encode(&self, encoder: &mut LabelValueEncoder<'_>) -> std::fmt::Result {
        encoder.write_str(self.name())
    }
}
