//! Blobs named by their BLAKE3 hash, and the records that keep them. Knows nothing of sandboxes.
//!
//! Errors are [`io::Error`]s: `StorageFull` for a full disk, and `InvalidData` for damage.

mod archive;
mod batch;
mod blobs;
mod collect;
mod database;
mod ledger;
mod meter;
mod nodes;
mod packs;
mod parcel;
mod reading;
mod records;
mod reserve;
mod scratch;
mod tally;
#[cfg(test)]
mod tests;
mod verify;

use std::io;

pub use batch::{Batch, Durability};
pub use blobs::{Blob, BlobStore};
pub use ledger::{Allowance, Charge, Ledger, Refusal};
pub use meter::{Meter, OverCap};
pub use nodes::{Link, Links, List};
pub use parcel::Parcel;
pub use records::{Edit, Filter, Record};
pub use scratch::ScratchFile;
pub use verify::{Damage, Verification};

/// Callers see the message, so it names no host path.
pub fn damaged(what: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, what.into())
}

pub fn is_full(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
}

pub fn is_damage(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::InvalidData
}
