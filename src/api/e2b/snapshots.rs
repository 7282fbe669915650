//! Routes for snapshots, which are checkpoints, and the only templates beside the usual two.

use axum::Json;
use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};

use super::listing::{Page, page};
use crate::api::client::Client;
use crate::api::error::ApiError;
use crate::api::extract::{Body, PageSize, Path, Query};
use crate::sandbox::{Checkpoint, CheckpointOptions, Error};

#[derive(Deserialize)]
pub(super) struct Taking {
    name: Option<String>,
    memory: Option<bool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Filter {
    #[serde(rename = "sandboxID")]
    sandbox_id: Option<String>,
    name: Option<String>,
    limit: Option<PageSize>,
    next_token: Option<String>,
}

/// E2B gives a name that has no tag this one.
fn untagged(name: &str) -> &str {
    name.strip_suffix(":default").unwrap_or(name)
}

fn is_usual(template: &str) -> bool {
    matches!(untagged(template), "base" | "code-interpreter-v1")
}

fn is_named(checkpoint: &Checkpoint, name: &str) -> bool {
    checkpoint.name.as_deref().map(untagged) == Some(untagged(name))
}

fn description(checkpoint: &Checkpoint) -> Value {
    json!({ "snapshotID": checkpoint.id, "names": Vec::from_iter(&checkpoint.name) })
}

/// The one with this id, or else all with this name, oldest first.
async fn find(client: &Client, id_or_name: &str) -> Result<Vec<Checkpoint>, Error> {
    match client.checkpoint(untagged(id_or_name)).await {
        Err(Error::NoCheckpoint(_)) => {}
        found => return Ok(vec![found?]),
    }
    let mut all = client.checkpoints(None, None, usize::MAX).await?.items;
    all.retain(|checkpoint| is_named(checkpoint, id_or_name));
    Ok(all)
}

/// None for a template that starts empty.
pub(super) async fn checkpoint_for(
    client: &Client,
    template: &str,
) -> Result<Option<String>, ApiError> {
    if is_usual(template) {
        return Ok(None);
    }
    let newest = find(client, template).await?.pop().ok_or_else(|| {
        ApiError::not_found(format!(
            "there is no template or snapshot {template:.100}. belljar runs WebAssembly, so it has no custom \
             templates; use the default one, or a snapshot's id or name"
        ))
    })?;
    Ok(Some(newest.id))
}

pub(super) async fn create(
    client: Client,
    Path(id): Path<String>,
    Body(Taking { name, memory }): Body<Taking>,
) -> Result<(StatusCode, Json<Value>), ApiError> {
    if let Some(name) = name.as_deref().filter(|name| is_usual(name)) {
        return Err(ApiError::invalid(format!("{name} is a template's name; choose another")));
    }
    let (status, Json(checkpoint)) =
        crate::api::checkpoints::create(client, Path(id), Body(CheckpointOptions { name, memory }))
            .await?;
    Ok((status, Json(description(&checkpoint))))
}

pub(super) async fn list(client: Client, Query(filter): Query<Filter>) -> Result<Page, ApiError> {
    let Filter { sandbox_id, name, limit, next_token } = filter;
    // Names are not indexed, so all that have one come on one page.
    let limit = if name.is_some() { usize::MAX } else { limit.unwrap_or_default().get() };
    let found = client.checkpoints(sandbox_id.as_deref(), next_token.as_deref(), limit).await?;
    let listed =
        found.items.iter().filter(|it| name.as_ref().is_none_or(|name| is_named(it, name)));
    Ok(page(listed.map(description).collect(), found.next))
}

pub(super) async fn delete(client: Client, Path(id): Path<String>) -> Result<StatusCode, ApiError> {
    let found = find(&client, &id).await?;
    if found.is_empty() {
        return Err(ApiError::not_found(format!("no snapshot has the id or name {id:.100}")));
    }
    for Checkpoint { id, .. } in found {
        client
            .recorded(None, "delete_checkpoint", json!({ "id": id }), client.delete_checkpoint(&id))
            .await?;
    }
    Ok(StatusCode::NO_CONTENT)
}
