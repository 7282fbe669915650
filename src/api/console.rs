//! Serves the console's files, which hold nothing of any account.

use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use axum::response::{IntoResponse, Response};
use include_dir::{Dir, include_dir};

use super::error::ApiError;
use super::extract::Path;

static FILES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/console");

/// With trusted types on and no policy, no string can become markup in the page, even by mistake.
const PAGE_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; \
    connect-src 'self'; frame-src 'self'; frame-ancestors 'none'; base-uri 'none'; form-action 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

/// For guests' HTML: no script runs there, and nothing is loaded.
const FRAME_POLICY: &str = "sandbox allow-same-origin; default-src 'none'; style-src 'unsafe-inline'; img-src data:; \
    frame-ancestors 'self'; base-uri 'none'; form-action 'none'";

pub(super) async fn page() -> Result<Response, ApiError> {
    file(Path("index.html".into())).await
}

pub(super) async fn file(Path(name): Path<String>) -> Result<Response, ApiError> {
    let missing = || ApiError::not_found(format!("the console has no file {name:.100}"));
    let contents = FILES.get_file(&name).ok_or_else(missing)?.contents();
    let content_type =
        format!("{}; charset=utf-8", mime_guess::from_path(&name).first_or_text_plain());
    let headers = [
        (CONTENT_TYPE, &*content_type),
        (CONTENT_SECURITY_POLICY, if name == "frame.html" { FRAME_POLICY } else { PAGE_POLICY }),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (REFERRER_POLICY, "same-origin"),
        (CACHE_CONTROL, "no-cache"),
    ];
    Ok((headers, contents).into_response())
}
