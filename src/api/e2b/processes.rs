//! Procedures that start, follow, feed and kill commands.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::http::StatusCode;
use axum::response::Response;
use axum::{Extension, Json};
use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::{StreamExt, stream};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::connect::{Streaming, timed_out};
use super::execute::environment;
use crate::api::client::{Client, fail};
use crate::api::error::ApiError;
use crate::api::extract::Body;
use crate::sandbox::{Command, Ending, Error, GuestPath, Heard, Process, Sandbox};
use crate::tools::decode_base64;

#[derive(Deserialize)]
struct Start {
    process: Program,
    pty: Option<IgnoredAny>,
    stdin: Option<bool>,
}

#[derive(Deserialize)]
struct Program {
    cmd: String,
    #[serde(default)]
    args: Vec<String>,
    envs: Option<BTreeMap<String, String>>,
    cwd: Option<String>,
}

/// Each procedure reads the fields that it has.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Request {
    process: Selector,
    input: Input,
    signal: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Selector {
    pid: u32,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Input {
    /// In base64.
    stdin: String,
    pty: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct InputMessage {
    start: Option<Request>,
    data: Option<Request>,
}

pub(super) fn no_terminals() -> ApiError {
    let why = "belljar has no pseudo-terminals; run a command with stdin on, and send it input";
    ApiError::new(StatusCode::NOT_IMPLEMENTED, "unimplemented", why)
}

impl Request {
    /// It may have ended.
    fn process_in(&self, sandbox: &Sandbox) -> Result<Arc<Process>, ApiError> {
        let found = sandbox.processes().into_iter().find(|it| it.pid == self.process.pid);
        found.ok_or_else(|| self.not_running())
    }

    fn running_in(&self, sandbox: &Sandbox) -> Result<Arc<Process>, ApiError> {
        Some(self.process_in(sandbox)?)
            .filter(|it| it.command().is_some())
            .ok_or_else(|| self.not_running())
    }

    fn not_running(&self) -> ApiError {
        ApiError::not_found(format!("no command is running as process {}", self.process.pid))
    }

    async fn feed(
        &self,
        client: &Client,
        sandbox: &Sandbox,
        process: &Process,
    ) -> Result<(), ApiError> {
        self.input.pty.map_or(Ok(()), |_| Err(no_terminals()))?;
        let bytes = decode_base64("input.stdin", &self.input.stdin)?;
        let arguments = json!({ "pid": process.pid, "bytes": bytes.len() });
        client
            .recorded(
                Some(sandbox),
                "send_stdin",
                arguments,
                sandbox.while_alive(process.write(&bytes)),
            )
            .await
    }
}

pub(super) async fn start(
    client: Client,
    Extension(sandbox): Extension<Sandbox>,
    mut call: Streaming,
) -> Result<Response, ApiError> {
    let Start { process: Program { cmd, args, envs, cwd }, pty, stdin } = call.only().await?;
    pty.map_or(Ok(()), |_| Err(no_terminals()))?;
    let shown = match &args[..] {
        [.., option, code] if option == "-c" && cmd.ends_with("sh") => code.clone(),
        _ => format!("{cmd} {}", args.join(" ")),
    };
    let folder = cwd.as_deref().map(GuestPath::new).transpose()?;
    let recording =
        Arc::new(client.begin(Some(&sandbox), "command", json!({ "command": shown, "cwd": cwd })));
    let (env, has_stdin, timeout) =
        (environment(&sandbox, envs), stdin != Some(false), call.timeout);
    let command = Command { program: cmd, args, env, folder, has_stdin, timeout };
    let spawned = sandbox.spawn(command, recording.clone()).await;
    let (process, heard) = spawned.map_err(|error| fail(&recording, error))?;
    follow(call, &sandbox, process.pid, heard)
}

pub(super) async fn connect(
    Extension(sandbox): Extension<Sandbox>,
    mut call: Streaming,
) -> Result<Response, ApiError> {
    let process = call.only::<Request>().await?.process_in(&sandbox)?;
    follow(call, &sandbox, process.pid, process.listen())
}

/// Hanging up leaves the process running.
fn follow(
    call: Streaming,
    sandbox: &Sandbox,
    pid: u32,
    mut heard: mpsc::Receiver<Heard>,
) -> Result<Response, ApiError> {
    let (id, alive) = (sandbox.id().to_owned(), sandbox.hold()?);
    let events = stream::poll_fn(move |context| heard.poll_recv(context)).flat_map(move |heard| {
        let _alive = &alive;
        stream::iter(match heard {
            Heard::Output(pieces) => Vec::from_iter(pieces.into_iter().map(|piece| {
                let stream = if piece.is_stderr { "stderr" } else { "stdout" };
                Ok(json!({ "data": { stream: BASE64_STANDARD.encode(piece.bytes) } }))
            })),
            Heard::End(ending) => vec![end(ending, &id).map(|end| json!({ "end": end }))],
        })
    });
    let events = stream::iter([Ok(json!({ "start": { "pid": pid } }))]).chain(events);
    let messages = events.map(|event| event.map(|event| json!({ "event": event })));
    Ok(call.reply(json!({ "event": { "keepalive": {} } }), messages))
}

fn end(ending: Ending, sandbox_id: &str) -> Result<Value, ApiError> {
    match ending {
        Ending::Exited(0) => {
            Ok(json!({ "exitCode": 0, "exited": true, "status": "exit status 0" }))
        }
        Ending::Exited(code) => {
            let status = format!("exit status {code}");
            Ok(json!({ "exitCode": code, "exited": true, "status": status, "error": status }))
        }
        Ending::Killed(why) => {
            Ok(json!({ "exitCode": -1, "exited": false, "status": why, "error": why }))
        }
        Ending::TimedOut(why) => Err(timed_out(&why)),
        Ending::Cut(why) => Err(ApiError::new(StatusCode::CONFLICT, "canceled", why)),
        Ending::SandboxEnded => Err(Error::NoSandbox(sandbox_id.into()).into()),
    }
}

pub(super) async fn list(Extension(sandbox): Extension<Sandbox>) -> Json<Value> {
    let usual = environment(&sandbox, None);
    let describe = |process: Arc<Process>| {
        let command = process.command()?;
        let own = command.env.iter().filter(|(name, _)| !usual.contains_key(*name));
        let config = json!({
            "cmd": command.program, "args": command.args, "envs": BTreeMap::from_iter(own),
            "cwd": command.folder.as_ref().map(GuestPath::as_str),
        });
        Some(json!({ "pid": process.pid, "config": config }))
    };
    Json(
        json!({ "processes": Vec::from_iter(sandbox.processes().into_iter().filter_map(describe)) }),
    )
}

pub(super) async fn send_input(
    client: Client,
    Extension(sandbox): Extension<Sandbox>,
    Body(request): Body<Request>,
) -> Result<Json<Value>, ApiError> {
    request.feed(&client, &sandbox, &*request.running_in(&sandbox)?).await?;
    Ok(Json(json!({})))
}

pub(super) async fn stream_input(
    client: Client,
    Extension(sandbox): Extension<Sandbox>,
    mut call: Streaming,
) -> Result<Response, ApiError> {
    let start = call.only::<InputMessage>().await?.start;
    let process = start
        .ok_or_else(|| ApiError::invalid("the first message names no process"))?
        .running_in(&sandbox)?;
    while let Some(InputMessage { data, .. }) = call.next().await? {
        if let Some(data) = data {
            data.feed(&client, &sandbox, &process).await?;
        }
    }
    Ok(call.reply(Value::Null, stream::iter([Ok(json!({}))])))
}

/// One that has just ended, as a command may once it has its input, has nothing left to close.
pub(super) async fn close_stdin(
    client: Client,
    Extension(sandbox): Extension<Sandbox>,
    Body(request): Body<Request>,
) -> Result<Json<Value>, ApiError> {
    let process = request.process_in(&sandbox)?;
    let recording = client.begin(Some(&sandbox), "close_stdin", json!({ "pid": process.pid }));
    process.close_stdin().await;
    recording.end(&(), None);
    Ok(Json(json!({})))
}

pub(super) async fn send_signal(
    client: Client,
    Extension(sandbox): Extension<Sandbox>,
    Body(request): Body<Request>,
) -> Result<Json<Value>, ApiError> {
    if request.signal != "SIGNAL_SIGKILL" {
        let why = "only SIGKILL can be sent this way; run `kill` for any other signal";
        return Err(ApiError::new(StatusCode::NOT_IMPLEMENTED, "unimplemented", why));
    }
    let process = request.running_in(&sandbox)?;
    let recording = client.begin(Some(&sandbox), "kill_command", json!({ "pid": process.pid }));
    process.kill().await;
    recording.end(&(), None);
    Ok(Json(json!({})))
}
