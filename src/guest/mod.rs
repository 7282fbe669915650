//! Runs interpreters under wasmtime: warm images, limits, WASI and the messages of `wit/`.

mod bundle;
mod call;
mod capture;
mod cpu;
mod deadline;
mod engine;
mod host_call;
mod image;
mod interpreter;
mod mapping;
mod memory;
mod process;
mod wasi;

pub mod messages {
    include!(concat!(env!("OUT_DIR"), "/messages.rs"));
}

pub use bundle::{MimeBundle, MimeData};
pub use call::{Call, Event, Stdin};
pub use deadline::Deadline;
pub use engine::{compile, engine_fingerprint, executor};
pub use image::{Image, bake};
pub use interpreter::{End, Interpreter, Outcome};
pub use memory::MemoryBudget;
pub use process::SharedTree;
