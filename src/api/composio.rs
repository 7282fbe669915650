//! What Composio's SDKs call to list and execute the code interpreter's actions.

use axum::body::{Body as Stream, HttpBody};
use axum::extract::State;
use axum::routing::{any, get, post, put};
use axum::{Extension, Json, Router};
use bytes::Bytes;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::client::{Anyone, Client};
use super::error::ApiError;
use super::extract::{Body, PageSize, Path, Query, reader};
use crate::tools::{
    Answer, Call, Caller, DefaultSandbox, Definition, Place, PublicUrl, TOOLS, Toolkit,
};

const TOOLKIT: &str = "codeinterpreter";
/// Composio's own mark for an action that has only one.
const VERSION: &str = "00000000_00";

#[derive(Deserialize)]
struct Filter {
    toolkit_slug: Option<String>,
    tool_slugs: Option<String>,
    #[serde(alias = "search")]
    query: Option<String>,
    limit: Option<PageSize>,
}

#[derive(Deserialize)]
struct Execution {
    arguments: Option<Box<RawValue>>,
}

pub(super) fn router() -> Router<Anyone> {
    let routes = Router::new()
        .route("/tools", get(list))
        .route("/tools/{slug}", get(describe))
        .route("/tools/execute/{slug}", post(execute))
        .route("/files/upload/request", post(request_upload))
        .route("/{*rest}", any(async || {
            ApiError::not_found("of Composio's API, belljar only lists and executes the CODEINTERPRETER actions".into())
        }));
    Router::new()
        .nest("/api/v3", routes.clone())
        .nest("/api/v3.1", routes)
        .route("/uploads/{id}", put(upload))
}

fn actions() -> impl Iterator<Item = &'static Definition> {
    TOOLS.iter().filter(|tool| tool.toolkit == Toolkit::CodeInterpreter)
}

fn action(slug: &str) -> Result<&'static Definition, ApiError> {
    actions().find(|action| action.name.eq_ignore_ascii_case(slug)).ok_or_else(|| {
        ApiError::not_found(format!(
            "there is no action {slug:.100}; belljar has only the five of CODEINTERPRETER"
        ))
    })
}

/// The SDKs move files that are so marked by URL, and refuse any URL that is not public.
fn description(action: &Definition, has_public_url: bool) -> Value {
    let (mut input, mut data) =
        (Value::from(action.input_schema(false)), json!({ "type": "object" }));
    if let Some(file) = input["properties"].get_mut("file").filter(|_| has_public_url) {
        file["file_uploadable"] = true.into();
    }
    if action.name == "CODEINTERPRETER_GET_FILE_CMD" {
        let text = json!({ "type": "string" });
        let parts = json!({ "name": text, "mimetype": text, "content": text, "s3url": text });
        data["properties"] = json!({ "file": { "type": "object", "properties": parts, "file_downloadable": has_public_url } });
    }
    let fields =
        json!({ "data": data, "error": { "type": "string" }, "successful": { "type": "boolean" } });
    let name = action.name.trim_start_matches("CODEINTERPRETER_").replace('_', " ").to_lowercase();
    json!({
        "slug": action.name, "name": name, "description": action.description, "input_parameters": input,
        "output_parameters": { "type": "object", "properties": fields, "required": ["data", "successful"] },
        "toolkit": { "slug": TOOLKIT, "name": TOOLKIT, "logo": "" },
        "version": VERSION, "available_versions": [VERSION], "no_auth": true, "scopes": [], "tags": [], "is_deprecated": false,
        "deprecated": {
            "displayName": name, "version": VERSION, "available_versions": [VERSION], "is_deprecated": false,
            "toolkit": { "logo": "" },
        },
    })
}

async fn list(
    Extension(public_url): Extension<Option<PublicUrl>>,
    Query(filter): Query<Filter>,
) -> Result<Json<Value>, ApiError> {
    let items = |list: &Option<String>| {
        let items =
            list.iter().flat_map(|list| list.split(',')).map(str::trim).filter(|it| !it.is_empty());
        Vec::from_iter(items.map(str::to_lowercase))
    };
    // An agent that was quietly given fewer tools than it asked for would fail far from the cause.
    if let Some(other) = items(&filter.toolkit_slug).into_iter().find(|toolkit| toolkit != TOOLKIT)
    {
        return Err(ApiError::not_found(format!(
            "there is no toolkit {other:.100}; belljar has only {TOOLKIT}"
        )));
    }
    let mut found =
        items(&filter.tool_slugs).iter().map(|slug| action(slug)).collect::<Result<Vec<_>, _>>()?;
    if found.is_empty() {
        found.extend(actions());
    }
    if let Some(query) = filter.query.filter(|query| !query.trim().is_empty()) {
        let matches = |action: &&Definition| {
            let text = format!("{} {}", action.name, action.description).to_lowercase();
            query.to_lowercase().split_whitespace().filter(|word| text.contains(word)).count()
        };
        found.retain(|action| matches(action) > 0);
        found.sort_by_cached_key(|action| std::cmp::Reverse(matches(action)));
    }
    found.truncate(filter.limit.unwrap_or_default().get());
    let items =
        Vec::from_iter(found.into_iter().map(|action| description(action, public_url.is_some())));
    Ok(Json(
        json!({ "total_items": items.len(), "total_pages": 1, "current_page": 1, "next_cursor": null, "items": items }),
    ))
}

async fn describe(
    Extension(public_url): Extension<Option<PublicUrl>>,
    Path(slug): Path<String>,
) -> Result<Json<Value>, ApiError> {
    Ok(Json(description(action(&slug)?, public_url.is_some())))
}

async fn execute(
    client: Client,
    Extension(operators_url): Extension<Option<PublicUrl>>,
    public_url: PublicUrl,
    Path(slug): Path<String>,
    Body(Execution { arguments }): Body<Execution>,
) -> Result<Json<Value>, ApiError> {
    let arguments = arguments.map_or_else(|| "{}".into(), Box::<str>::from);
    if !arguments.starts_with('{') {
        return Err(ApiError::invalid("arguments must be a JSON object"));
    }
    let caller = Caller {
        account: client.account,
        via: "composio",
        public_url,
        is_url_fleeting: false,
        wants_file_urls: operators_url.is_some(),
        default_sandbox: DefaultSandbox::None,
    };
    let call =
        Call::new(caller, action(&slug)?, Bytes::from(arguments.into_string()), Place::default());
    let Answer { data, error } = call.answer().await;
    let mut reply = json!({ "successful": error.is_none(), "error": error });
    reply["data"] = data;
    Ok(Json(reply))
}

async fn request_upload(client: Client, base: PublicUrl) -> Result<Json<Value>, ApiError> {
    let id = client.expect_file().await?;
    let url = format!("{}/uploads/{id}", base.as_str());
    Ok(Json(json!({
        "id": id, "key": id, "type": "new", "new_presigned_url": url, "newPresignedUrl": url,
        "metadata": { "storage_backend": "s3" },
    })))
}

async fn upload(
    State(Anyone(belljar)): State<Anyone>,
    Path(id): Path<String>,
    body: Stream,
) -> Result<(), ApiError> {
    let size = body.size_hint().exact();
    Ok(belljar.receive_file(&id, size, reader(body)).await?)
}
