//! The HTTP API. It translates requests and replies, and holds no sandbox logic.

mod access;
mod account;
mod approvals;
mod artifacts;
mod attachment;
mod checkpoints;
mod client;
mod composio;
mod connections;
mod console;
mod e2b;
mod error;
mod events;
mod extract;
mod files;
mod health;
mod intake;
mod linger;
mod mcp;
mod metrics;
mod observe;
mod openapi;
mod run;
mod sandboxes;
mod streaming;
mod tools;
mod turns;

use std::time::Duration;

use axum::middleware::{from_fn, from_fn_with_state};
use axum::routing::{any, delete, get, post};
use axum::{Extension, Router};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

pub use self::access::Access;
use self::client::Anyone;
pub use self::connections::Bounds;
use self::connections::Connections;
use self::intake::Intake;
pub use self::mcp::stdio::serve_stdio;
use self::metrics::Metrics;
use crate::sandbox::Belljar;
use crate::tools::PublicUrl;

/// The largest body that is read whole.
pub const MAX_BODY: usize = extract::MAX_BODY;

pub struct Settings {
    pub bounds: Bounds,
    pub access: Access,
    pub public_url: Option<PublicUrl>,
    /// How long an MCP session lasts with no request and no open stream.
    pub session_timeout: Duration,
    /// Ends the streams that would otherwise go on for ever.
    pub stopping: CancellationToken,
}

/// Until [`Settings::stopping`], and then until the requests that are under way have ended.
pub async fn serve(listener: TcpListener, belljar: Belljar, settings: Settings) {
    let (connections, stopping) = (Connections::new(settings.bounds), settings.stopping.clone());
    let router = router(belljar, connections.clone(), settings);
    connections.serve(listener, router, stopping).await;
}

fn router(belljar: Belljar, connections: Connections, settings: Settings) -> Router {
    let Settings { bounds, access, public_url, session_timeout, stopping } = settings;
    let intake = Intake::new(bounds);
    let metrics = Metrics::new(belljar.clone(), connections, intake.clone());
    let files = || get(files::get).put(files::put).delete(files::delete);
    let anyone = Anyone(belljar);
    let e2b = e2b::router(&anyone, &access);
    Router::new()
        .route("/v1/sandboxes", get(sandboxes::list).post(sandboxes::create))
        .route(
            "/v1/sandboxes/{id}",
            get(sandboxes::get).patch(sandboxes::update).delete(sandboxes::delete),
        )
        .route("/v1/sandboxes/{id}/run", post(run::in_sandbox))
        .route("/v1/sandboxes/{id}/contexts/{name}", delete(sandboxes::delete_context))
        .route("/v1/sandboxes/{id}/files", files())
        .route("/v1/sandboxes/{id}/files/", files())
        .route("/v1/sandboxes/{id}/files/{*path}", files())
        .route("/v1/sandboxes/{id}/pause", post(sandboxes::pause))
        .route(
            "/v1/sandboxes/{id}/checkpoints",
            get(checkpoints::of_sandbox).post(checkpoints::create),
        )
        .route("/v1/sandboxes/{id}/restore", post(checkpoints::restore))
        .route("/v1/checkpoints", get(checkpoints::list))
        .route("/v1/checkpoints/{id}", get(checkpoints::get).delete(checkpoints::delete))
        .route("/v1/checkpoints/{id}/archive", get(checkpoints::archive))
        .route("/v1/sandboxes/{id}/artifacts", post(artifacts::publish))
        .route("/v1/artifacts", get(artifacts::list))
        .route("/v1/artifacts/{id}", get(artifacts::get).delete(artifacts::delete))
        .route("/artifacts/{id}/{name}", get(artifacts::download))
        .route("/v1/run", post(run::once))
        .route("/v1/tools", get(tools::list))
        .route("/v1/tools/{name}", post(tools::call))
        .route("/v1/sandboxes/{id}/turns", post(turns::begin))
        .route("/v1/sandboxes/{id}/turns/{turn}", delete(turns::end))
        .route("/v1/sandboxes/{id}/events", get(events::of_sandbox))
        .route("/v1/events", get(events::of_account))
        .route("/v1/approvals", get(approvals::list))
        .route("/v1/approvals/{id}", post(approvals::answer))
        .route("/v1/account", get(account::get))
        .route("/mcp", any(mcp::http::serve))
        .route("/mcp/", any(mcp::http::serve))
        .route("/", get(console::page))
        .route("/console/{*name}", get(console::file))
        .route("/openapi.json", get(openapi::document))
        .route("/healthz", get(health::alive))
        .route("/readyz", get(health::ready))
        .route("/metrics", get(metrics::scrape).layer(Extension(metrics.clone())))
        .merge(composio::router())
        .fallback(error::unknown_route)
        .method_not_allowed_fallback(error::wrong_method)
        .layer(Extension(public_url))
        .layer(Extension(stopping))
        .layer(Extension(mcp::http::Endpoints::new(access.accounts(), session_timeout)))
        .layer(from_fn_with_state(access, access::guard))
        .merge(e2b)
        .layer(from_fn(e2b::refuse_other_ports))
        .layer(from_fn_with_state(intake, intake::admit))
        .layer(from_fn_with_state(metrics, observe::observe))
        .with_state(anyone)
}
