//! What all the fuzzers share, and those of trees, runtimes and packs.
//!
//! A case's input comes from its seed. `BELLJAR_FUZZ_SEED` is the first seed, to repeat a failure or to
//! try new ground. Each fuzzer has a long form, which is ignored by default.

mod allocations;
mod audit;
mod campaign;
mod mutation;
mod packs;
mod runtimes;
mod trees;

use std::io;

use tokio_util::sync::CancellationToken;

pub use self::allocations::peak_during;
pub use self::campaign::{Tally, campaign};
pub use self::mutation::{mutate_bytes, mutate_json, number};
pub use self::trees::sample_tree;
use crate::store::{Batch, BlobStore, Durability, is_damage};

/// A store, and the folder that holds it.
pub fn scratch_store() -> (BlobStore, tempfile::TempDir) {
    let folder = tempfile::tempdir().unwrap();
    (BlobStore::temporary(folder.path().into()), folder)
}

pub fn save<T>(store: &BlobStore, fill: impl FnOnce(&mut Batch) -> io::Result<T>) -> io::Result<T> {
    store
        .save(Durability::Written, CancellationToken::new(), |batch| Ok((fill(batch)?, Vec::new())))
}

/// Every file that a fuzzer gives the product is in the system's folder for temporary ones.
#[track_caller]
pub fn assert_names_no_host_path(message: &str) {
    let temporary = std::env::temp_dir().join(".tmp");
    assert!(!message.contains(temporary.to_str().unwrap()), "it names a host path: {message}");
}

/// Bad bytes must be called damage, since any other error blames the host.
#[track_caller]
pub fn unless_damaged<T>(result: io::Result<T>) -> Option<T> {
    let check = |error: &io::Error| {
        assert!(is_damage(error), "it is not called damage: {error}");
        assert_names_no_host_path(&error.to_string());
    };
    result.inspect_err(check).ok()
}
