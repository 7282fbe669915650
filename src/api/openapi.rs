//! The OpenAPI document, generated from the routes' own types.

mod bounds;

use axum::Json;
use serde_json::{Value, json};
use utoipa::OpenApi;
use utoipa::openapi::security::{ApiKey, ApiKeyValue, Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{Content, Ref, ResponseBuilder};

use super::error::ApiError;
use super::{
    account, approvals, artifacts, checkpoints, events, files, health, metrics, run, sandboxes,
    tools, turns,
};

#[derive(OpenApi)]
#[openapi(
    info(title = "belljar", description = "A code sandbox for AI agents. Durations are seconds, and sizes are bytes."),
    paths(
        sandboxes::create, sandboxes::list, sandboxes::get, sandboxes::update, sandboxes::delete,
        sandboxes::delete_context, sandboxes::pause,
        checkpoints::create, checkpoints::of_sandbox, checkpoints::restore, checkpoints::list, checkpoints::get,
        checkpoints::delete, checkpoints::archive,
        artifacts::publish, artifacts::list, artifacts::get, artifacts::delete, artifacts::download,
        run::in_sandbox, run::once, files::get, files::put, files::delete, tools::list, tools::call,
        turns::begin, turns::end, events::of_sandbox, events::of_account, approvals::list, approvals::answer, account::get,
        health::alive, health::ready, metrics::scrape,
    ),
    components(schemas(ApiError)),
    security((), ("bearer" = []), ("header" = [])),
)]
struct Document;

pub(super) async fn document() -> Json<Value> {
    let mut document = Document::openapi();
    let components = document.components.get_or_insert_default();
    components
        .add_security_scheme("bearer", SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)));
    components.add_security_scheme(
        "header",
        SecurityScheme::ApiKey(ApiKey::Header(ApiKeyValue::new("X-API-Key"))),
    );

    let error = Content::new(Some(Ref::from_schema_name("Error")));
    let error = ResponseBuilder::new()
        .description("The call was not carried out")
        .content("application/json", error)
        .build();
    for item in document.paths.paths.values_mut() {
        for operation in
            [&mut item.get, &mut item.put, &mut item.post, &mut item.patch, &mut item.delete]
                .into_iter()
                .flatten()
        {
            operation.responses.responses.insert("default".into(), error.clone().into());
        }
    }
    let mut document = json!(document);
    bounds::add_to(&mut document);
    Json(document)
}
