//! Routes that move a file's contents.

use std::future::ready;
use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use async_compression::tokio::bufread::GzipDecoder;
use axum::body::{Body, HttpBody};
use axum::http::HeaderMap;
use axum::response::Response;
use axum::{Extension, Json};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::AsyncRead;
use tokio_util::either::Either;
use tokio_util::io::{ReaderStream, StreamReader};

use crate::api::access::header;
use crate::api::attachment::attachment;
use crate::api::client::{Client, fail};
use crate::api::error::ApiError;
use crate::api::extract::{Query, reader};
use crate::sandbox::{Download, Error, GuestPath, Sandbox, UploadOptions};
use crate::vfs::FsError;

/// What may come between one part's contents and the next's, all of which is held in memory.
const PART_HEADERS: usize = 4 << 20;

#[derive(Deserialize)]
pub(super) struct Target {
    #[serde(default)]
    path: String,
}

pub(super) async fn read(
    client: Client,
    Extension(sandbox): Extension<Sandbox>,
    Query(Target { path }): Query<Target>,
) -> Result<Response, ApiError> {
    let path = GuestPath::new(&path)?;
    let recording = client.begin(Some(&sandbox), "get_file", json!({ "path": path.as_str() }));
    let download = sandbox.download_from(path.clone()).await.map_err(|error| match error {
        Error::File { path, cause: FsError::Invalid } => {
            Error::Invalid(format!("{path} is not a regular file; read it with a command"))
        }
        other => other,
    });
    let Download { size, stream } = download.map_err(|error| fail(&recording, error))?;
    recording.end(&json!({ "size": size }), None);
    Ok(attachment(path.name(), Some(size), stream))
}

pub(super) async fn write(
    client: Client,
    Extension(sandbox): Extension<Sandbox>,
    Query(Target { path }): Query<Target>,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<Vec<Value>>, ApiError> {
    if headers.keys().any(|name| name.as_str().starts_with("x-metadata-")) {
        return Err(ApiError::invalid(
            "files in belljar have no extended attributes, and so no metadata",
        ));
    }
    let size = body.size_hint().exact();
    let sent = reader(body);
    let (contents, size) = match header(&headers, "content-encoding") {
        None | Some("identity") => (Either::Left(sent), size),
        Some("gzip") => {
            let mut decoder = GzipDecoder::new(sent);
            decoder.multiple_members(true);
            (Either::Right(decoder), None)
        }
        Some(other) => {
            return Err(ApiError::invalid(format!(
                "Content-Encoding is {other:.100}; use gzip or none"
            )));
        }
    };
    let upload = Upload { client, sandbox };
    Ok(Json(match header(&headers, "content-type").map(multer::parse_boundary) {
        Some(Ok(boundary)) => upload.parts(&path, boundary, contents).await?,
        Some(Err(multer::Error::NoBoundary)) => return Err(malformed(multer::Error::NoBoundary)),
        _ => vec![upload.file(&path, size, contents).await?],
    }))
}

struct Upload {
    client: Client,
    sandbox: Sandbox,
}

impl Upload {
    async fn file(
        &self,
        path: &str,
        size: Option<u64>,
        contents: impl AsyncRead,
    ) -> Result<Value, ApiError> {
        if path.is_empty() || path.ends_with('/') {
            return Err(ApiError::invalid("the path names a folder; end it with the file's name"));
        }
        let (path, options) =
            (GuestPath::new(path)?, UploadOptions { size, ..UploadOptions::default() });
        let arguments = json!({ "path": path.as_str() });
        let uploading = self.sandbox.upload_to(path, contents, options);
        let entry =
            self.client.recorded(Some(&self.sandbox), "put_file", arguments, uploading).await?;
        Ok(json!({ "name": entry.name, "path": entry.path, "type": "file" }))
    }

    /// Without a `path`, each part's file name is its own.
    async fn parts(
        &self,
        path: &str,
        boundary: String,
        body: impl AsyncRead + Send,
    ) -> Result<Vec<Value>, ApiError> {
        let unclaimed = AtomicUsize::new(0);
        let bounded = ReaderStream::with_capacity(body, 64 << 10).map(|piece| {
            let piece = piece?;
            match unclaimed.fetch_add(piece.len(), Relaxed) > PART_HEADERS {
                true => Err(io::Error::other("a part's headers are too long")),
                false => Ok(piece),
            }
        });
        // The parser takes all that is ready at once, which for gzip could be a thousand times what was
        // sent. It can also overlook the first boundary if that comes together with the end.
        let paced = bounded.flat_map(|piece| {
            let pause = stream::once(tokio::task::yield_now()).filter_map(|()| ready(None));
            stream::iter([piece]).chain(pause)
        });
        let (mut parts, mut written) = (multer::Multipart::new(paced, boundary), Vec::new());
        while let Some(part) = parts.next_field().await.map_err(malformed)? {
            let is_file = part.name() == Some("file");
            let own_path = match (path, part.file_name()) {
                _ if !is_file => String::new(),
                ("", name) => unambiguous(name)?.to_owned(),
                _ if written.is_empty() => path.into(),
                _ => return Err(ApiError::invalid("there are several files for the one path")),
            };
            let pieces = part.inspect(|_| unclaimed.store(0, Relaxed)).map_err(io::Error::other);
            if is_file {
                written.push(self.file(&own_path, None, StreamReader::new(pieces)).await?);
            }
            unclaimed.store(0, Relaxed);
        }
        match written.is_empty() {
            true => Err(ApiError::invalid("the form has no part named `file`")),
            false => Ok(written),
        }
    }
}

fn malformed(error: multer::Error) -> ApiError {
    let cause =
        std::error::Error::source(&error).map(|cause| format!(" ({cause})")).unwrap_or_default();
    ApiError::invalid(format!("the multipart body cannot be read: {error}{cause}"))
}

/// Clients escape quotes, backslashes and control characters in ways that a name could also be spelled.
fn unambiguous(name: Option<&str>) -> Result<&str, ApiError> {
    let name =
        name.ok_or_else(|| ApiError::invalid("a part has no file name, and there is no path"))?;
    let is_escape = |rest: &str| {
        let code =
            rest.get(..2).filter(|code| !code.contains(|it: char| it.is_lowercase() || it == '+'));
        matches!(code.map(|code| u8::from_str_radix(code, 16)), Some(Ok(0..0x20 | b'"')))
    };
    if name.contains(['\\', '"']) || name.split('%').skip(1).any(is_escape) {
        return Err(ApiError::invalid(format!(
            "the name {name:.300} may have an escaped quote, backslash or control character, which cannot be \
             told in an upload of several files; write that file by itself"
        )));
    }
    Ok(name)
}
