//! Tools that write, list and publish files.

use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::sandbox::{Entry, Error, ExpiresIn, HomePath};
use crate::tools::arguments::{decode_base64, lenient};
use crate::tools::definition::Tool;
use crate::tools::{Answer, Call, Effect};
use crate::vfs::FsError;

const MAX_ENTRIES: usize = 200;

#[derive(Deserialize, ToSchema)]
pub struct WriteFile {
    /// Absolute, or from /home/user.
    path: String,
    /// All that the file is to hold.
    content: String,
    #[serde(default, deserialize_with = "lenient")]
    #[schema(value_type = Encoding, inline, required = false)]
    encoding: Option<Encoding>,
}

/// Default utf-8. Use base64 for a binary file.
#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum Encoding {
    #[serde(rename = "utf-8", alias = "utf8", alias = "text")]
    Utf8,
    Base64,
}

impl Tool for WriteFile {
    const NAME: &str = "write_file";
    const DESCRIPTION: &str = "Create or replace a file under /home/user, making its folders as needed. Returns its path \
        and size.";

    async fn call(self, call: &Call) -> Result<Answer, Error> {
        if self.path.ends_with('/') || HomePath::new(&self.path)? == HomePath::new("")? {
            return Err(Error::Invalid("path names a folder; end it with the file's name".into()));
        }
        let contents = match self.encoding {
            Some(Encoding::Base64) => decode_base64("content", &self.content)?,
            None | Some(Encoding::Utf8) => self.content.into_bytes(),
        };
        let (sandbox, _alive) = call.sandbox().await?;
        let Entry { path, size, .. } = sandbox.write_file(&self.path, contents).await?;
        Ok(json!({ "path": path, "size": size }).into())
    }
}

#[derive(Deserialize, ToSchema)]
pub struct Filesystem {
    #[schema(value_type = Action, inline)]
    #[serde(default, deserialize_with = "lenient")]
    action: Option<Action>,
    /// Absolute, or from /home/user. Default /home/user.
    #[serde(default, deserialize_with = "lenient")]
    #[schema(nullable = false)]
    path: Option<String>,
    /// To go on with a long list, the `next` that it gave.
    #[serde(default, deserialize_with = "lenient")]
    #[schema(nullable = false)]
    after: Option<String>,
}

/// list, the default, gives what a folder holds, and stat describes one file or folder.
#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    List,
    Stat,
}

impl Tool for Filesystem {
    const NAME: &str = "filesystem";
    const DESCRIPTION: &str = "List a folder under /home/user, or get the type, size and time of one path. To search, move \
        or delete files, use terminal.";
    const EFFECT: Effect = Effect::Reads;

    async fn call(self, call: &Call) -> Result<Answer, Error> {
        let (sandbox, _alive) = call.sandbox().await?;
        let path = self.path.unwrap_or_default();
        if let Some(Action::Stat) = self.action {
            let entry = sandbox.stat(&path).await?;
            let mut data = json!(entry);
            data["mode"] = format!("{:o}", entry.mode).into();
            return Ok(data.into());
        }
        let mut entries = match sandbox.list(&path, self.after, MAX_ENTRIES + 1).await {
            Err(Error::File { cause: FsError::NotDirectory, .. }) => {
                vec![sandbox.stat(&path).await?]
            }
            listed => listed?,
        };
        let has_more = entries.len() > MAX_ENTRIES;
        entries.truncate(MAX_ENTRIES);
        let brief =
            |entry: &Entry| json!({ "name": entry.name, "type": entry.kind, "size": entry.size });
        let mut data = json!({ "entries": entries.iter().map(brief).collect::<Value>() });
        if let Some(last) = entries.last().filter(|_| has_more) {
            data["next"] = json!(last.name);
            data["cut"] = format!(
                "the entries after the first {MAX_ENTRIES}. For more, pass `next` as `after`."
            )
            .into();
        }
        Ok(data.into())
    }
}

#[derive(Deserialize, ToSchema)]
pub struct PublishArtifact {
    /// A file under /home/user. Pack a folder with zip or tar first.
    path: String,
    /// Seconds that the link lasts, at most a year. Default 86400.
    #[serde(default, deserialize_with = "lenient")]
    #[schema(value_type = u32, required = false, minimum = 1)]
    expires_in: Option<ExpiresIn>,
}

impl Tool for PublishArtifact {
    const NAME: &str = "publish_artifact";
    const DESCRIPTION: &str = "Hand a finished file to the user: publish a copy of it as it is now, and get a download url \
        to give them. They cannot see the sandbox's paths. The link works after the sandbox is gone, for anyone who has it.";
    const EFFECT: Effect = Effect::Adds;

    async fn call(self, call: &Call) -> Result<Answer, Error> {
        let (sandbox, _alive) = call.sandbox().await?;
        let artifact = sandbox.publish(&self.path, self.expires_in.unwrap_or_default()).await?;
        let mut data = json!(call.caller.public_url.publishing(artifact));
        if call.caller.is_url_fleeting {
            data["notice"] = "The url works only until the user closes this client, so tell them to download it now.".into();
        }
        Ok(data.into())
    }
}
