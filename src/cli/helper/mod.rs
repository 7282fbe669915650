//! Set-up in a process of its own, for a server that can neither run programs nor write to the cache.
//!
//! They speak in lines of JSON over the helper's standard streams. The server may have been taken
//! over, so a request names no path, address or command.

mod client;
mod serving;

use serde::{Deserialize, Serialize};

pub(super) use self::serving::{Build, serve};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Request {
    id: u64,
    runtime: String,
    seeded: bool,
    /// Without it, the current build is meant.
    saved: Option<Saved>,
}

/// A build from the store. The bytes of its files follow the request.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Saved {
    hash: String,
    /// The name and the size of each.
    files: Vec<(String, u64)>,
}

/// Replies come in any order, so that no runtime waits for another.
#[derive(Serialize, Deserialize)]
struct Reply {
    id: u64,
    failure: Option<String>,
}
