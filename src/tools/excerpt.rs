//! Cuts an execution down to what fits a model's context, and says what was cut.

use serde_json::{Map, Value, json};

use super::Answer;
use crate::guest::{MimeBundle, MimeData};
use crate::sandbox::events::without_middle;
use crate::sandbox::{Execution, Language};

/// For each of stdout, stderr, the error and the text of all results.
const TEXT_BYTES: usize = 16_000;
/// Clients pass images to a model apart from its text, so they have their own allowance.
pub(super) const IMAGE_BYTES: usize = 2 << 20;
const MAX_RESULTS: usize = 50;

pub(super) fn answer_for(execution: &Execution, language: Language) -> Answer {
    let mut data = excerpt(execution);
    let failure = data["error"].as_object();
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let error =
        failure.map(|failure| format!("{}: {}", text(&failure["name"]), text(&failure["message"])));
    if language == Language::Bash {
        data.retain(|name, value| {
            name != "error" && value.as_array().is_none_or(|results| !results.is_empty())
        });
        data.insert("exit_code".into(), execution.exit_code.into());
    }
    if execution.context_reset {
        let notice = "Python was restarted, so its variables are gone. Files remain.";
        data.insert("notice".into(), notice.into());
    }
    Answer { data: data.into(), error }
}

fn excerpt(execution: &Execution) -> Map<String, Value> {
    let mut cutter = Cutter { notes: Vec::new(), text_left: TEXT_BYTES, images_left: IMAGE_BYTES };
    let mut data = Map::new();
    data.insert("stdout".into(), cutter.text("stdout", &execution.stdout, TEXT_BYTES).into());
    data.insert("stderr".into(), cutter.text("stderr", &execution.stderr, TEXT_BYTES).into());

    // The last expression has the first claim on the allowance.
    let result = execution.result.as_ref().map(|bundle| cutter.bundle(bundle));
    let displays = execution.displays.iter().take(MAX_RESULTS).map(|bundle| cutter.bundle(bundle));
    data.insert("results".into(), displays.chain(result).collect());
    if execution.displays.len() > MAX_RESULTS {
        cutter.note(format!("the displays after the first {MAX_RESULTS}"));
    }

    // `sys.exit(0)` is an exception too.
    let error = execution.error.as_ref().filter(|_| execution.exit_code != 0).map(|error| {
        json!({
            "name": cutter.text("the error", &error.name, 200),
            "message": cutter.text("the error", &error.message, TEXT_BYTES / 4),
            "traceback": cutter.text("the error", &error.traceback, TEXT_BYTES / 2),
        })
    });
    data.insert("error".into(), error.into());
    if execution.truncated {
        cutter.note("output past the sandbox's limit".into());
    }
    if !cutter.notes.is_empty() {
        let cut = cutter.notes.join("; ");
        data.insert(
            "cut".into(),
            format!("{cut}. Print less, write it to a file, or make images smaller.").into(),
        );
    }
    data
}

struct Cutter {
    notes: Vec<String>,
    text_left: usize,
    images_left: usize,
}

impl Cutter {
    fn note(&mut self, note: String) {
        if !self.notes.contains(&note) && self.notes.len() < 10 {
            self.notes.push(note);
        }
    }

    fn text(&mut self, what: &str, text: &str, limit: usize) -> String {
        if text.len() > limit {
            self.note(format!("the middle of {what}"));
        }
        without_middle(text, limit).into()
    }

    fn bundle(&mut self, bundle: &MimeBundle) -> Value {
        let mut forms = Map::new();
        if let Some(plain) = bundle.get("text/plain") {
            let plain = self.text("a result", plain, self.text_left.max(200));
            self.text_left = self.text_left.saturating_sub(plain.len());
            forms.insert("text/plain".into(), plain.into());
        }
        for (mime, data) in bundle.0.iter().filter(|(mime, _)| *mime != "text/plain") {
            let is_image = mime.starts_with("image/") && !mime.ends_with("+xml");
            let left = if is_image { &mut self.images_left } else { &mut self.text_left };
            let Some(rest) = left.checked_sub(mime.len() + data.as_str().len()) else {
                self.note(format!("the {mime:.60} form of a result"));
                continue;
            };
            *left = rest;
            let parsed =
                matches!(data, MimeData::Json(_)).then(|| serde_json::from_str(data.as_str()).ok());
            forms.insert(mime.clone(), parsed.flatten().unwrap_or_else(|| data.as_str().into()));
        }
        forms.into()
    }
}
