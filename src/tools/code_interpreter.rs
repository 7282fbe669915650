//! The actions of Composio's code interpreter toolkit, under their names there.

use std::io::{self, Cursor};

use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::TryStreamExt;
use futures_util::future::OptionFuture;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio_util::either::Either;
use tokio_util::io::StreamReader;
use utoipa::ToSchema;

use super::arguments::{decode_base64, lenient};
use super::definition::Tool;
use super::excerpt::answer_for;
use super::{Answer, Call, Toolkit};
use crate::sandbox::{
    Error, ExpiresIn, HomePath, KeepAlive, Run, SandboxOptions, Timeout, UploadOptions,
};
use crate::vfs::FsError;

const MAX_INLINE_FILE: u64 = 32 << 20;
const URL_SECONDS: f64 = 3600.0;

#[derive(Deserialize, ToSchema)]
pub(super) struct CreateSandbox {
    /// Seconds that the sandbox lives after its last call, from 0 to 3600. Default 300.
    #[serde(default, deserialize_with = "lenient")]
    #[schema(value_type = u16, required = false, maximum = 3600)]
    keep_alive: Option<KeepAlive>,
}

impl Tool for CreateSandbox {
    const NAME: &str = "CODEINTERPRETER_CREATE_SANDBOX";
    const DESCRIPTION: &str = "Create a sandbox with an empty /home/user, and get its sandbox_id. Pass that to \
        the other actions to keep files and variables between calls.";
    const TOOLKIT: Toolkit = Toolkit::CodeInterpreter;

    async fn call(self, call: &Call) -> Result<Answer, Error> {
        let options = SandboxOptions { keep_alive: self.keep_alive, ..SandboxOptions::default() };
        let sandbox = call.belljar().create(options).await?;
        call.scene(Some(&sandbox));
        Ok(json!({ "sandbox_id": sandbox.id() }).into())
    }
}

#[derive(Deserialize, ToSchema)]
pub(super) struct ExecuteCode {
    /// Python source.
    code_to_execute: String,
    /// The sandbox whose variables and files to use. Leave it out to make a new one.
    #[serde(default, deserialize_with = "lenient")]
    #[schema(nullable = false)]
    sandbox_id: Option<String>,
    /// Seconds that the code may run, at most 3600. Default 60.
    #[serde(default, deserialize_with = "lenient")]
    #[schema(value_type = u16, required = false, minimum = 1, maximum = 3600)]
    timeout: Option<Timeout>,
    /// Seconds that the sandbox lives after its last call, from 0 to 3600. Default 300.
    #[serde(default, deserialize_with = "lenient")]
    #[schema(value_type = u16, required = false, maximum = 3600)]
    keep_alive: Option<KeepAlive>,
}

impl Tool for ExecuteCode {
    const NAME: &str = "CODEINTERPRETER_EXECUTE_CODE";
    const DESCRIPTION: &str = "Run Python 3.15 as a notebook cell, in /home/user. Variables and files last between \
        calls with the same sandbox_id. Returns stdout, stderr, any error, and results: charts and the value of the \
        last expression. It has numpy, pandas (with Parquet), matplotlib, seaborn, plotly, scipy, scikit-learn, \
        statsmodels, sympy, networkx, Pillow, openpyxl, python-docx, python-pptx, pdfplumber, pypdf, reportlab, bs4, \
        lxml, sqlite3 and pytest. !command and subprocess run GNU bash and its tools. There is no network. %pip \
        installs pure Python packages that the operator offers, and never native ones such as pyarrow, torch or \
        opencv. Threads and processes work, but share one core.";
    const TOOLKIT: Toolkit = Toolkit::CodeInterpreter;

    async fn call(self, call: &Call) -> Result<Answer, Error> {
        let run = Run {
            timeout: self.timeout.unwrap_or_default(),
            keep_alive: self.keep_alive,
            ..Run::python(self.code_to_execute)
        };
        run_in(call, self.sandbox_id, run).await
    }
}

