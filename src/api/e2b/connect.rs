//! The Connect protocol, with JSON and no compression. Its unary calls are plain JSON requests.

use std::io;
use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::extract::{FromRequest, Request};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{Stream, StreamExt, TryStreamExt};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};
use tokio_util::codec::LengthDelimitedCodec;

use super::errors::inside_sandbox;
use crate::api::access::header;
use crate::api::error::{ApiError, Cause};
use crate::api::extract::{MAX_BODY, reader};
use crate::tools::parse_json;

const STREAM_TYPE: &str = "application/connect+json";
/// A frame has flags, and its length.
const FRAME_HEADER: usize = 5;
const LAST_FRAME: u8 = 2;
const KEEP_ALIVE: Duration = Duration::from_secs(20);

/// A call whose messages are in frames, both ways.
pub(super) struct Streaming {
    frames: BoxStream<'static, io::Result<Bytes>>,
    pub timeout: Option<Duration>,
}

impl<S: Sync> FromRequest<S> for Streaming {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &S) -> Result<Self, ApiError> {
        let timeout =
            header(request.headers(), "connect-timeout-ms").map(str::parse::<u32>).transpose();
        let timeout = timeout.map_err(|_| {
            ApiError::invalid("Connect-Timeout-Ms is not a number of up to 49 days")
        })?;
        let body = reader(request.into_body());
        let mut framing = LengthDelimitedCodec::builder();
        framing
            .length_field_offset(1)
            .length_adjustment(FRAME_HEADER as isize)
            .num_skip(0)
            .max_frame_length(MAX_BODY);
        let frames = framing.new_read(body).map_ok(Bytes::from).boxed();
        Ok(Self {
            frames,
            timeout: timeout.filter(|it| *it > 0).map(|it| Duration::from_millis(it.into())),
        })
    }
}

impl Streaming {
    pub async fn next<T: DeserializeOwned>(&mut self) -> Result<Option<T>, ApiError> {
        let frame = self.frames.try_next().await;
        match frame
            .map_err(|error| ApiError::invalid(format!("a frame cannot be read: {error}")))?
        {
            Some(frame) if frame[0] == 0 => Ok(Some(parse_json(&frame[FRAME_HEADER..])?)),
            Some(_) => Err(ApiError::invalid("a frame is compressed; send it plain")),
            None => Ok(None),
        }
    }

    pub async fn only<T: DeserializeOwned>(&mut self) -> Result<T, ApiError> {
        self.next().await?.ok_or_else(|| ApiError::invalid("the request has no message"))
    }

    /// It ends at the first error, or at the call's timeout. `keep_alive` is sent when `messages` is quiet.
    pub fn reply(
        self,
        keep_alive: Value,
        messages: impl Stream<Item = Result<Value, ApiError>> + Send + 'static,
    ) -> Response {
        let deadline = self.timeout.map(|timeout| Instant::now() + timeout);
        let keep_alive = frame(0, &keep_alive);
        let frames = stream::try_unfold(Some(messages.boxed()), move |messages| {
            let keep_alive = keep_alive.clone();
            async move {
                let Some(mut messages) = messages else { return Ok(None) };
                let quiet_until = Instant::now() + KEEP_ALIVE;
                let next = timeout_at(
                    deadline.map_or(quiet_until, |it| it.min(quiet_until)),
                    messages.next(),
                )
                .await;
                let error = match next {
                    _ if deadline.is_some_and(|it| Instant::now() >= it) => {
                        Some(timed_out("the call ran past its timeout"))
                    }
                    Ok(Some(Ok(message))) => return Ok(Some((frame(0, &message), Some(messages)))),
                    Err(_) => return Ok(Some((keep_alive, Some(messages)))),
                    // The SDKs then ask after the sandbox, and raise their own exception for its end.
                    Ok(Some(Err(error))) if error.cause == Cause::NoSandbox => {
                        return Err(io::Error::from(io::ErrorKind::ConnectionAborted));
                    }
                    Ok(last) => last.and_then(Result::err),
                };
                Ok(Some((last_frame(error), None)))
            }
        });
        ([(CONTENT_TYPE, STREAM_TYPE)], Body::from_stream(frames)).into_response()
    }
}

pub(super) fn timed_out(why: &str) -> ApiError {
    ApiError::new(StatusCode::GATEWAY_TIMEOUT, "deadline_exceeded", why)
}

fn frame(flags: u8, message: &Value) -> Bytes {
    let json = message.to_string();
    [&[flags][..], &(json.len() as u32).to_be_bytes(), json.as_bytes()].concat().into()
}

fn last_frame(error: Option<ApiError>) -> Bytes {
    frame(LAST_FRAME, &error.map_or(json!({}), |error| json!({ "error": describe(error).1 })))
}

fn describe(error: ApiError) -> (StatusCode, Value) {
    let error = inside_sandbox(error);
    let (status, code) = match (error.status.as_u16(), error.code()) {
        (_, code @ ("already_exists" | "canceled" | "deadline_exceeded" | "unimplemented")) => {
            (error.status, code)
        }
        (400, _) => (error.status, "invalid_argument"),
        (401, _) => (error.status, "unauthenticated"),
        (403, _) => (error.status, "permission_denied"),
        (404, _) => (error.status, "not_found"),
        (409, _) => (error.status, "aborted"),
        // The SDKs would call `resource_exhausted` a rate limit.
        (413 | 507, _) => (StatusCode::BAD_REQUEST, "failed_precondition"),
        (429, _) => (error.status, "resource_exhausted"),
        (502 | 503, _) => (StatusCode::SERVICE_UNAVAILABLE, "unavailable"),
        _ => (StatusCode::INTERNAL_SERVER_ERROR, "internal"),
    };
    (status, json!({ "code": code, "message": error.message() }))
}

pub(super) async fn shape_errors(request: Request, next: Next) -> Response {
    let is_streaming =
        header(request.headers(), "content-type").is_some_and(|it| it.starts_with(STREAM_TYPE));
    let mut response = next.run(request).await;
    match response.extensions_mut().remove() {
        None => response,
        error @ Some(_) if is_streaming => {
            ([(CONTENT_TYPE, STREAM_TYPE)], last_frame(error)).into_response()
        }
        Some(error) => {
            let (status, body) = describe(error);
            (status, Json(body)).into_response()
        }
    }
}
