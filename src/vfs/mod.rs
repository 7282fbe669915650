//! The copy-on-write file tree that guests see. Knows nothing of WebAssembly.
//!
//! Invariant: no path given to this module ever reaches the host's kernel.

mod changes;
mod clock;
mod content;
mod error;
mod files;
#[cfg(test)]
pub mod fuzz;
mod inode;
mod layer;
mod locks;
mod names;
mod processes;
mod resolve;
mod saved;
mod skeleton;
mod tar;
#[cfg(test)]
mod tests;
mod tree;
mod watches;

pub use changes::{Change, ChangeKind};
pub use clock::Clock;
pub use content::{CHUNK, Content, LastBlob};
pub use error::{FsError, FsResult};
pub use files::OpenOptions;
pub use inode::{Device, FileType, Ino, Name, Stat};
pub use layer::Layer;
pub use locks::Lock;
pub use processes::{MachineReport, ProcessReport, Report};
pub use resolve::MAX_PATH;
pub use saved::SavedTree;
pub use tar::TarStream;
pub use tree::{HOME, Quota, ROOT, Tree};
pub use watches::{Happening, MAX_WATCHES, Notice, Overflow, Watches};
