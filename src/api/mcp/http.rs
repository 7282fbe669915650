//! MCP's streamable HTTP transport. Each account has sessions of its own.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use axum::Extension;
use axum::body::Body;
use axum::extract::Request;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use super::{Origin, Parked, Server};
use crate::api::client::Client;
use crate::api::error::ApiError;
use crate::api::extract::{MAX_BODY, Query};
use crate::sandbox::Error;
use crate::tools::{Account, PublicUrl};

/// For each account.
const MAX_SESSIONS: usize = 10_000;

/// By the account's name.
#[derive(Clone)]
pub struct Endpoints(Arc<HashMap<String, Endpoint>>);

struct Endpoint {
    service: StreamableHttpService<Server, LocalSessionManager>,
    sessions: Arc<LocalSessionManager>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Options {
    sandbox_id: Option<String>,
}

impl Endpoints {
    pub fn new<'a>(
        accounts: impl Iterator<Item = &'a Arc<Account>>,
        session_timeout: Duration,
    ) -> Self {
        let endpoint = |account: &Arc<Account>| {
            let (name, account, parked) =
                (account.belljar.account().into(), account.clone(), Parked::default());
            let converse = move || {
                Ok(Server {
                    account: account.clone(),
                    parked: parked.clone(),
                    stdio: None,
                    conversation: OnceLock::new(),
                })
            };
            let mut sessions = LocalSessionManager::default();
            sessions.session_config.keep_alive = Some(session_timeout);
            let sessions = Arc::new(sessions);
            // `Host` and `Origin` have been checked already, as for every route.
            let config = StreamableHttpServerConfig::default()
                .disable_allowed_hosts()
                .with_max_request_body_bytes(MAX_BODY);
            (
                name,
                Endpoint {
                    service: StreamableHttpService::new(converse, sessions.clone(), config),
                    sessions,
                },
            )
        };
        Self(Arc::new(accounts.map(endpoint).collect()))
    }
}

pub async fn serve(
    client: Client,
    public_url: PublicUrl,
    Query(Options { sandbox_id }): Query<Options>,
    Extension(endpoints): Extension<Endpoints>,
    Extension(stopping): Extension<CancellationToken>,
    mut request: Request,
) -> Result<Response, ApiError> {
    let Endpoint { service, sessions } = &endpoints.0[client.account()];
    if !request.headers().contains_key("mcp-session-id")
        && sessions.sessions.read().await.len() >= MAX_SESSIONS
    {
        let message =
            format!("the account has {MAX_SESSIONS} MCP sessions, which is the most; close some");
        return Err(Error::QuotaExceeded(message).into());
    }
    request.extensions_mut().insert(Origin { public_url, sandbox_id });
    let method = request.method().clone();
    let response = service.handle(request).await.map(Body::new);
    // The Python client takes rmcp's 202 for a failure, and says so.
    if method == Method::DELETE && response.status().is_success() {
        return Ok(StatusCode::NO_CONTENT.into_response());
    }
    if method != Method::GET {
        return Ok(response);
    }
    // It never ends by itself, and a stopping server would wait for it.
    Ok(response.map(|body| {
        Body::from_stream(body.into_data_stream().take_until(stopping.cancelled_owned()))
    }))
}