#[derive(Deserialize, ToSchema)]
pub(super) struct RunTerminalCommand {
    /// A bash command line, or a script of many lines.
    command: String,
    /// The sandbox whose files to use. Leave it out to make a new one.
    #[serde(default, deserialize_with = "lenient")]
    #[schema(nullable = false)]
    sandbox_id: Option<String>,
    /// Seconds that the command may run, at most 3600. Default 60.
    #[serde(default, deserialize_with = "lenient")]
    #[schema(value_type = u16, required = false, minimum = 1, maximum = 3600)]
    timeout: Option<Timeout>,
    /// Seconds that the sandbox lives after its last call, from 0 to 3600. Default 300.
    #[serde(default, deserialize_with = "lenient")]
    #[schema(value_type = u16, required = false, maximum = 3600)]
    keep_alive: Option<KeepAlive>,
}

impl Tool for RunTerminalCommand {
    const NAME: &str = "CODEINTERPRETER_RUN_TERMINAL_CMD";
    const DESCRIPTION: &str = "Run a command in GNU bash. Each call is a fresh shell in /home/user: files and \
        background jobs last between calls with the same sandbox_id, but cd and variables do not. Returns stdout, \
        stderr and exit_code. It has coreutils, grep, sed, awk, find, diff, patch, tar, gzip, xz, zip, jq, bc, ps, \
        make, python, pytest, node 20 and tsx. There is no network, git, apt or C compiler. pip and npm install \
        pure packages that the operator offers, and never native ones.";
    const TOOLKIT: Toolkit = Toolkit::CodeInterpreter;

    async fn call(self, call: &Call) -> Result<Answer, Error> {
        let run = Run {
            timeout: self.timeout.unwrap_or_default(),
            keep_alive: self.keep_alive,
            ..Run::bash(self.command)
        };
        run_in(call, self.sandbox_id, run).await
    }
}

/// Makes a sandbox if there is none with that id.
async fn run_in(call: &Call, sandbox_id: Option<String>, run: Run) -> Result<Answer, Error> {
    let belljar = call.belljar();
    let existing = match sandbox_id.as_deref().map(|id| belljar.get(id)) {
        None | Some(Err(Error::NoSandbox(_))) => None,
        Some(found) => Some(found?),
    };
    let (is_new, language) = (existing.is_none(), run.language);
    let sandbox = match existing {
        Some(sandbox) => sandbox,
        None => belljar.create(SandboxOptions::default()).await?,
    };
    let ran = call.run(&sandbox, run).await;
    if ran.is_err() && is_new {
        sandbox.delete().await?;
    }

    let mut answer = answer_for(&ran?, language);
    let data = answer.data.as_object_mut().expect("an execution's data is an object");
    data.shift_insert(0, "sandbox_id".into(), sandbox.id().into());
    if let Some(old) = sandbox_id.filter(|_| is_new) {
        let notice = format!(
            "Sandbox {old:.64} has expired or never existed, so its variables and files are gone. \
             The code ran in a new sandbox: use its sandbox_id from now on."
        );
        data.insert("notice".into(), notice.into());
    }
    Ok(answer)
}

#[derive(Deserialize, ToSchema)]
pub(super) struct GetFile {
    /// The sandbox that has the file.
    sandbox_id: String,
    /// A path under /home/user/.
    file_path: String,
    /// Accepted and not needed: reading a file never waits for running code.
    #[serde(default, deserialize_with = "lenient", rename = "timeout")]
    #[schema(value_type = u16, required = false, minimum = 1, maximum = 3600)]
    _timeout: Option<Timeout>,
}

impl Tool for GetFile {
    const NAME: &str = "CODEINTERPRETER_GET_FILE_CMD";
    const DESCRIPTION: &str = "Get a file of up to 32 MiB from a sandbox, as base64. To look at its text, print it \
        with CODEINTERPRETER_EXECUTE_CODE instead.";
    const TOOLKIT: Toolkit = Toolkit::CodeInterpreter;

