//! Who may call: anyone with an account's key or, when there are none, programs on this machine.
//!
//! A web page in the operator's browser is also on this machine. It cannot forge `Host` or
//! `Origin`, so those give it away, even when its own name resolves to loopback.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::Next;
use axum::response::Response;

use super::error::ApiError;
use crate::tools::Account;

/// These say nothing of any sandbox, and neither probes nor a browser's first request carry a key.
const PUBLIC: [&str; 4] = ["/healthz", "/readyz", "/openapi.json", "/"];
const CONSOLE: &str = "/console/";

/// An address under these is its own key.
const SECRET_PATHS: [&str; 2] = ["/artifacts/", "/uploads/"];

/// Each account with its keys. If none has any, every caller is the first.
#[derive(Clone)]
pub struct Access(Arc<[(Arc<Account>, Vec<blake3::Hash>)]>);

impl Access {
    /// Keys are held as hashes, which compare in constant time.
    pub fn new(accounts: impl Iterator<Item = (Arc<Account>, Vec<String>)>) -> Self {
        let hashed =
            |keys: Vec<String>| keys.iter().map(|key| blake3::hash(key.as_bytes())).collect();
        Self(accounts.map(|(account, keys)| (account, hashed(keys))).collect())
    }

    pub fn accounts(&self) -> impl Iterator<Item = &Arc<Account>> {
        self.0.iter().map(|(account, _)| account)
    }

    fn is_open(&self) -> bool {
        self.0.iter().all(|(_, keys)| keys.is_empty())
    }

    /// For a request that has a credential other than a key.
    pub(super) fn check_origin(&self, headers: &HeaderMap) -> Result<(), ApiError> {
        if self.is_open() { check_local(headers) } else { Ok(()) }
    }

    /// None unless someone can call as that account.
    pub(super) fn named(&self, name: &str) -> Option<Arc<Account>> {
        let with_keys = self.0.iter().filter(|(_, keys)| !keys.is_empty()).map(|(it, _)| it);
        let mut callable = with_keys.chain(self.accounts().take(self.is_open().into()));
        callable.find(|account| account.belljar.account() == name).cloned()
    }

    fn holder_of_key(&self, headers: &HeaderMap) -> Option<&Arc<Account>> {
        let bearer =
            header(headers, AUTHORIZATION.as_str()).and_then(|value| value.split_once(' '));
        let bearer =
            bearer.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, key)| key);
        let offered = bearer.into_iter().chain(header(headers, "x-api-key"));
        let mut hashes = offered.map(|key| blake3::hash(key.trim().as_bytes()));
        hashes
            .find_map(|hash| self.0.iter().find(|(_, keys)| keys.contains(&hash)))
            .map(|(account, _)| account)
    }
}

pub(super) async fn guard(
    State(access): State<Access>,
    mut request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    let (path, headers) = (request.uri().path(), request.headers());
    let account = if SECRET_PATHS.iter().any(|start| path.starts_with(start)) {
        None
    } else if access.is_open() {
        check_local(headers)?;
        access.accounts().next()
    } else if PUBLIC.contains(&path) || path.starts_with(CONSOLE) {
        None
    } else {
        Some(access.holder_of_key(headers).ok_or_else(ApiError::unauthorized)?)
    };
    if let Some(account) = account {
        request.extensions_mut().insert(account.clone());
    }
    Ok(next.run(request).await)
}

fn check_local(headers: &HeaderMap) -> Result<(), ApiError> {
    let forbidden = |message| Err(ApiError::new(StatusCode::FORBIDDEN, "forbidden", message));
    let Some(host) = header(headers, HOST.as_str()).filter(|host| is_loopback(host)) else {
        return forbidden(
            "without API keys, the Host header must be localhost or a loopback address; to serve other \
             names, set BELLJAR_API_KEYS",
        );
    };
    if headers.get_all(ORIGIN).iter().any(|origin| *origin != format!("http://{host}")) {
        return forbidden(
            "without API keys, web pages from another Origin may not call this server",
        );
    }
    Ok(())
}

fn is_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost")
            || name.parse().is_ok_and(|address: IpAddr| address.is_loopback())
    })
}

pub(super) fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}
