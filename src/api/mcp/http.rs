//! MCP's streamable HTTP transport. Each account has sessions of its own.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use axum::Extension;
use axum::body::Body;
use axum::extract::Request;
use axum::http::{HeaderValue, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use parking_lot::Mutex;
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
    /// For each session that has a request under way, what ends those.
    endings: Mutex<HashMap<Option<HeaderValue>, Weak<CancellationToken>>>,
}

impl Endpoint {
    fn ending_of(&self, session: Option<&HeaderValue>) -> Arc<CancellationToken> {
        let mut endings = self.endings.lock();
        endings.retain(|_, ending| ending.strong_count() > 0);
        let known = endings.entry(session.cloned()).or_default();
        let ending = known.upgrade().unwrap_or_default();
        *known = Arc::downgrade(&ending);
        ending
    }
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
                    endings: Mutex::default(),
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
    let (endpoint, session) =
        (&endpoints.0[client.account()], request.headers().get("mcp-session-id"));
    let (Endpoint { service, sessions, .. }, ended) = (endpoint, endpoint.ending_of(session));
    if session.is_none() && sessions.sessions.read().await.len() >= MAX_SESSIONS {
        let message =
            format!("the account has {MAX_SESSIONS} MCP sessions, which is the most; close some");
        return Err(Error::QuotaExceeded(message).into());
    }
    let sandbox_id = sandbox_id.filter(|id| !id.is_empty());
    let origin =
        Origin { public_url, sandbox_id, ended: ended.clone(), span: tracing::Span::current() };
    request.extensions_mut().insert(origin);
    let method = request.method().clone();
    let response = service.handle(request).await.map(Body::new);
    if method == Method::DELETE && response.status().is_success() {
        ended.cancel();
        // The Python client takes rmcp's 202 for a failure, and says so.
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
