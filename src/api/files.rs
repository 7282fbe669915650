//! Routes for a sandbox's files.

use axum::Json;
use axum::body::{Body, HttpBody};
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use futures_util::TryStreamExt;
use serde::{Deserialize, Serialize};
use tokio_util::io::StreamReader;
use utoipa::{IntoParams, ToSchema};

use super::attachment::{Contents, attachment};
use super::error::ApiError;
use super::extract::{NoOptions, PageSize, Path, Query};
use crate::sandbox::{Belljar, Download, Entry, Error, HomePath, UploadOptions};
use crate::vfs::FsError;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct Target {
    id: String,
    /// From `/home/user`. It may have slashes.
    #[serde(default)]
    path: String,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Reading {
    /// Describe it, and do not read it.
    stat: Option<bool>,
    #[param(inline)]
    limit: Option<PageSize>,
    /// The `next` of the page before.
    after: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[serde(untagged)]
enum Description {
    Listing {
        entries: Vec<Entry>,
        /// Null on the last page.
        #[schema(required)]
        next: Option<String>,
    },
    Entry(Entry),
}

/// Download a file, list a folder, or describe either
#[utoipa::path(
    get, path = "/v1/sandboxes/{id}/files/{path}", operation_id = "get_file", tag = "files", params(Target, Reading),
    responses((status = OK, description = "A file's bytes, a folder's entries, or one entry",
        content((Contents = "*/*"), (Description = "application/json")))),
)]
pub(super) async fn get(
    State(belljar): State<Belljar>,
    Path(target): Path<Target>,
    Query(reading): Query<Reading>,
) -> Result<Response, ApiError> {
    let (sandbox, path) = (belljar.get(&target.id)?, HomePath::new(&target.path)?);
    let _alive = sandbox.hold()?;
    if reading.stat == Some(true) {
        return Ok(Json(Description::Entry(sandbox.stat(path.as_str()).await?)).into_response());
    }
    match sandbox.download(path.as_str()).await {
        Err(Error::File { cause: FsError::IsDirectory, .. }) => {
            let size = reading.limit.unwrap_or_default();
            let mut entries =
                sandbox.list(path.as_str(), reading.after, size.with_lookahead()).await?;
            let next = size.cut(&mut entries, |entry| entry.name.clone());
            Ok(Json(Description::Listing { entries, next }).into_response())
        }
        download => {
            let Download { size, stream } = download?;
            let private = [("cross-origin-resource-policy", "same-origin")];
            Ok((private, attachment(path.name(), Some(size), stream)).into_response())
        }
    }
}

/// Upload a file, whole or not at all, making its folders
#[utoipa::path(
    put, path = "/v1/sandboxes/{id}/files/{path}", operation_id = "put_file", tag = "files", params(Target),
    request_body(content = Contents, content_type = "application/octet-stream"),
    responses((status = OK, body = Entry, description = "The file")),
)]
pub(super) async fn put(
    State(belljar): State<Belljar>,
    Path(target): Path<Target>,
    _: Query<NoOptions>,
    body: Body,
) -> Result<Json<Entry>, ApiError> {
    if target.path.is_empty() || target.path.ends_with('/') {
        return Err(ApiError::invalid("the path names a folder; end it with the file's name"));
    }
    let options = UploadOptions { size: body.size_hint().exact(), ..UploadOptions::default() };
    let contents = StreamReader::new(body.into_data_stream().map_err(std::io::Error::other));
    Ok(Json(belljar.get(&target.id)?.upload(&target.path, contents, options).await?))
}

/// Remove a file, or a folder with all that it holds
#[utoipa::path(
    delete, path = "/v1/sandboxes/{id}/files/{path}", operation_id = "delete_file", tag = "files", params(Target),
    responses((status = NO_CONTENT, description = "Removed")),
)]
pub(super) async fn delete(
    State(belljar): State<Belljar>,
    Path(target): Path<Target>,
    _: Query<NoOptions>,
) -> Result<StatusCode, ApiError> {
    belljar.get(&target.id)?.remove(&target.path).await?;
    Ok(StatusCode::NO_CONTENT)
}
