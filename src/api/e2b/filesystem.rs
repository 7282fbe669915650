//! Procedures that look at, arrange and watch files.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use futures_util::{StreamExt, TryFutureExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use super::connect::Streaming;
use super::entries::{entry, event};
use crate::api::client::Client;
use crate::api::error::ApiError;
use crate::api::extract::Body;
use crate::sandbox::{Error, Found, GuestPath, Sandbox};
use crate::vfs::FsError;

/// A watcher's id starts with it if its events are to have entries.
const WITH_ENTRIES: char = 'e';
const WITHOUT_ENTRIES: char = 'w';

/// Each procedure reads the fields that it has. Protobuf leaves out those that are zero.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Request {
    path: String,
    depth: u32,
    source: String,
    destination: String,
    recursive: bool,
    include_entry: bool,
    watcher_id: String,
}

/// Each item is text already, since a tree of values would take many times the room.
#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum List {
    Entries(Vec<Box<RawValue>>),
    Events(Vec<Box<RawValue>>),
}

fn as_text(item: Value) -> Box<RawValue> {
    to_raw_value(&item).expect("a value serialises")
}

fn described(found: Found) -> Value {
    json!({ "entry": entry(found) })
}

pub(super) async fn stat(
    client: Client,
    Extension(sandbox): Extension<Sandbox>,
    Body(Request { path, .. }): Body<Request>,
) -> Result<Json<Value>, ApiError> {
    let finding =
        sandbox.find(GuestPath::new(&path)?).map_ok(described).map_err(nothing_under_a_file);
    Ok(Json(client.recorded(Some(&sandbox), "stat_file", json!({ "path": path }), finding).await?))
}

/// So that `exists` says no, and does not raise.
fn nothing_under_a_file(error: Error) -> Error {
    match error {
        Error::File { path, cause: FsError::NotDirectory } => {
            Error::File { path, cause: FsError::NotFound }
        }
        other => other,
    }
}

pub(super) async fn list(
    client: Client,
    Extension(sandbox): Extension<Sandbox>,
    Body(Request { path, depth, .. }): Body<Request>,
) -> Result<Json<List>, ApiError> {
    let listing = sandbox.find_below(GuestPath::new(&path)?, depth.max(1));
    let listing =
        listing.map_ok(|found| List::Entries(found.into_iter().map(entry).map(as_text).collect()));
    Ok(Json(
        client
            .recorded(
                Some(&sandbox),
                "list_files",
                json!({ "path": path, "depth": depth }),
                listing,
            )
            .await?,
    ))
}

pub(super) async fn make_folder(
    client: Client,
    Extension(sandbox): Extension<Sandbox>,
    Body(Request { path, .. }): Body<Request>,
) -> Result<Json<Value>, ApiError> {
    let making = sandbox.make_folder(GuestPath::new(&path)?).map_ok(|made| made.map(described));
    let made =
        client.recorded(Some(&sandbox), "make_folder", json!({ "path": path }), making).await?;
    let was_there = || {
        ApiError::new(StatusCode::CONFLICT, "already_exists", format!("{path} is a folder already"))
    };
    made.map(Json).ok_or_else(was_there)
}

pub(super) async fn rename(
    client: Client,
    Extension(sandbox): Extension<Sandbox>,
    Body(Request { source, destination, .. }): Body<Request>,
) -> Result<Json<Value>, ApiError> {
    let renaming =
        sandbox.rename(GuestPath::new(&source)?, GuestPath::new(&destination)?).map_ok(described);
    let arguments = json!({ "path": source, "destination_path": destination });
    Ok(Json(client.recorded(Some(&sandbox), "rename_file", arguments, renaming).await?))
}

pub(super) async fn remove(
    client: Client,
    Extension(sandbox): Extension<Sandbox>,
    Body(Request { path, .. }): Body<Request>,
) -> Result<Json<Value>, ApiError> {
    let removing = sandbox.remove_at(GuestPath::new(&path)?).or_else(async |error| match error {
        Error::File { cause: FsError::NotFound, .. } => Ok(()),
        other => Err(other),
    });
    client.recorded(Some(&sandbox), "delete_file", json!({ "path": path }), removing).await?;
    Ok(Json(json!({})))
}

async fn begin_watch(
    client: &Client,
    sandbox: &Sandbox,
    request: &Request,
) -> Result<String, ApiError> {
    let arguments = json!({ "path": request.path, "recursive": request.recursive });
    let watching = sandbox.watch(GuestPath::new(&request.path)?, request.recursive);
    let watching = watching.map_ok(|id| json!({ "id": id }));
    let watch = client.recorded(Some(sandbox), "watch_folder", arguments, watching).await?;
    Ok(watch["id"].as_str().unwrap_or_default().into())
}

struct StreamedWatch(Sandbox, String);

impl Drop for StreamedWatch {
    fn drop(&mut self) {
        let _ = self.0.unwatch(&self.1);
    }
}

pub(super) async fn watch(
    client: Client,
    Extension(sandbox): Extension<Sandbox>,
    mut call: Streaming,
) -> Result<Response, ApiError> {
    let request: Request = call.only().await?;
    let id = begin_watch(&client, &sandbox, &request).await?;
    let batches = stream::try_unfold(StreamedWatch(sandbox, id), async |watch| {
        Ok::<_, ApiError>(Some((watch.0.next_sightings(&watch.1).await?, watch)))
    });
    let message = move |sighting| json!({ "filesystem": event(sighting, request.include_entry) });
    let events =
        batches.map_ok(move |batch| stream::iter(batch).map(message).map(Ok)).try_flatten();
    Ok(call.reply(
        json!({ "keepalive": {} }),
        stream::iter([Ok(json!({ "start": {} }))]).chain(events),
    ))
}

pub(super) async fn create_watcher(
    client: Client,
    Extension(sandbox): Extension<Sandbox>,
    Body(request): Body<Request>,
) -> Result<Json<Value>, ApiError> {
    let mark = if request.include_entry { WITH_ENTRIES } else { WITHOUT_ENTRIES };
    Ok(Json(
        json!({ "watcherId": format!("{mark}{}", begin_watch(&client, &sandbox, &request).await?) }),
    ))
}

pub(super) async fn poll_watcher(
    Extension(sandbox): Extension<Sandbox>,
    Body(Request { watcher_id, .. }): Body<Request>,
) -> Result<Response, ApiError> {
    let sightings = sandbox.sightings(watcher_id.get(1..).unwrap_or_default())?;
    let events =
        sightings.into_iter().map(|it| as_text(event(it, watcher_id.starts_with(WITH_ENTRIES))));
    Ok(Json(List::Events(events.collect())).into_response())
}

pub(super) async fn remove_watcher(
    Extension(sandbox): Extension<Sandbox>,
    Body(Request { watcher_id, .. }): Body<Request>,
) -> Result<Json<Value>, ApiError> {
    sandbox.unwatch(watcher_id.get(1..).unwrap_or_default())?;
    Ok(Json(json!({})))
}
