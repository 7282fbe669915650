//! Routes for probes.

use axum::Json;
use axum::extract::State;
use serde::Serialize;
use utoipa::ToSchema;

use super::client::Anyone;
use super::error::ApiError;
use crate::setup::Runtime;

#[derive(Serialize, ToSchema)]
pub(super) struct Health {
    /// Always `ok`.
    status: &'static str,
}

/// The server is alive
#[utoipa::path(get, path = "/healthz", tag = "health", security(()), responses((status = OK, body = Health, description = "Alive")))]
pub(super) async fn alive() -> Json<Health> {
    Json(Health { status: "ok" })
}

/// Every runtime is ready
#[utoipa::path(get, path = "/readyz", tag = "health", security(()), responses((status = OK, body = Health, description = "Ready")))]
pub(super) async fn ready(State(Anyone(belljar)): State<Anyone>) -> Result<Json<Health>, ApiError> {
    Runtime::ALL.into_iter().try_for_each(|runtime| belljar.check_ready(runtime))?;
    Ok(alive().await)
}
