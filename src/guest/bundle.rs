//! One value in several forms, as Jupyter has it.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::value::RawValue;

use super::messages::Part;

/// A value's forms, by MIME type.
#[derive(Debug, Clone, Default, Serialize, utoipa::ToSchema)]
#[schema(value_type = BTreeMap<String, serde_json::Value>)]
pub struct MimeBundle(pub BTreeMap<String, MimeData>);

/// One form of a value.
#[derive(Debug, Clone, Serialize)]
#[serde(untagged)]
pub enum MimeData {
    /// Text, or base64 for a binary type such as `image/png`.
    Text(String),
    /// For JSON types. It stays unparsed, since a guest chose its size and depth.
    Json(Box<RawValue>),
}

impl MimeData {
    /// The text, the base64 or the JSON.
    pub fn as_str(&self) -> &str {
        match self {
            Self::Text(text) => text,
            Self::Json(json) => json.get(),
        }
    }
}

impl MimeBundle {
    /// The form with this MIME type.
    pub fn get(&self, mime: &str) -> Option<&str> {
        self.0.get(mime).map(MimeData::as_str)
    }

    pub(super) fn from_parts(parts: Vec<Part>) -> Self {
        let form = |Part { mime, data }| {
            let is_json = mime == "application/json" || mime.ends_with("+json");
            let json = is_json.then(|| serde_json::from_str::<&RawValue>(&data).ok()).flatten();
            // Valid JSON has line breaks only as spacing, and there they would split an event.
            let json = json
                .and_then(|json| RawValue::from_string(json.get().replace(['\r', '\n'], " ")).ok());
            (mime, json.map_or(MimeData::Text(data), MimeData::Json))
        };
        Self(parts.into_iter().map(form).collect())
    }

    /// What it costs to keep, which is more than nothing even when it is empty.
    pub(crate) fn weight(&self) -> usize {
        const OVERHEAD: usize = 256;
        let forms = self.0.iter().map(|(mime, data)| OVERHEAD + mime.len() + data.as_str().len());
        OVERHEAD + forms.sum::<usize>()
    }
}
