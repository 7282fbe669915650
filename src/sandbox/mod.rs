//! The public Rust API: sandboxes, their contexts and their files.

mod calls;
mod config;
mod contexts;
mod error;
mod execution;
mod files;
mod handle;
mod lifetime;
mod limits;
mod node;
mod options;
mod path;
mod run;
mod runtimes;
mod transfer;

pub use calls::Running;
pub use config::Config;
pub use error::Error;
pub use execution::{Change, Execution, Failure, FileChange, Status, Usage};
pub use files::{Entry, EntryType};
pub use handle::{Sandbox, SandboxInfo, SandboxStatus};
pub use lifetime::KeepAlive;
pub use limits::{LimitChanges, Limits};
pub use node::{Belljar, Throwaway};
pub use options::{OnExpiry, SandboxOptions};
pub use path::HomePath;
pub use run::{Language, Run, Timeout};
pub use transfer::{Download, UploadOptions};
