//! Sends what a guest wrote, so that a browser saves it and never runs it.

use axum::body::Body;
use axum::http::header::{
    CONTENT_DISPOSITION, CONTENT_LENGTH, CONTENT_SECURITY_POLICY, CONTENT_TYPE,
    X_CONTENT_TYPE_OPTIONS,
};
use axum::response::{IntoResponse, Response};
use futures_util::TryStreamExt;
use utoipa::ToSchema;

use crate::sandbox::{Error, Pieces};
use crate::tools::encoded;

#[derive(ToSchema)]
#[schema(value_type = String, format = Binary)]
#[expect(dead_code, reason = "it only describes a body")]
pub(super) struct Contents(Vec<u8>);

/// If the stream fails, the connection is cut, so no client takes what it has for the whole.
pub(super) fn attachment(name: &str, size: Option<u64>, stream: Pieces) -> Response {
    // For clients such as curl, which read only the older form.
    let plain = name.replace(|it| !matches!(it, ' '..='~') || "\"\\%;".contains(it), "_");
    let disposition =
        format!("attachment; filename=\"{plain}\"; filename*=UTF-8''{}", encoded(name));
    let headers = [
        (CONTENT_TYPE, mime_guess::from_path(name).first_or_octet_stream().to_string()),
        (CONTENT_DISPOSITION, disposition),
        (X_CONTENT_TYPE_OPTIONS, "nosniff".into()),
        (CONTENT_SECURITY_POLICY, "sandbox; default-src 'none'".into()),
    ];
    let stream = stream.inspect_err(|error| match error {
        // Its path is the guest's.
        Error::File { cause, .. } => tracing::error!("a download was cut off: {cause}"),
        other => tracing::error!("a download was cut off: {other}"),
    });
    (headers, size.map(|size| [(CONTENT_LENGTH, size)]), Body::from_stream(stream)).into_response()
}
