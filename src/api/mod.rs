//! The HTTP API. It translates requests and replies, and holds no sandbox logic.

mod access;
mod artifacts;
mod attachment;
mod checkpoints;
mod error;
mod events;
mod extract;
mod files;
mod health;
mod linger;
mod openapi;
mod run;
mod sandboxes;
mod tools;

use axum::middleware::{from_fn_with_state, map_request};
use axum::routing::{delete, get, post};
use axum::{Extension, Router};

pub use self::access::Access;
pub use self::artifacts::PublicUrl;
use crate::sandbox::Belljar;

pub fn router(belljar: Belljar, access: Access, public_url: Option<PublicUrl>) -> Router {
    let files = || get(files::get).put(files::put).delete(files::delete);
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
        .route("/openapi.json", get(openapi::document))
        .route("/healthz", get(health::alive))
        .route("/readyz", get(health::ready))
        .fallback(error::unknown_route)
        .method_not_allowed_fallback(error::wrong_method)
        .layer(Extension(public_url))
        .layer(from_fn_with_state(access, access::guard))
        .layer(map_request(linger::linger))
        .with_state(belljar)
}
