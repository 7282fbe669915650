//! Routes for checkpoints.

use axum::Json;
use axum::http::StatusCode;
use axum::response::Response;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::attachment::{Contents, attachment};
use super::client::Client;
use super::error::ApiError;
use super::extract::{Body, Paging, Path, Query};
use crate::sandbox::{Checkpoint, CheckpointOptions, SandboxInfo};

#[derive(Serialize, ToSchema)]
pub(super) struct CheckpointList {
    checkpoints: Vec<Checkpoint>,
    /// Null on the last page.
    #[schema(required)]
    next: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct RestoreRequest {
    /// Its id.
    checkpoint: String,
}

/// Take a checkpoint of a sandbox
#[utoipa::path(
    post, path = "/v1/sandboxes/{id}/checkpoints", operation_id = "create_checkpoint", tag = "checkpoints",
    params(("id" = String, Path)), request_body = Option<CheckpointOptions>,
    responses((status = CREATED, body = Checkpoint, description = "The checkpoint, which is durable")),
)]
pub(super) async fn create(
    client: Client,
    Path(id): Path<String>,
    Body(options): Body<CheckpointOptions>,
) -> Result<(StatusCode, Json<Checkpoint>), ApiError> {
    let (sandbox, arguments) =
        (client.get(&id)?, json!({ "name": options.name, "memory": options.memory }));
    let taken = client.recorded(
        Some(&sandbox),
        "create_checkpoint",
        arguments,
        sandbox.checkpoint(options),
    );
    Ok((StatusCode::CREATED, Json(taken.await?)))
}

/// List the checkpoints of a sandbox, even one that is gone
#[utoipa::path(
    get, path = "/v1/sandboxes/{id}/checkpoints", operation_id = "list_sandbox_checkpoints", tag = "checkpoints",
    params(("id" = String, Path), Paging),
    responses((status = OK, body = CheckpointList, description = "One page, oldest first")),
)]
pub(super) async fn of_sandbox(
    client: Client,
    Path(id): Path<String>,
    Query(paging): Query<Paging>,
) -> Result<Json<CheckpointList>, ApiError> {
    let list = page(&client, Some(&id), &paging).await?;
    if list.checkpoints.is_empty() && paging.after.is_none() {
        client.get(&id)?;
    }
    Ok(list)
}

/// List all checkpoints
#[utoipa::path(
    get, path = "/v1/checkpoints", operation_id = "list_checkpoints", tag = "checkpoints", params(Paging),
    responses((status = OK, body = CheckpointList, description = "One page, oldest first")),
)]
pub(super) async fn list(
    client: Client,
    Query(paging): Query<Paging>,
) -> Result<Json<CheckpointList>, ApiError> {
    page(&client, None, &paging).await
}

async fn page(
    client: &Client,
    sandbox: Option<&str>,
    paging: &Paging,
) -> Result<Json<CheckpointList>, ApiError> {
    let page = client.checkpoints(sandbox, paging.after.as_deref(), paging.limit()).await?;
    Ok(Json(CheckpointList { checkpoints: page.items, next: page.next }))
}

/// Take a sandbox back to a checkpoint, ending its background jobs
#[utoipa::path(
    post, path = "/v1/sandboxes/{id}/restore", operation_id = "restore", tag = "checkpoints",
    params(("id" = String, Path)), request_body = RestoreRequest,
    responses((status = OK, body = SandboxInfo, description = "The sandbox")),
)]
pub(super) async fn restore(
    client: Client,
    Path(id): Path<String>,
    Body(request): Body<RestoreRequest>,
) -> Result<Json<SandboxInfo>, ApiError> {
    let sandbox = client.get(&id)?;
    let arguments = json!({ "checkpoint": request.checkpoint });
    client
        .recorded(Some(&sandbox), "restore", arguments, sandbox.restore(&request.checkpoint))
        .await?;
    Ok(Json(sandbox.info()))
}

/// Describe a checkpoint
#[utoipa::path(
    get, path = "/v1/checkpoints/{id}", operation_id = "get_checkpoint", tag = "checkpoints", params(("id" = String, Path)),
    responses((status = OK, body = Checkpoint, description = "The checkpoint")),
)]
pub(super) async fn get(
    client: Client,
    Path(id): Path<String>,
) -> Result<Json<Checkpoint>, ApiError> {
    Ok(Json(client.checkpoint(&id).await?))
}

/// Delete a checkpoint
#[utoipa::path(
    delete, path = "/v1/checkpoints/{id}", operation_id = "delete_checkpoint", tag = "checkpoints",
    params(("id" = String, Path)), responses((status = NO_CONTENT, description = "Deleted")),
)]
pub(super) async fn delete(client: Client, Path(id): Path<String>) -> Result<StatusCode, ApiError> {
    client
        .recorded(None, "delete_checkpoint", json!({ "id": id }), client.delete_checkpoint(&id))
        .await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Download a checkpoint's /home/user as a tar archive
#[utoipa::path(
    get, path = "/v1/checkpoints/{id}/archive", operation_id = "export_checkpoint", tag = "checkpoints",
    params(("id" = String, Path)),
    responses((status = OK, description = "The archive", content((Contents = "application/x-tar")))),
)]
pub(super) async fn archive(client: Client, Path(id): Path<String>) -> Result<Response, ApiError> {
    let archive = client.export_checkpoint(&id).await?;
    Ok(attachment(&format!("{id}.tar"), None, archive))
}
