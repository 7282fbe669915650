//! Bytes on the host's disk, named by their BLAKE3 hash. Knows nothing of sandboxes.

mod blobs;
mod scratch;

pub use blobs::{Blob, BlobStore};
