//! Files, and changes to them, as E2B describes those.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::sandbox::{Found, Sighting};
use crate::vfs::{FileType, Happening};

/// As guests are told.
const FOLDER_SIZE: u64 = 4096;

/// A link has the type and the mode of what it leads to.
pub(super) fn entry(Found { path, stat, target }: Found) -> Value {
    let reached = target.as_ref().and_then(|(_, reached)| *reached).unwrap_or(stat);
    let kind = match reached.file_type {
        FileType::Directory => "FILE_TYPE_DIRECTORY",
        FileType::Symlink => "FILE_TYPE_SYMLINK",
        // The SDKs leave out what has no type.
        FileType::File | FileType::Fifo | FileType::Device(_) => "FILE_TYPE_FILE",
    };
    let (letter, size) = match stat.file_type {
        FileType::Directory => ('d', FOLDER_SIZE),
        FileType::Symlink => ('L', stat.size),
        FileType::Fifo => ('p', 0),
        FileType::File | FileType::Device(_) => ('-', stat.size),
    };
    let bits = "rwxrwxrwx".chars().zip((0..9).rev());
    let bits = bits.map(|(letter, bit)| if stat.mode >> bit & 1 == 1 { letter } else { '-' });
    let owner = if stat.is_system { "root" } else { "user" };
    let mut entry = json!({
        "name": path.rsplit('/').next().filter(|name| !name.is_empty()).unwrap_or("/"), "path": path,
        "type": kind, "size": size.to_string(), "mode": reached.mode & 0o777,
        "permissions": String::from_iter([letter].into_iter().chain(bits)), "owner": owner, "group": owner,
        "modifiedTime": Timestamp::from_nanosecond(stat.modified.into()).unwrap_or_default(),
        "isSymlink": stat.file_type == FileType::Symlink,
    });
    if let Some((target, _)) = target {
        entry["symlinkTarget"] = target.into();
    }
    entry
}

pub(super) fn event(sighting: Sighting, with_entry: bool) -> Value {
    let (kind, is_there) = match sighting.happening {
        Happening::Created => ("EVENT_TYPE_CREATE", true),
        Happening::Written => ("EVENT_TYPE_WRITE", true),
        Happening::AttributesChanged => ("EVENT_TYPE_CHMOD", true),
        Happening::MovedAway => ("EVENT_TYPE_RENAME", false),
        Happening::Removed => ("EVENT_TYPE_REMOVE", false),
    };
    let mut event = json!({ "name": sighting.name, "type": kind });
    if with_entry && is_there {
        event["entry"] = entry(sighting.entry);
    }
    event
}
