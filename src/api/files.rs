//! Routes for a sandbox's files.

use axum::Json;
use axum::body::{Body, HttpBody};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::{IntoParams, ToSchema};

use super::attachment::{Contents, attachment};
use super::client::Client;
use super::error::ApiError;
use super::extract::{NoOptions, PageSize, Path, Query, reader};
use crate::sandbox::{Download, Entry, Error, Files, HomePath, Pieces, UploadOptions};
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
    /// Only look: this is then not a call, and neither resumes the sandbox nor puts off its expiry.
    peek: Option<bool>,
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

/// As JSON, it is what events say of it.
#[derive(Serialize)]
#[serde(untagged)]
enum Found {
    Described(Description),
    Contents {
        size: u64,
        #[serde(skip)]
        stream: Pieces,
    },
}

/// Download a file, list a folder, or describe either
#[utoipa::path(
    get, path = "/v1/sandboxes/{id}/files/{path}", operation_id = "get_file", tag = "files", params(Target, Reading),
    responses((status = OK, description = "A file's bytes, a folder's entries, or one entry",
        content((Contents = "*/*"), (Description = "application/json")))),
)]
pub(super) async fn get(
    client: Client,
    Path(target): Path<Target>,
    Query(reading): Query<Reading>,
) -> Result<Response, ApiError> {
    let (sandbox, path) = (client.get(&target.id)?, HomePath::new(&target.path)?);
    let found = if reading.peek == Some(true) {
        read(&sandbox.onlooker(), path.as_str(), reading).await?
    } else {
        let (_alive, arguments) =
            (sandbox.hold()?, json!({ "path": path.as_str(), "stat": reading.stat }));
        client
            .recorded(Some(&sandbox), "get_file", arguments, read(&sandbox, path.as_str(), reading))
            .await?
    };
    Ok(match found {
        Found::Described(description) => Json(description).into_response(),
        Found::Contents { size, stream } => {
            let private = [("cross-origin-resource-policy", "same-origin")];
            (private, attachment(path.name(), Some(size), stream)).into_response()
        }
    })
}

async fn read(files: &impl Files, path: &str, reading: Reading) -> Result<Found, Error> {
    if reading.stat == Some(true) {
        return Ok(Found::Described(Description::Entry(files.stat(path).await?)));
    }
    match files.download(path).await {
        Err(Error::File { cause: FsError::IsDirectory, .. }) => {
            let size = reading.limit.unwrap_or_default();
            let mut entries = files.list(path, reading.after, size.with_lookahead()).await?;
            let next = size.cut(&mut entries, |entry| entry.name.clone());
            Ok(Found::Described(Description::Listing { entries, next }))
        }
        download => download.map(|Download { size, stream }| Found::Contents { size, stream }),
    }
}

/// Upload a file, whole or not at all, making its folders
#[utoipa::path(
    put, path = "/v1/sandboxes/{id}/files/{path}", operation_id = "put_file", tag = "files", params(Target),
    request_body(content = Option<Contents>, content_type = "application/octet-stream"),
    responses((status = OK, body = Entry, description = "The file")),
)]
pub(super) async fn put(
    client: Client,
    Path(target): Path<Target>,
    _: Query<NoOptions>,
    body: Body,
) -> Result<Json<Entry>, ApiError> {
    if target.path.is_empty() || target.path.ends_with('/') {
        return Err(ApiError::invalid("the path names a folder; end it with the file's name"));
    }
    let options = UploadOptions { size: body.size_hint().exact(), ..UploadOptions::default() };
    let contents = reader(body);
    let sandbox = client.get(&target.id)?;
    let uploading = sandbox.upload(&target.path, contents, options);
    Ok(Json(
        client
            .recorded(Some(&sandbox), "put_file", json!({ "path": target.path }), uploading)
            .await?,
    ))
}

/// Remove a file, or a folder with all that it holds
#[utoipa::path(
    delete, path = "/v1/sandboxes/{id}/files/{path}", operation_id = "delete_file", tag = "files", params(Target),
    responses((status = NO_CONTENT, description = "Removed")),
)]
pub(super) async fn delete(
    client: Client,
    Path(target): Path<Target>,
    _: Query<NoOptions>,
) -> Result<StatusCode, ApiError> {
    let (sandbox, arguments) = (client.get(&target.id)?, json!({ "path": target.path }));
    client.recorded(Some(&sandbox), "delete_file", arguments, sandbox.remove(&target.path)).await?;
    Ok(StatusCode::NO_CONTENT)
}
