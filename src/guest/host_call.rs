//! Answers `host.call`. A driver shares its memory with user code, so every message is untrusted.

use wasmtime::error::Context;
use wasmtime::{Caller, Extern, Linker, Result, bail};
use wasmtime_wasi::p1::types::Errno;

use super::messages::{LockChange, ModeChange, Reply, Request};
use super::process::Process;
use super::{Event, MimeBundle, wasi};
use crate::vfs::{FsResult, Lock, ROOT};

const MAX_MESSAGE: usize = 32 << 20;

pub(super) fn add_to_linker(linker: &mut Linker<Process>) -> Result<()> {
    linker
        .func_wrap_async("host", "call", |caller, arguments| Box::new(call(caller, arguments)))?;
    Ok(())
}

async fn call(
    mut caller: Caller<'_, Process>,
    (request, request_len, reply, capacity): (u32, u32, u32, u32),
) -> Result<u32> {
    let Some(Extern::Memory(memory)) = caller.get_export("memory") else { bail!("no memory") };
    let (memory, process) = memory.data_and_store_mut(&mut caller);
    if request_len > 0 {
        let message = span(memory, request, request_len as usize)?;
        let answer = if message.len() > MAX_MESSAGE {
            const NOTE: &[u8] = b"belljar: a result or display of over 32 MiB was left out\n";
            process.call().displays.truncated = true;
            process.call().stderr.push(NOTE);
            process.emit(memory, Event::Stderr(NOTE.into())).await?;
            Reply::Refused(format!("a message may have at most {MAX_MESSAGE} bytes"))
        } else {
            match serde_json::from_slice(message) {
                Ok(request) => answer(process, memory, request).await?,
                Err(error) => {
                    Reply::Refused(format!("malformed message at byte {}", error.column()))
                }
            }
        };
        process.unread_reply = serde_json::to_vec(&answer)?;
    }
    let len = process.unread_reply.len();
    if len <= capacity as usize {
        span(memory, reply, len)?.copy_from_slice(&std::mem::take(&mut process.unread_reply));
    }
    Ok(len.try_into()?)
}

fn span(memory: &mut [u8], address: u32, len: usize) -> Result<&mut [u8]> {
    memory.get_mut(address as usize..address as usize + len).context("a message is out of bounds")
}

async fn answer(process: &mut Process, memory: &mut [u8], request: Request) -> Result<Reply> {
    let call = process.call();
    match request {
        Request::NextCell => {
            let Some(cell) = call.cell.take() else {
                return Ok(Reply::Refused("no cell is waiting".into()));
            };
            if call.deadline.interrupted() {
                process.interrupt(memory);
            }
            process.memory.locate_stack();
            return Ok(Reply::Cell(cell));
        }
        Request::Display(parts) => {
            let mut bundle = MimeBundle::from_parts(parts);
            let event = call.events.is_some().then(|| Event::Display(bundle.clone()));
            call.displays.fit(&mut bundle);
            call.displays.push(bundle);
            if let Some(event) = event {
                process.emit(memory, event).await?;
            }
        }
        Request::Value(parts) => {
            let mut bundle = MimeBundle::from_parts(parts);
            call.displays.fit(&mut bundle);
            call.value = Some(bundle);
        }
        Request::Finished(mut ending) => {
            if let Some(error) = &mut ending.error {
                for text in [&mut error.name, &mut error.message, &mut error.traceback] {
                    call.displays.clip(text);
                }
            }
            call.ending = Some(ending);
        }
        Request::SetMode(change) => {
            return Ok(done_or(set_mode(process, &change).map_err(wasi::errno)));
        }
        Request::SetLock(LockChange { descriptor, level }) => {
            let levels = [Lock::None, Lock::Shared, Lock::Reserved];
            let lock = levels.get(usize::from(level)).copied().unwrap_or(Lock::Exclusive);
            return Ok(done_or(process.descriptors.set_lock(descriptor.into(), lock)));
        }
        Request::CheckUnreserved(descriptor) => {
            return Ok(done_or(process.descriptors.check_unreserved(descriptor.into())));
        }
    }
    Ok(Reply::Done)
}

fn done_or(outcome: Result<(), Errno>) -> Reply {
    outcome.map_or_else(|errno| Reply::Errno(errno.into()), |()| Reply::Done)
}

fn set_mode(process: &Process, change: &ModeChange) -> FsResult<()> {
    let mut tree = process.tree.lock();
    let ino = tree.resolve(ROOT, &change.path, true)?;
    tree.set_mode(ino, change.mode)
}
