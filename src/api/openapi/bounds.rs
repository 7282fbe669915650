//! What the server accepts, where a route's types say too little or too much.
//!
//! `tools/fuzz_api.py` sends each bound and the value past it, so these cannot drift from the checks.

use serde_json::{Value, json};

use crate::api::extract::MAX_PAGE;
use crate::sandbox::{
    ExpiresIn, KeepAlive, Limits, MAX_CHECKPOINT_NAME, MAX_CONTEXT_NAME, Timeout,
};

/// Each schema, or each property of one, with the keywords that it lacks.
fn keywords() -> Vec<(&'static str, Value)> {
    let Limits { memory, output, processes, .. } = Limits::FLOORS;
    let env = json!({
        "propertyNames": { "type": "string", "pattern": r"^[^=\x00]+$" },
        "additionalProperties": { "type": "string", "pattern": r"^[^\x00]*$" },
    });
    vec![
        ("KeepAlive", json!({ "minimum": 0, "maximum": KeepAlive::MOST_SECONDS })),
        ("Timeout", json!({ "exclusiveMinimum": 0, "maximum": Timeout::MOST_SECONDS })),
        ("ExpiresIn", json!({ "exclusiveMinimum": 0, "maximum": ExpiresIn::MOST_SECONDS })),
        ("Fuel", json!({ "minimum": 1, "format": "uint64" })),
        ("LimitChanges/properties/memory", json!({ "minimum": memory })),
        ("LimitChanges/properties/output", json!({ "minimum": output })),
        ("LimitChanges/properties/processes", json!({ "minimum": processes })),
        ("CheckpointOptions/properties/name", json!({ "maxLength": MAX_CHECKPOINT_NAME })),
        ("RunRequest/properties/context", json!({ "minLength": 1, "maxLength": MAX_CONTEXT_NAME })),
        ("RunOnceRequest/properties/env", env.clone()),
        ("RunOnceRequest/properties/seed", unsigned()),
        ("SandboxOptions/properties/env", env),
        ("SandboxOptions/properties/seed", unsigned()),
        ("Sandbox/properties/seed", unsigned()),
    ]
}

/// utoipa calls a `u64` an `int64`, and a client that believed that could not read half of all seeds.
fn unsigned() -> Value {
    json!({ "format": "uint64", "maximum": u64::MAX })
}

fn extend(schema: &mut Value, keywords: Value) {
    if let (Value::Object(schema), Value::Object(keywords)) = (schema, keywords) {
        schema.extend(keywords);
    }
}

pub(super) fn add_to(document: &mut Value) {
    for (path, keywords) in keywords() {
        let schema = document.pointer_mut(&format!("/components/schemas/{path}"));
        extend(schema.expect("the document has that schema"), keywords);
    }
    let paths = document["paths"].as_object_mut().into_iter().flat_map(|it| it.values_mut());
    for operation in paths.filter_map(Value::as_object_mut).flat_map(|it| it.values_mut()) {
        let parameters = operation.get_mut("parameters").and_then(Value::as_array_mut);
        for parameter in parameters.into_iter().flatten() {
            let keywords = match parameter["name"].as_str() {
                Some("limit") => json!({ "minimum": 1, "maximum": MAX_PAGE }),
                Some("Last-Event-ID") => unsigned(),
                _ => continue,
            };
            extend(&mut parameter["schema"], keywords);
            refuse_null(&mut parameter["schema"]);
        }
        let content = operation.pointer_mut("/requestBody/content").and_then(Value::as_object_mut);
        content.into_iter().flatten().for_each(|(_, body)| refuse_null(&mut body["schema"]));
    }
}

/// utoipa takes a body or a header that may be left out for one that may be `null`.
fn refuse_null(schema: &mut Value) {
    if schema.pointer("/oneOf/1/type").is_some_and(|kind| kind == "null") {
        *schema = schema["oneOf"][0].take();
    } else if schema.pointer("/type/1").is_some_and(|kind| kind == "null") {
        schema["type"] = schema["type"][0].take();
    }
}
