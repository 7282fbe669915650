//! What processes have open.

mod descriptors;
mod open_file;
mod opening;
mod saved;

pub use descriptors::{Descriptors, WORKING_FOLDER};
pub use open_file::{Kind, OpenFile, Readiness};
pub use saved::{OpenInodes, Reopening, Replacement, SavedDescriptors};
