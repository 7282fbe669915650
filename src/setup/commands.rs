//! The commands and `/etc`, which every sandbox has from its start, whatever has been set up.

use std::sync::{Arc, LazyLock};

use wasmtime::Result;

use super::shell::packages;
use super::{Runtime, embedded_files, install_embedded, install_file, unlimited_tree};
use crate::guest::stub_for;
use crate::store::BlobStore;
use crate::vfs::Layer;

const LAYER_NUMBER: u8 = u8::MAX;

const BIN: &str = "/usr/bin";
/// Off the search path, since they speak only to the interpreters' drivers.
const CODECS: &str = "/usr/codecs";

const INTERPRETERS: [(Runtime, &[&str]); 2] =
    [(Runtime::Python, &["python", "python3", "python3.15"]), (Runtime::Javascript, &["node"])];

pub fn commands() -> &'static Arc<Layer> {
    static LAYER: LazyLock<Arc<Layer>> =
        LazyLock::new(|| Arc::new(layer().expect("these few files fit in memory")));
    &LAYER
}

/// The runtime that has the program that a stub names.
pub fn runtime_of(program: &str) -> Option<Runtime> {
    let is_built_in = |runtime: &Runtime| {
        packages(*runtime).iter().any(|package| package.modules.contains_key(program))
    };
    let interpreter = || {
        INTERPRETERS
            .into_iter()
            .map(|(runtime, _)| runtime)
            .find(|runtime| runtime.name() == program)
    };
    Runtime::ALL.into_iter().find(is_built_in).or_else(interpreter)
}

fn layer() -> Result<Layer> {
    let mut tree = unlimited_tree(BlobStore::temporary("".into()));
    install_embedded(&mut tree, "shell/etc", "/etc")?;
    let mut add = |folder: &str, command: &str, contents: &[u8]| {
        install_file(&mut tree, &format!("{folder}/{command}"), contents, true)
    };
    for (runtime, commands) in INTERPRETERS {
        let stub = stub_for(runtime.name());
        commands.iter().try_for_each(|command| add(BIN, command, stub.as_bytes()))?;
        for (command, script) in embedded_files(&format!("{}/bin", runtime.name())) {
            add(BIN, &command.to_string_lossy(), script)?;
        }
    }
    for (runtime, folder) in [(Runtime::Shell, BIN), (Runtime::Codecs, CODECS)] {
        for package in packages(runtime) {
            for (module, commands) in &package.modules {
                let stub = stub_for(module);
                commands.iter().try_for_each(|command| add(folder, command, stub.as_bytes()))?;
            }
            // Starting the shell is what brings the terminal's own files in.
            for script in &package.scripts {
                add(folder, script, format!("#!/bin/sh\n. /usr/libexec/{script}\n").as_bytes())?;
            }
        }
    }
    Ok(tree.into_layer(LAYER_NUMBER))
}
