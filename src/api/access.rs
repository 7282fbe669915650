//! Who may call: anyone with a key or, when there are none, programs on this machine.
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

/// These say nothing of any sandbox, and probes carry no key.
const PUBLIC: [&str; 3] = ["/healthz", "/readyz", "/openapi.json"];

/// An artifact's address is its own key.
const ARTIFACTS: &str = "/artifacts/";

/// Keys are held as hashes, which compare in constant time.
#[derive(Clone)]
pub struct Access(Arc<[blake3::Hash]>);

impl Access {
    /// # Errors
    /// If a key could not be sent in a header, or others could reach a server that has no keys.
    pub fn new(keys: &[String], address: IpAddr) -> Result<Self, String> {
        if keys.iter().any(|key| key.is_empty() || !key.bytes().all(|byte| byte.is_ascii_graphic()))
        {
            return Err(
                "an API key is empty, or has a space or a character that is not ASCII".into()
            );
        }
        if keys.is_empty() && !address.is_loopback() {
            return Err(format!(
                "refusing to listen on {address} without API keys, since anyone who can reach it could run \
                 code; set BELLJAR_API_KEYS, or listen on 127.0.0.1"
            ));
        }
        Ok(Self(keys.iter().map(|key| blake3::hash(key.as_bytes())).collect()))
    }

    fn check_key(&self, headers: &HeaderMap) -> Result<(), ApiError> {
        let bearer =
            header(headers, AUTHORIZATION.as_str()).and_then(|value| value.split_once(' '));
        let bearer =
            bearer.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, key)| key);
        let mut offered = bearer.into_iter().chain(header(headers, "x-api-key"));
        if offered.any(|key| self.0.contains(&blake3::hash(key.trim().as_bytes()))) {
            return Ok(());
        }
        let message = "the API key is missing or wrong; send it as `Authorization: Bearer KEY` or `X-API-Key: KEY`";
        Err(ApiError::new(StatusCode::UNAUTHORIZED, "unauthorized", message))
    }
}

pub(super) async fn guard(
    State(access): State<Access>,
    request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    let path = request.uri().path();
    if path.starts_with(ARTIFACTS) {
        return Ok(next.run(request).await);
    }
    if access.0.is_empty() {
        check_local(request.headers())?;
    } else if !PUBLIC.contains(&path) {
        access.check_key(request.headers())?;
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

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}
