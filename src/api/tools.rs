//! Routes that list and call the tools.

use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::{IntoParams, ToSchema};

use super::error::ApiError;
use super::extract::{JsonObject, Path, Query};
use crate::sandbox::Belljar;
use crate::tools::{Definition, Envelope, TOOLS};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Listing {
    /// The model API that the definitions are for. By default `anthropic`.
    #[param(inline)]
    format: Option<Format>,
}

#[derive(Clone, Copy, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum Format {
    Anthropic,
    Openai,
}

#[derive(Serialize, ToSchema)]
pub(super) struct ToolList {
    #[schema(value_type = Vec<Object>)]
    tools: Vec<Value>,
}

/// List the tools, ready to pass to a model
#[utoipa::path(
    get, path = "/v1/tools", operation_id = "list_tools", tag = "tools", params(Listing),
    responses((status = OK, body = ToolList, description = "Every tool")),
)]
pub(super) async fn list(Query(listing): Query<Listing>) -> Json<ToolList> {
    let describe = |tool: &Definition| {
        let (name, description, schema) = (tool.name, tool.description, tool.input_schema());
        match listing.format.unwrap_or(Format::Anthropic) {
            Format::Anthropic => {
                json!({ "name": name, "description": description, "input_schema": schema })
            }
            Format::Openai => json!({
                "type": "function",
                "function": { "name": name, "description": description, "parameters": schema },
            }),
        }
    };
    Json(ToolList { tools: TOOLS.iter().map(describe).collect() })
}

/// Call a tool with a model's arguments
#[utoipa::path(
    post, path = "/v1/tools/{name}", operation_id = "call_tool", tag = "tools", params(("name" = String, Path)),
    request_body = Object,
    responses((status = OK, body = Envelope, description = "What came of it, bad arguments included")),
)]
pub(super) async fn call(
    State(belljar): State<Belljar>,
    Path(name): Path<String>,
    JsonObject(arguments): JsonObject,
) -> Result<Json<Envelope>, ApiError> {
    let Some(tool) = TOOLS.iter().find(|tool| tool.name == name) else {
        return Err(ApiError::not_found(format!(
            "there is no tool {name:.100}; GET /v1/tools lists them"
        )));
    };
    Ok(Json(tool.call(belljar, &arguments).await))
}
