//! Routes for the interpreter's contexts.

use axum::http::StatusCode;
use axum::{Extension, Json};
use futures_util::TryFutureExt;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::api::client::Client;
use crate::api::error::ApiError;
use crate::api::extract::{Body, Path};
use crate::sandbox::{GuestPath, Language, Notebook, Sandbox};

#[derive(Deserialize)]
pub(super) struct Creation {
    language: Option<String>,
    cwd: Option<String>,
}

/// The error is a 404, since npm's SDK shows the text of no other.
pub(super) fn language_named(name: Option<&str>) -> Result<Language, ApiError> {
    match &*name.unwrap_or_default().trim().to_lowercase() {
        "" | "python" => Ok(Language::Python),
        "js" | "javascript" => Ok(Language::Javascript),
        "ts" | "typescript" => Ok(Language::Typescript),
        "bash" => Ok(Language::Bash),
        other => Err(ApiError::not_found(format!(
            "belljar has no {other:.100}: it runs python, javascript, typescript and bash, in WebAssembly"
        ))),
    }
}

fn description(Notebook { id, language, folder, .. }: Notebook) -> Value {
    json!({ "id": id, "language": language, "cwd": folder })
}

pub(super) async fn create(
    client: Client,
    Extension(sandbox): Extension<Sandbox>,
    Body(Creation { language, cwd }): Body<Creation>,
) -> Result<Json<Value>, ApiError> {
    let language = language_named(language.as_deref())?;
    let folder = GuestPath::new(&cwd.unwrap_or_default())?;
    let arguments = json!({ "language": language, "path": folder.as_str() });
    let adding = sandbox.add_notebook(language, folder).map_ok(description);
    Ok(Json(client.recorded(Some(&sandbox), "create_context", arguments, adding).await?))
}

pub(super) async fn list(Extension(sandbox): Extension<Sandbox>) -> Result<Json<Value>, ApiError> {
    Ok(Json(sandbox.notebooks().await?.into_iter().map(description).collect()))
}

pub(super) async fn restart(
    client: Client,
    Extension(sandbox): Extension<Sandbox>,
    Path(id): Path<String>,
) -> Result<StatusCode, ApiError> {
    let restarting = sandbox.restart_notebook(&id);
    client.recorded(Some(&sandbox), "restart_context", json!({ "id": id }), restarting).await?;
    Ok(StatusCode::NO_CONTENT)
}

pub(super) async fn remove(
    client: Client,
    Extension(sandbox): Extension<Sandbox>,
    Path(id): Path<String>,
) -> Result<StatusCode, ApiError> {
    let removing = sandbox.remove_notebook(&id);
    client.recorded(Some(&sandbox), "delete_context", json!({ "id": id }), removing).await?;
    Ok(StatusCode::NO_CONTENT)
}