    async fn call(self, call: &Call) -> Result<Answer, Error> {
        let (path, sandbox) =
            (HomePath::new(&self.file_path)?, call.sandbox_named(&self.sandbox_id)?);
        let mimetype = mime_guess::from_path(path.name()).first_or_octet_stream();
        let mut file = json!({ "name": path.name(), "mimetype": mimetype.essence_str() });
        let publishing = sandbox.publish(path.as_str(), ExpiresIn::try_from(URL_SECONDS)?);
        let artifact =
            match OptionFuture::from(call.caller.wants_file_urls.then_some(publishing)).await {
                // An account with no room for a URL must still be able to read its files.
                Some(Err(Error::QuotaExceeded(_))) => None,
                published => published.transpose()?,
            };
        let has_url = artifact.is_some();
        let download = if let Some(artifact) = artifact {
            let download = call.belljar().download_artifact(&artifact.id, None).await?;
            file["s3url"] = call.caller.public_url.publishing(artifact).url.into();
            download
        } else {
            sandbox.download(path.as_str()).await?
        };
        if download.size <= MAX_INLINE_FILE {
            file["content"] = BASE64_STANDARD.encode(download.into_bytes().await?).into();
        } else if !has_url {
            return Err(Error::TooLarge(format!(
                "{path} has {} bytes, and this action returns at most {MAX_INLINE_FILE}; compress or split it, or \
                 download it from GET /v1/sandboxes/{{id}}/files/{{path}}",
                download.size
            )));
        }
        Ok(Value::from_iter([("file", file)]).into())
    }
}

#[derive(Deserialize, ToSchema)]
pub(super) struct UploadFile {
    /// The sandbox to put it in.
    sandbox_id: String,
    #[schema(inline)]
    file: SentFile,
    /// A path under /home/user/. If it is a folder or ends in /, the file's name is added to it.
    destination_path: String,
    /// Whether to replace a file that is already there. Default false.
    #[serde(default, deserialize_with = "lenient")]
    #[schema(nullable = false)]
    overwrite: Option<bool>,
}

#[derive(Deserialize, ToSchema)]
#[serde(
    expecting = "an object with a name, and content in base64, since the server cannot read the caller's paths"
)]
struct SentFile {
    /// The file's name, such as sales.csv.
    name: String,
    /// Its bytes, in base64.
    #[schema(value_type = String, required)]
    content: Option<String>,
    /// In place of `content`, from Composio's SDKs: the id that it has been uploaded under.
    #[schema(ignore)]
    s3key: Option<String>,
}

impl Tool for UploadFile {
    const NAME: &str = "CODEINTERPRETER_UPLOAD_FILE_CMD";
    const DESCRIPTION: &str =
        "Put a file in a sandbox, making its folders as needed. Returns its file_path.";
    const TOOLKIT: Toolkit = Toolkit::CodeInterpreter;

    async fn call(self, call: &Call) -> Result<Answer, Error> {
        let mut path = HomePath::new(&self.destination_path)?;
        let contents = match (&self.file.content, &self.file.s3key) {
            (Some(content), _) => {
                Either::Left(Cursor::new(decode_base64("file.content", content)?))
            }
            (None, Some(key)) => {
                let pieces = call.belljar().staged_file(key).await?.stream;
                Either::Right(StreamReader::new(pieces.map_err(io::Error::other)))
            }
            (None, None) => {
                return Err(Error::Invalid(
                    "file.content is missing; give the bytes in base64".into(),
                ));
            }
        };
        let sandbox = call.sandbox_named(&self.sandbox_id)?;
        let _alive = sandbox.hold()?;
        let is_folder = match sandbox.list(path.as_str(), None, 0).await {
            Err(Error::File { .. }) => false,
            listed => listed.map(|_| true)?,
        };
        if is_folder || self.destination_path.ends_with('/') {
            path = HomePath::new(&format!("{path}/{}", self.file.base_name()?))?;
        }
        let options = UploadOptions {
            keep_existing: self.overwrite != Some(true),
            ..UploadOptions::default()
        };
        match sandbox.upload(path.as_str(), contents, options).await {
            Err(Error::File { cause: FsError::Exists, .. }) => Err(Error::Invalid(format!(
                "{path} already exists; set overwrite to true to replace it"
            ))),
            uploaded => Ok(json!({ "file_path": uploaded?.path }).into()),
        }
    }
}

impl SentFile {
    /// A client may send the whole path that the file had on its own machine.
    fn base_name(&self) -> Result<&str, Error> {
        match self.name.rsplit(['/', '\\']).next() {
            None | Some("" | "." | "..") => Err(Error::Invalid(format!(
                "file.name is \"{:.300}\"; use a name such as data.csv",
                self.name
            ))),
            Some(name) => Ok(name),
        }
    }
}
