//! `/usr/bin` and `/etc`, which every sandbox has from its start, whatever has been set up.

use std::sync::{Arc, LazyLock};

use wasmtime::Result;

use super::shell::MANIFEST;
use super::{Runtime, embedded_files, install_embedded, install_file, unlimited_tree};
use crate::guest::stub_for;
use crate::store::BlobStore;
use crate::vfs::Layer;

const LAYER_NUMBER: u8 = u8::MAX;

const INTERPRETERS: [(Runtime, &[&str]); 2] =
    [(Runtime::Python, &["python", "python3", "python3.15"]), (Runtime::Javascript, &["node"])];

pub fn commands() -> &'static Arc<Layer> {
    static LAYER: LazyLock<Arc<Layer>> =
        LazyLock::new(|| Arc::new(layer().expect("these few files fit in memory")));
    &LAYER
}

/// The runtime that has the program that a stub names.
pub fn runtime_of(program: &str) -> Option<Runtime> {
    let is_in_shell = MANIFEST.packages.iter().any(|package| package.modules.contains_key(program));
    let interpreter = || {
        INTERPRETERS
            .into_iter()
            .map(|(runtime, _)| runtime)
            .find(|runtime| runtime.name() == program)
    };
    is_in_shell.then_some(Runtime::Shell).or_else(interpreter)
}

fn layer() -> Result<Layer> {
    let mut tree = unlimited_tree(BlobStore::new("".into()));
    install_embedded(&mut tree, "shell/etc", "/etc")?;
    let mut add = |command: &str, contents: String| {
        install_file(&mut tree, &format!("/usr/bin/{command}"), contents.as_bytes(), true)
    };
    for (runtime, commands) in INTERPRETERS {
        commands.iter().try_for_each(|command| add(command, stub_for(runtime.name())))?;
        for (command, script) in embedded_files(&format!("{}/bin", runtime.name())) {
            add(&command.to_string_lossy(), String::from_utf8_lossy(script).into())?;
        }
    }
    for package in &MANIFEST.packages {
        for (module, commands) in &package.modules {
            commands.iter().try_for_each(|command| add(command, stub_for(module)))?;
        }
        // Starting the shell is what brings the terminal's own files in.
        for script in &package.scripts {
            add(script, format!("#!/bin/sh\n. /usr/libexec/{script}\n"))?;
        }
    }
    Ok(tree.into_layer(LAYER_NUMBER))
}
