//! Puts errors into the shapes from which the SDKs choose their exceptions.

use axum::Json;
use axum::http::StatusCode;
use axum::http::header::{RETRY_AFTER, X_CONTENT_TYPE_OPTIONS};
use axum::response::{IntoResponse, Response};
use hyper::ext::ReasonPhrase;
use serde_json::{Value, json};

use crate::api::error::{ApiError, Cause};
use crate::vfs::FsError;

/// The SDKs look for these words, to tell this from a network's fault.
pub(super) fn unavailable(why: &str) -> ApiError {
    let message = format!("a running sandbox was not found: {why}");
    ApiError::new(StatusCode::BAD_GATEWAY, "unavailable", message)
}

/// As traffic to a sandbox has it, where 404 would mean that only a file or a context is missing.
pub(super) fn inside_sandbox(error: ApiError) -> ApiError {
    let (status, message) = (error.status, error.message());
    match error.cause {
        Cause::NoSandbox => unavailable(message),
        Cause::File(FsError::DiskQuota | FsError::FileQuota | FsError::AccountFull) => {
            ApiError::new(StatusCode::INSUFFICIENT_STORAGE, "storage_full", message)
        }
        Cause::File(FsError::Denied) => {
            let hint =
                "nothing can be changed outside /home/user, /tmp and /opt, nor against a mode";
            ApiError::new(status, "denied", format!("{message}; {hint}"))
        }
        Cause::File(_) | Cause::Other => error,
    }
}

/// The SDKs' `pause` reads a 409 as "already paused", and would pass over this.
fn status_of(error: &ApiError) -> StatusCode {
    match error.code() {
        "rolled_back" => StatusCode::INTERNAL_SERVER_ERROR,
        _ => error.status,
    }
}

pub(super) fn body_of(error: &ApiError) -> Value {
    json!({ "code": status_of(error).as_u16(), "message": error.message() })
}

fn json(error: &ApiError) -> Response {
    // The SDKs would otherwise also try a full quota again, and a sandbox that is gone.
    let retry = match error.status {
        StatusCode::SERVICE_UNAVAILABLE => (RETRY_AFTER.as_str(), "2"),
        _ => ("should-retry", "false"),
    };
    (status_of(error), [retry], Json(body_of(error))).into_response()
}

pub(super) async fn as_json(mut response: Response) -> Response {
    response.extensions_mut().remove().map_or(response, |error| json(&error))
}

pub(super) async fn as_files_json(mut response: Response) -> Response {
    response.extensions_mut().remove().map_or(response, |error| json(&inside_sandbox(error)))
}

pub(super) async fn as_text(mut response: Response) -> Response {
    let Some(error) = response.extensions_mut().remove().map(inside_sandbox) else {
        return response;
    };
    let (status, message) = (status_of(&error), error.message().to_owned());
    // But for these two, npm's SDK shows only the status line.
    let is_body_shown = matches!(status, StatusCode::NOT_FOUND | StatusCode::BAD_GATEWAY);
    let line = format!("{message:.300}").replace(|it| !matches!(it, ' '..='~'), "?");
    let line = ReasonPhrase::try_from(line).ok().filter(|_| !is_body_shown).map(axum::Extension);
    (status, line, [(X_CONTENT_TYPE_OPTIONS, "nosniff")], message).into_response()
}
