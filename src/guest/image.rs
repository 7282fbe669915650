//! Warm images: an interpreter's memory, saved once it has started and loaded its libraries.
//!
//! Invariant: between calls a guest's stack is empty and an image has no open file, so the memory
//! is the whole state.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use wasmtime::error::Context;
use wasmtime::{Instance, InstancePre, Linker, Memory, Result, Store, ensure};

use super::console::Console;
use super::engine::{ENGINE, Ticking, executor};
use super::files::Descriptors;
use super::launch::{ENVIRONMENT, joined};
use super::process::{InterruptBits, Process};
use super::system::Member;
use super::{Deadline, Streams, System, host_call, mapping, wasi};
use crate::vfs::{Layer, Tree};

const MEMORY: &str = "memory";
const INTERRUPT: &str = "interrupt.json";

/// Tells a guest with threads that the running one has had its turn.
const TURN_BIT: u8 = 1 << 6;

const BOOT_TIMEOUT: Duration = Duration::from_mins(20);

#[derive(Clone)]
pub struct Image {
    pub(super) module: InstancePre<Process>,
    pub(super) memory: Arc<File>,
    pub(super) memory_len: usize,
    pub(super) interrupt_bits: InterruptBits,
    pub(super) layer: Arc<Layer>,
}

impl Image {
    /// Loads what [`bake`] saved in `folder`. Both paths are in the runtime cache.
    pub fn load(compiled: &Path, folder: &Path, layer_number: u8) -> Result<Self> {
        let memory = File::open(folder.join(MEMORY))?;
        let memory_len = memory.metadata()?.len().try_into()?;
        let bits: Vec<(usize, u8)> =
            serde_json::from_slice(&std::fs::read(folder.join(INTERRUPT))?)?;
        ensure!(bits.iter().all(|(address, _)| *address < memory_len), "the image is cut short");
        Ok(Self {
            module: link(compiled)?,
            memory: Arc::new(memory),
            memory_len,
            interrupt_bits: bits.into(),
            layer: Arc::new(Layer::load(folder, layer_number)?),
        })
    }
}

/// Boots a compiled module on `tree`, and saves its memory and its part of `/usr` in `folder`.
pub fn bake(compiled: &Path, tree: Tree, folder: &Path) -> Result<()> {
    let (no_jobs, _) = mpsc::unbounded_channel();
    let system = System::new(tree, u64::MAX, 0, no_jobs, None);
    let (membership, console) = (Member::first(&system, None, None), Console::default());
    console.attach(Streams::new(None, None, 8192));
    let mut descriptors = Descriptors::at_home(&system);
    descriptors.open_standard(&console, None);
    let mut process = Process::new(membership, Arc::default(), console.clone(), descriptors);
    process.environment = joined(ENVIRONMENT.map(|(name, value)| format!("{name}={value}")));
    process.driver.deadline = Some(Deadline::new(BOOT_TIMEOUT, CancellationToken::new()));

    let (module, mut store) = (link(compiled)?, new_store(process));
    let saved = executor().block_on(Ticking::during(boot_and_save(&module, &mut store, folder)));
    saved.with_context(|| format!("the interpreter did not start\n{}", console.detach().stderr))?;
    Ok(system.tree.lock().save_layer(folder)?)
}

async fn boot_and_save(
    module: &InstancePre<Process>,
    store: &mut Store<Process>,
    folder: &Path,
) -> Result<()> {
    let (instance, memory) = instantiate(module, store).await?;
    call_export(store, instance, "_initialize").await?;
    call_export(store, instance, "boot").await?;
    ensure!(store.data().descriptors.only_standard(), "it left a file open");
    let image = memory.data(&*store).to_vec();
    write_sparse(&File::create(folder.join(MEMORY))?, &image)?;

    call_export(store, instance, "interrupt").await?;
    let pairs = image.iter().zip(memory.data(&*store)).enumerate();
    let bits: Vec<_> =
        pairs.filter(|(_, (a, b))| a != b).map(|(at, (a, b))| (at, b & !a)).collect();
    ensure!((1..16).contains(&bits.len()), "`interrupt` changed {} bytes", bits.len());
    Ok(std::fs::write(folder.join(INTERRUPT), serde_json::to_vec(&bits)?)?)
}

async fn call_export(store: &mut Store<Process>, instance: Instance, name: &str) -> Result<()> {
    instance.get_typed_func::<(), ()>(&mut *store, name)?.call_async(store, ()).await
}

fn write_sparse(file: &File, bytes: &[u8]) -> std::io::Result<()> {
    const BLOCK: usize = 1 << 16;
    for (number, block) in bytes.chunks(BLOCK).enumerate() {
        if block.iter().any(|byte| *byte != 0) {
            file.write_all_at(block, (number * BLOCK) as u64)?;
        }
    }
    file.set_len(bytes.len() as u64)
}

fn link(compiled: &Path) -> Result<InstancePre<Process>> {
    let mut linker = Linker::new(&ENGINE);
    wasi::add_to_linker(&mut linker)?;
    host_call::add_to_linker(&mut linker)?;
    linker.instantiate_pre(&mapping::load_compiled(compiled)?)
}

pub(super) fn new_store(process: Process) -> Store<Process> {
    let mut store = Store::new(&ENGINE, process);
    store.limiter(|process| &mut process.memory);
    store
}

/// Makes an instance that yields, and checks its limits, at every epoch.
pub(super) async fn instantiate(
    module: &InstancePre<Process>,
    store: &mut Store<Process>,
) -> Result<(Instance, Memory)> {
    store.epoch_deadline_async_yield_and_update(1);
    let instance = module.instantiate_async(&mut *store).await?;
    let memory = instance.get_memory(&mut *store, "memory").context("no memory is exported")?;
    let turn_flag = instance.get_global(&mut *store, "turn_flag");
    store.epoch_deadline_callback(move |mut store| {
        let address = turn_flag.and_then(|flag| flag.get(&mut store).i32()).filter(|it| *it != 0);
        let (bytes, process) = memory.data_and_store_mut(&mut store);
        if let Some(byte) = address.and_then(|at| bytes.get_mut(at.cast_unsigned() as usize)) {
            *byte |= TURN_BIT;
        }
        process.on_tick(bytes)
    });
    Ok((instance, memory))
}
