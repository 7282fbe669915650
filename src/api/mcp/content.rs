//! A tool's answer as MCP content: its data as JSON, and then its figures as images.

use base64::prelude::{BASE64_STANDARD, Engine};
use rmcp::model::{CallToolResult, ContentBlock};
use serde_json::Value;

use crate::tools::{Answer, Call, check_image, decode_base64};

pub(super) fn failure(message: &str) -> CallToolResult {
    CallToolResult::error(vec![ContentBlock::text(message)])
}

/// It has no `structuredContent`, which some clients would show in place of the images.
pub(super) fn result(call: &Call, Answer { mut data, error }: Answer) -> CallToolResult {
    let images = take_images(&mut data);
    let is_bare = data.as_object().is_some_and(|fields| fields.is_empty());
    if let (Some(fields), Some(id)) = (data.as_object_mut(), call.sandbox_id()) {
        fields.insert("sandbox_id".into(), id.into());
    }
    let data = (!is_bare).then(|| data.to_string());
    let texts = [error.as_deref(), data.as_deref(), call.notice()].into_iter().flatten();
    let content = texts.map(ContentBlock::text).chain(images).collect();
    if error.is_some() { CallToolResult::error(content) } else { CallToolResult::success(content) }
}

fn take_images(data: &mut Value) -> Vec<ContentBlock> {
    let mut images = Vec::new();
    let results = data.get_mut("results").and_then(Value::as_array_mut).into_iter().flatten();
    for (mime, form) in results.filter_map(Value::as_object_mut).flatten() {
        if !mime.starts_with("image/") || mime.ends_with("+xml") {
            continue;
        }
        // A guest chose both the type and the bytes, and a model's API would refuse a false pair.
        let bytes = decode_base64(mime, form.as_str().unwrap_or_default()).unwrap_or_default();
        *form = match check_image(&bytes) {
            Ok(true_type) => {
                images.push(ContentBlock::image(BASE64_STANDARD.encode(bytes), true_type));
                format!("attached as image {}", images.len()).into()
            }
            Err(why) => format!("left out, since it {why}").into(),
        };
    }
    images
}
