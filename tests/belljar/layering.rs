//! A module never uses one that is above it.

use std::path::Path;

use crate::support::{REPOSITORY, files_under};

/// From the top down. Set-up boots guests to make their images, so it sits above them.
const LAYERS: [&str; 9] =
    ["cli", "api", "tools", "sandbox", "setup", "guest", "packages", "vfs", "store"];

#[test]
fn modules_use_only_those_below_them() {
    let source = Path::new(REPOSITORY).join("src");
    for folder in
        source.read_dir().unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_dir())
    {
        let layer =
            LAYERS.iter().position(|name| folder.ends_with(name)).expect("every folder is a layer");
        for file in files_under(&folder) {
            let code = std::fs::read_to_string(&file).unwrap();
            for path in code.split("crate::").skip(1) {
                let used = path.split(|c: char| !c.is_alphanumeric()).next().unwrap();
                assert!(LAYERS[layer..].contains(&used), "{} uses crate::{used}", file.display());
            }
        }
    }
}
