//! A cell's output, values and errors, as the lines of JSON that the SDKs read.

use std::collections::BTreeMap;
use std::fmt::Write;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;

use crate::guest::{MimeBundle, MimeData};

const FIELDS: [(&str, &str); 11] = [
    ("text/html", "html"),
    ("text/markdown", "markdown"),
    ("text/latex", "latex"),
    ("image/svg+xml", "svg"),
    ("image/png", "png"),
    ("image/jpeg", "jpeg"),
    ("application/pdf", "pdf"),
    ("application/json", "json"),
    ("application/javascript", "javascript"),
    ("application/vnd.belljar.table+json", "data"),
    ("application/vnd.belljar.chart+json", "chart"),
];

/// Pure ASCII: Python's SDK also ends a line at U+2028, and npm's decodes each network chunk by itself.
#[derive(Default)]
pub(super) struct Lines(String);

#[derive(Serialize)]
struct Shown<'a> {
    r#type: &'static str,
    is_main_result: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<&'a str>,
    #[serde(flatten)]
    forms: BTreeMap<&'static str, &'a MimeData>,
    extra: BTreeMap<&'a str, &'a MimeData>,
}

impl Lines {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn add(&mut self, event: &impl Serialize) {
        // JSON has other characters only inside its strings, where they can be escaped.
        for character in serde_json::to_string(event).expect("our own types serialise").chars() {
            if character.is_ascii() {
                self.0.push(character);
                continue;
            }
            for unit in character.encode_utf16(&mut [0; 2]) {
                let _ = write!(self.0, "\\u{unit:04x}");
            }
        }
        self.0.push('\n');
    }

    pub fn printed(&mut self, stream: &str, text: &str) {
        let nanoseconds = Timestamp::now().as_nanosecond() as u64;
        self.add(&json!({ "type": stream, "text": text, "timestamp": nanoseconds }));
    }

    pub fn error(&mut self, name: &str, value: &str, traceback: &str) {
        self.add(&json!({ "type": "error", "name": name, "value": value, "traceback": traceback }));
    }

    pub fn result(&mut self, bundle: &MimeBundle, is_main_result: bool) {
        let (text, mut forms, mut extra) =
            (bundle.get("text/plain").map(unquoted), BTreeMap::new(), BTreeMap::new());
        for (mime, data) in bundle.0.iter().filter(|(mime, _)| *mime != "text/plain") {
            match FIELDS.iter().find(|(known, _)| known == mime) {
                Some((_, field)) => forms.insert(*field, data),
                None => extra.insert(mime.as_str(), data),
            };
        }
        self.add(&Shown { r#type: "result", is_main_result, text, forms, extra });
    }
}

/// As E2B has it. Escapes inside the quotes stay.
fn unquoted(text: &str) -> &str {
    ['\'', '"']
        .into_iter()
        .find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote))
        .unwrap_or(text)
}

impl From<Lines> for String {
    fn from(lines: Lines) -> Self {
        lines.0
    }
}
