//! Takes requests apart, failing in the API's own error shape.

use axum::body::HttpBody;
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use bytes::Bytes;
use futures_util::TryStreamExt;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use tokio::io::AsyncBufRead;
use tokio_util::io::StreamReader;

use super::error::ApiError;
use crate::sandbox::Error;

pub(super) const MAX_BODY: usize = 64 << 20;
const DEFAULT_PAGE: usize = 1000;
pub(super) const MAX_PAGE: usize = 10_000;

/// For a body that is taken in as it comes.
pub(super) fn reader(body: axum::body::Body) -> impl AsyncBufRead {
    StreamReader::new(TryStreamExt::map_err(body.into_data_stream(), std::io::Error::other))
}

/// A body that is one JSON object, whatever its `Content-Type`. An empty one is `{}`.
pub(super) struct JsonObject(pub Bytes);

impl<S: Sync> FromRequest<S> for JsonObject {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &S) -> Result<Self, ApiError> {
        let too_large = || {
            Error::TooLarge(format!(
                "the body is over {MAX_BODY} bytes; upload large files with PUT /v1/sandboxes/{{id}}/files/{{path}}"
            ))
        };
        if request.body().size_hint().lower() > MAX_BODY as u64 {
            return Err(too_large().into());
        }
        let body = match Limited::new(request.into_body(), MAX_BODY).collect().await {
            Ok(body) => body.to_bytes(),
            Err(error) if error.is::<LengthLimitError>() => return Err(too_large().into()),
            Err(error) => return Err(ApiError::invalid(format!("the body broke off: {error}"))),
        };
        let json = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&body).trim_ascii_end();
        if json.is_empty() {
            return Ok(Self(Bytes::from_static(b"{}")));
        }
        serde_json::from_slice::<IgnoredAny>(json)
            .map_err(|error| ApiError::invalid(format!("the body is not valid JSON: {error}")))?;
        if !json.ends_with(b"}") {
            return Err(ApiError::invalid("the body must be a JSON object"));
        }
        Ok(Self(body.slice_ref(json)))
    }
}

pub(super) struct Body<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequest<S> for Body<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, state: &S) -> Result<Self, ApiError> {
        let JsonObject(json) = JsonObject::from_request(request, state).await?;
        Ok(Self(crate::tools::parse_json(&json)?))
    }
}

pub(super) struct Path<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for Path<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, ApiError> {
        let path = axum::extract::Path::from_request_parts(parts, state).await;
        path.map(|path| Self(path.0)).map_err(|rejection| ApiError::invalid(rejection.body_text()))
    }
}

pub(super) struct Query<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        let query = axum::extract::Query::try_from_uri(&parts.uri);
        query
            .map(|query| Self(query.0))
            .map_err(|rejection| ApiError::invalid(rejection.body_text()))
    }
}

/// So that an option such as `?overwrite=false` is refused, and not ignored.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct NoOptions {}

/// How many items a page may have, from 1 to 10000. By default 1000.
#[derive(Clone, Copy, Deserialize, utoipa::ToSchema)]
#[serde(try_from = "i64")]
pub(super) struct PageSize(usize);

impl Default for PageSize {
    fn default() -> Self {
        Self(DEFAULT_PAGE)
    }
}

impl TryFrom<i64> for PageSize {
    type Error = String;

    fn try_from(limit: i64) -> Result<Self, String> {
        let size = usize::try_from(limit).ok().filter(|size| (1..=MAX_PAGE).contains(size));
        size.map(Self).ok_or_else(|| format!("limit is {limit}; use 1 to {MAX_PAGE}"))
    }
}

#[derive(Deserialize, utoipa::IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Paging {
    #[param(inline)]
    pub limit: Option<PageSize>,
    /// The `next` of the page before.
    pub after: Option<String>,
}

impl Paging {
    pub fn limit(&self) -> usize {
        self.limit.unwrap_or_default().get()
    }
}

impl PageSize {
    pub fn get(self) -> usize {
        self.0
    }

    /// How many to fetch: one more than a page, to learn whether there is another.
    pub fn with_lookahead(self) -> usize {
        self.0 + 1
    }

    /// Cuts what was fetched down to a page, and gives the `after` of the next one.
    pub fn cut<T>(self, items: &mut Vec<T>, key: impl Fn(&T) -> String) -> Option<String> {
        let has_more = items.len() > self.0;
        items.truncate(self.0);
        items.last().filter(|_| has_more).map(key)
    }
}
