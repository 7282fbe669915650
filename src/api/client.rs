//! Who is calling, and the record of their calls in the event stream.

use std::ops::Deref;
use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use serde::Serialize;
use serde_json::Value;

use super::error::ApiError;
use crate::sandbox::events::Recording;
use crate::sandbox::{Belljar, Sandbox};
use crate::tools::Account;

/// It finds only its account's things.
pub(super) struct Client {
    pub account: Arc<Account>,
    /// Only a label for events, so a caller may claim to be the console.
    pub via: &'static str,
}

/// The label of calls to another interface's routes.
#[derive(Clone, Copy)]
pub(super) struct Via(pub &'static str);

/// For the routes that need no key, and so belong to no account.
#[derive(Clone)]
pub(super) struct Anyone(pub Belljar);

impl<S: Sync> FromRequestParts<S> for Client {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        let account = parts.extensions.get().cloned().ok_or_else(ApiError::unauthorized)?;
        let is_console = parts.headers.get("belljar-client").is_some_and(|name| name == "console");
        let usual = if is_console { "console" } else { "http" };
        Ok(Self { account, via: parts.extensions.get().map_or(usual, |Via(via)| via) })
    }
}

impl Deref for Client {
    type Target = Belljar;

    fn deref(&self) -> &Belljar {
        &self.account.belljar
    }
}

impl Client {
    pub fn begin(&self, sandbox: Option<&Sandbox>, name: &str, arguments: Value) -> Recording {
        self.record(sandbox, self.via, name, arguments.to_string().as_bytes())
    }

    pub async fn recorded<T: Serialize>(
        &self,
        sandbox: Option<&Sandbox>,
        name: &str,
        arguments: Value,
        call: impl Future<Output = Result<T, impl Into<ApiError>>>,
    ) -> Result<T, ApiError> {
        let recording = self.begin(sandbox, name, arguments);
        end(&recording, call.await)
    }
}

pub(super) fn end<T: Serialize>(
    recording: &Recording,
    outcome: Result<T, impl Into<ApiError>>,
) -> Result<T, ApiError> {
    outcome.map_err(|error| fail(recording, error)).inspect(|reply| recording.end(reply, None))
}

pub(super) fn fail(recording: &Recording, error: impl Into<ApiError>) -> ApiError {
    let error = error.into();
    recording.end(&(), Some(error.message()));
    error
}
