//! Routes that begin and end an agent's turn.

use axum::Json;
use axum::http::StatusCode;
use serde::Serialize;
use utoipa::ToSchema;

use super::client::Client;
use super::error::ApiError;
use super::extract::{Body, NoOptions, Path};

#[derive(Serialize, ToSchema)]
pub(super) struct Turn {
    id: String,
}

/// Begin a turn, in place of any that is active
///
/// It holds the sandbox, by default for ten minutes after each call.
#[utoipa::path(
    post, path = "/v1/sandboxes/{id}/turns", operation_id = "begin_turn", tag = "turns", params(("id" = String, Path)),
    responses((status = CREATED, body = Turn, description = "The turn")),
)]
pub(super) async fn begin(
    client: Client,
    Path(id): Path<String>,
    _: Body<NoOptions>,
) -> Result<(StatusCode, Json<Turn>), ApiError> {
    Ok((StatusCode::CREATED, Json(Turn { id: client.get(&id)?.begin_turn().await? })))
}

/// End a turn
///
/// The sandbox expires two minutes later, by default, unless a longer `keep_alive` was set.
#[utoipa::path(
    delete, path = "/v1/sandboxes/{id}/turns/{turn}", operation_id = "end_turn", tag = "turns",
    params(("id" = String, Path), ("turn" = String, Path)),
    responses((status = NO_CONTENT, description = "Ended")),
)]
pub(super) async fn end(
    client: Client,
    Path((id, turn)): Path<(String, String)>,
) -> Result<StatusCode, ApiError> {
    client.get(&id)?.end_turn(&turn).await?;
    Ok(StatusCode::NO_CONTENT)
}
