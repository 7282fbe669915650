//! Routes for artifacts.

use std::ops::Range;

use axum::Json;
use axum::extract::{FromRequestParts, State};
use axum::http::header::{
    ACCEPT_RANGES, CACHE_CONTROL, CONTENT_RANGE, ETAG, HOST, IF_NONE_MATCH, IF_RANGE, RANGE,
    REFERRER_POLICY,
};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use futures_util::TryFutureExt;
use http_range_header::{RangeUnsatisfiableError, parse_range_header};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::attachment::{Contents, attachment};
use super::client::{Anyone, Client};
use super::error::ApiError;
use super::extract::{Body, Paging, Path, Query};
use crate::sandbox::{Artifact, ExpiresIn};
use crate::tools::{PublicUrl, Published};

/// The operator's, or else the one that the request came to.
impl<S: Sync> FromRequestParts<S> for PublicUrl {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        let requested = || {
            let host = Authority::try_from(parts.headers.get(HOST)?.as_bytes()).ok()?;
            format!("http://{host}").parse().ok()
        };
        let url = parts.extensions.get::<Option<Self>>().cloned().flatten().or_else(requested);
        url.ok_or_else(|| {
            ApiError::invalid("the request has no valid Host header to make a URL from")
        })
    }
}

#[derive(Serialize, ToSchema)]
pub(super) struct ArtifactList {
    artifacts: Vec<Published>,
    /// Null on the last page.
    #[schema(required)]
    next: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct PublishRequest {
    /// A regular file under `/home/user`.
    path: String,
    /// By default a day.
    expires_in: Option<ExpiresIn>,
}

/// Publish a copy of a file
#[utoipa::path(
    post, path = "/v1/sandboxes/{id}/artifacts", operation_id = "publish_artifact", tag = "artifacts",
    params(("id" = String, Path)), request_body = PublishRequest,
    responses((status = CREATED, body = Published, description = "The artifact, which is durable")),
)]
pub(super) async fn publish(
    client: Client,
    Path(id): Path<String>,
    base: PublicUrl,
    Body(request): Body<PublishRequest>,
) -> Result<(StatusCode, Json<Published>), ApiError> {
    let (sandbox, PublishRequest { path, expires_in }) = (client.get(&id)?, request);
    let publishing =
        sandbox.publish(&path, expires_in.unwrap_or_default()).map_ok(|it| base.publishing(it));
    let published =
        client.recorded(Some(&sandbox), "publish_artifact", json!({ "path": path }), publishing);
    Ok((StatusCode::CREATED, Json(published.await?)))
}

/// List the artifacts that have not expired
#[utoipa::path(
    get, path = "/v1/artifacts", operation_id = "list_artifacts", tag = "artifacts", params(Paging),
    responses((status = OK, body = ArtifactList, description = "One page, oldest first")),
)]
pub(super) async fn list(
    client: Client,
    base: PublicUrl,
    Query(paging): Query<Paging>,
) -> Result<Json<ArtifactList>, ApiError> {
    let page = client.artifacts(None, paging.after.as_deref(), paging.limit()).await?;
    let artifacts = page.items.into_iter().map(|artifact| base.publishing(artifact)).collect();
    Ok(Json(ArtifactList { artifacts, next: page.next }))
}

/// Describe an artifact
#[utoipa::path(
    get, path = "/v1/artifacts/{id}", operation_id = "get_artifact", tag = "artifacts", params(("id" = String, Path)),
    responses((status = OK, body = Published, description = "The artifact")),
)]
pub(super) async fn get(
    client: Client,
    Path(id): Path<String>,
    base: PublicUrl,
) -> Result<Json<Published>, ApiError> {
    Ok(Json(base.publishing(client.artifact(&id).await?)))
}

/// Delete an artifact
#[utoipa::path(
    delete, path = "/v1/artifacts/{id}", operation_id = "delete_artifact", tag = "artifacts",
    params(("id" = String, Path)), responses((status = NO_CONTENT, description = "Deleted")),
)]
pub(super) async fn delete(client: Client, Path(id): Path<String>) -> Result<StatusCode, ApiError> {
    client
        .recorded(None, "delete_artifact", json!({ "id": id }), client.delete_artifact(&id))
        .await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Download an artifact, or one range of it
#[utoipa::path(
    get, path = "/artifacts/{id}/{name}", operation_id = "download_artifact", tag = "artifacts", security(()),
    params(("id" = String, Path), ("name" = String, Path, description = "For clients that name a file after its URL")),
    responses(
        (status = OK, description = "The file", content((Contents = "*/*"))),
        (status = PARTIAL_CONTENT, description = "The range that was asked for", content((Contents = "*/*"))),
        (status = NOT_MODIFIED, description = "`If-None-Match` has its `ETag`"),
    ),
)]
pub(super) async fn download(
    State(Anyone(belljar)): State<Anyone>,
    Path((id, _name)): Path<(String, String)>,
    request: HeaderMap,
) -> Result<Response, ApiError> {
    let Artifact { name, size, .. } = belljar.anyones_artifact(&id).await?;
    // It never changes, so its id is a strong validator.
    let tag = format!("\"{id}\"");
    if request.get(IF_NONE_MATCH).is_some_and(|known| *known == tag) {
        return Ok((StatusCode::NOT_MODIFIED, [(ETAG, tag)]).into_response());
    }
    let Ok(range) = wanted_range(&request, &tag, size) else {
        let message = format!("the range is outside the artifact, which has {size} bytes");
        let error = ApiError::new(StatusCode::RANGE_NOT_SATISFIABLE, "invalid_range", message);
        return Ok(([(CONTENT_RANGE, format!("bytes */{size}"))], error).into_response());
    };
    let download = belljar.download_artifact(&id, range.clone()).await?;
    let status = if range.is_some() { StatusCode::PARTIAL_CONTENT } else { StatusCode::OK };
    let part = range
        .map(|Range { start, end }| [(CONTENT_RANGE, format!("bytes {start}-{}/{size}", end - 1))]);
    // No cache may go on serving it once it has expired or been deleted.
    let headers = [
        (ETAG, &*tag),
        (ACCEPT_RANGES, "bytes"),
        (CACHE_CONTROL, "private, no-cache"),
        (REFERRER_POLICY, "no-referrer"),
    ];
    Ok((status, part, headers, attachment(&name, Some(download.size), download.stream))
        .into_response())
}

/// None for all of it, which RFC 9110 allows in answer to a malformed header or to several ranges.
fn wanted_range(
    request: &HeaderMap,
    tag: &str,
    size: u64,
) -> Result<Option<Range<u64>>, RangeUnsatisfiableError> {
    let is_same_file = request.get(IF_RANGE).is_none_or(|known| known == tag);
    let header = request.get(RANGE).and_then(|value| value.to_str().ok()).filter(|_| is_same_file);
    let Some(ranges) =
        header.and_then(|text| parse_range_header(text).ok()).filter(|it| it.len() == 1)
    else {
        return Ok(None);
    };
    Ok(ranges.validate(size)?.pop().map(|range| *range.start()..range.end() + 1))
}
