//! Routes that list and call the tools.

use axum::Json;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::{IntoParams, ToSchema};

use super::client::Client;
use super::error::ApiError;
use super::extract::{JsonObject, Path, Query};
use crate::tools::{
    Call, Caller, DefaultSandbox, Definition, Envelope, Place, PublicUrl, TOOLS, Toolkit,
};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Listing {
    /// The model API that the definitions are for. By default `anthropic`.
    #[param(inline)]
    format: Option<Format>,
    /// Only the tools of this one. Each is enough for a model by itself.
    #[param(inline)]
    toolkit: Option<Toolkit>,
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
    responses((status = OK, body = ToolList, description = "Those that are on")),
)]
pub(super) async fn list(client: Client, Query(listing): Query<Listing>) -> Json<ToolList> {
    let describe = |tool: &Definition| {
        let (name, description, schema) = (tool.name, tool.description, tool.input_schema(false));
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
    let tools =
        client.account.tools().filter(|tool| listing.toolkit.is_none_or(|it| it == tool.toolkit));
    Json(ToolList { tools: tools.map(describe).collect() })
}

/// Call a tool with a model's arguments
#[utoipa::path(
    post, path = "/v1/tools/{name}", operation_id = "call_tool", tag = "tools", params(("name" = String, Path)),
    request_body = Option<Object>,
    responses((status = OK, body = Envelope, description = "What came of it, bad arguments included")),
)]
pub(super) async fn call(
    client: Client,
    Path(name): Path<String>,
    public_url: PublicUrl,
    JsonObject(arguments): JsonObject,
) -> Result<Json<Envelope>, ApiError> {
    let Some(tool) = TOOLS.iter().find(|tool| tool.name == name) else {
        return Err(ApiError::not_found(format!(
            "there is no tool {name:.100}; GET /v1/tools lists them"
        )));
    };
    let caller = Caller {
        account: client.account,
        via: "tools",
        public_url,
        is_url_fleeting: false,
        wants_file_urls: false,
        default_sandbox: DefaultSandbox::None,
    };
    Ok(Json(Call::new(caller, tool, arguments, Place::default()).answer().await.into()))
}
