//! The tools that an agent needs to work in one sandbox.

mod checkpoints;
mod code;
mod files;
mod reading;
mod web;

pub(super) use checkpoints::Checkpoints;
pub(super) use code::{PythonContext, RunCode, Terminal};
pub(super) use files::{Filesystem, PublishArtifact, WriteFile};
pub(super) use reading::ReadFile;
pub(super) use web::{WebFetch, WebSearch};

/// The most text that one call gives of a file or a page.
const PAGE_BYTES: usize = 32_000;
