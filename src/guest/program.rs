//! The terminal's programs, and how one is forked. `wit/system.wit` has the protocol.

use std::path::Path;
use std::sync::Arc;

use wasmtime::error::Context;
use wasmtime::{Global, InstancePre, Linker, Memory, Result, Store, TypedFunc, Val, ensure};
use wasmtime_wasi::p1::types::Errno;

use super::launch::Launch;
use super::life::Start;
use super::process::Process;
use super::system::Pid;
use super::ticks::{enter, instantiate};
use super::{End, Metering, mapping, system_calls, wasi};
use crate::vfs::Layer;

/// Where the stack ends and data begins, as the terminal's linker lays a program out.
const STACK_TOP: usize = 8 << 20;
/// What a program silently exits with if it has no memory for its arguments.
const CANNOT_RUN: u8 = 126;

const PAGE: usize = 4096;

pub struct Program {
    module: InstancePre<Process>,
    /// The terminal's own files.
    pub layer: Arc<Layer>,
}

pub(super) enum Fork {
    /// The guest is unwinding its stack, to be copied into this child.
    Requested(Box<Process>),
    /// It is on its way back into `fork`, which is to return this.
    Returning(Result<Pid, Errno>),
}

pub(super) struct Instantiated {
    program: Arc<Program>,
    store: Store<Process>,
    memory: Memory,
    start: TypedFunc<(), ()>,
    stack_pointer: Global,
    suspended: Global,
}

/// How a process left its program.
pub(super) enum Left {
    Ended(End),
    ForAnother(Box<Process>, Launch),
}

impl Program {
    /// `compiled` is in the runtime cache.
    pub fn load(compiled: &Path, metering: Metering, layer: Arc<Layer>) -> Result<Self> {
        let mut linker = Linker::new(metering.engine());
        wasi::add_to_linker(&mut linker, metering)?;
        system_calls::add_to_linker(&mut linker)?;
        Ok(Self {
            module: linker.instantiate_pre(&mapping::load_compiled(compiled, metering)?)?,
            layer,
        })
    }

    pub(super) async fn instantiate(self: Arc<Self>, process: Process) -> Result<Instantiated> {
        process.tree().mount(&self.layer);
        let (mut store, instance, memory) = instantiate(&self.module, process).await?;
        let (start, len) = (memory.data_ptr(&store).addr(), memory.data_size(&store));
        let share = &mut store.data_mut().memory;
        share.set_image(start..start + len);
        share.release_spare();
        let mut global = |name| instance.get_global(&mut store, name).context("no such global");
        Ok(Instantiated {
            stack_pointer: global("stack_pointer")?,
            suspended: global("suspended")?,
            start: instance.get_typed_func(&mut store, "_start")?,
            program: self,
            store,
            memory,
        })
    }
}

impl Instantiated {
    pub fn process(&mut self) -> &mut Process {
        self.store.data_mut()
    }

    pub async fn run(mut self) -> Left {
        let error = loop {
            if let Err(error) = enter(&mut self.store, &self.start, 1).await {
                break error;
            }
            let Some(Fork::Requested(child)) = self.store.data_mut().fork.take() else {
                return Left::Ended(End::Exited(0));
            };
            let pid = child.member.pid;
            let forked = self.copy_into(*child).await.map(Start::Forked).map(Start::detach);
            let parent = self.process();
            if forked.is_err() {
                let _ = parent.member.reap(pid.cast_signed());
                parent.member.system.note_birth(
                    &parent.family,
                    parent.member.pid,
                    parent.generation,
                    true,
                );
            }
            parent.fork = Some(Fork::Returning(forked.map(|()| pid).map_err(|_| Errno::Nomem)));
        };
        if let Some(launch) = self.store.data_mut().successor.take() {
            return Left::ForAnother(Box::new(self.store.into_data()), launch);
        }
        Left::Ended(match error.into() {
            // The stack is at the bottom of memory, so overflowing it wraps around.
            _ if self.stack_bottom() > STACK_TOP => End::StackOverflow,
            End::Exited(CANNOT_RUN) if self.process().memory.was_refused_at_once() => {
                End::OutOfMemory
            }
            end => end,
        })
    }

    fn stack_bottom(&mut self) -> usize {
        self.stack_pointer.get(&mut self.store).unwrap_i32().cast_unsigned() as usize
    }

    async fn copy_into(&mut self, mut child: Process) -> Result<Self> {
        child.fork = Some(Fork::Returning(Ok(0)));
        let mut child = self.program.clone().instantiate(child).await?;
        let missing = self.memory.size(&self.store) - child.memory.size(&child.store);
        child.memory.grow_async(&mut child.store, missing).await?;

        let bottom = self.stack_bottom();
        ensure!(bottom <= STACK_TOP, "the stack has overflowed");
        let from = self.memory.data(&self.store)[bottom / PAGE * PAGE..].chunks(PAGE);
        let to = child.memory.data_mut(&mut child.store)[bottom / PAGE * PAGE..].chunks_mut(PAGE);
        // Pages that are left alone stay shared with the module's file, or unallocated.
        for (from, to) in from.zip(to).filter(|(from, to)| from != to) {
            to.copy_from_slice(from);
        }
        let share = &mut child.store.data_mut().memory;
        ensure!(share.add_copied((share.image_len() - bottom) as u64), "no room for the copy");
        child.stack_pointer.set(&mut child.store, Val::I32(bottom as i32))?;
        child.suspended.set(&mut child.store, Val::I32(1))?;
        Ok(child)
    }
}
