//! Answers `host.call`. A driver shares its memory with user code, so every message is untrusted.

use std::time::Duration;

use wasmtime::error::Context;
use wasmtime::{Caller, Linker, Result};
use wasmtime_wasi::p1::types::{Errno, Error};

use super::files::{Descriptors, WORKING_FOLDER};
use super::messages::{Duplication, LockChange, ModeChange, Reply, Request, Signals, Waiting};
use super::process::Process;
use super::system::Signal;
use super::system_calls::memory_of;
use super::{Event, MimeBundle};
use crate::vfs::Lock;

const MAX_MESSAGE: usize = 32 << 20;

/// An item can be two bytes of JSON, and takes dozens once parsed. Linux allows fewer arguments.
const MAX_ITEMS: usize = 1 << 18;

pub(super) fn add_to_linker(linker: &mut Linker<Process>) -> Result<()> {
    linker
        .func_wrap_async("host", "call", |caller, arguments| Box::new(call(caller, arguments)))?;
    Ok(())
}

async fn call(
    mut caller: Caller<'_, Process>,
    (request, request_len, reply, capacity): (u32, u32, u32, u32),
) -> Result<u32> {
    let (memory, process) = memory_of(&mut caller)?;
    if request_len > 0 {
        let message = span(memory, request, request_len as usize)?;
        let answer = if message.len() > MAX_MESSAGE {
            process.console.note("a result or display of over 32 MiB was left out");
            process.console.with(|streams| streams.displays.truncated = true);
            Reply::Refused(format!("a message may have at most {MAX_MESSAGE} bytes"))
        } else if has_too_many_items(message) {
            Reply::Errno(Errno::TooBig.into())
        } else {
            match serde_json::from_slice(message) {
                Ok(request) => match answer(process, memory, request).await {
                    Ok(reply) => reply,
                    Err(error) => Reply::Errno(error.downcast()?.into()),
                },
                Err(error) => {
                    Reply::Refused(format!("malformed message at byte {}", error.column()))
                }
            }
        };
        process.driver.unread_reply = serde_json::to_vec(&answer)?;
    }
    let unread = &mut process.driver.unread_reply;
    let len = unread.len();
    if len <= capacity as usize {
        span(memory, reply, len)?.copy_from_slice(&std::mem::take(unread));
    }
    Ok(len.try_into()?)
}

/// Counts the commas that are outside strings.
fn has_too_many_items(json: &[u8]) -> bool {
    let (mut is_quoted, mut is_escaped) = (false, false);
    let mut separators = json.iter().filter(|&&byte| {
        is_quoted ^= byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        byte == b',' && !is_quoted
    });
    json.len() > 2 * MAX_ITEMS && separators.nth(MAX_ITEMS).is_some()
}

fn span(memory: &mut [u8], address: u32, len: usize) -> Result<&mut [u8]> {
    memory.get_mut(address as usize..address as usize + len).context("a message is out of bounds")
}

async fn answer(
    process: &mut Process,
    memory: &mut [u8],
    request: Request,
) -> Result<Reply, Error> {
    let Process { member, console, descriptors, driver, .. } = process;
    match request {
        Request::NextCell => {
            let work = driver.work.take();
            if process.is_interrupted() {
                process.interrupt(memory);
            }
            process.memory.locate_stack();
            return Ok(work.unwrap_or_else(|| Reply::Refused("no cell is waiting".into())));
        }
        Request::Display(parts) => {
            let mut bundle = MimeBundle::from_parts(parts);
            let event = console.with(|streams| {
                let event = streams.watcher().map(|_| Event::Display(bundle.clone()));
                streams.observer.as_ref().inspect(|observer| observer.display(&bundle));
                streams.displays.fit(&mut bundle);
                streams.displays.push(bundle);
                event
            });
            if let Some(event) = event.flatten() {
                process.emit(memory, event).await.map_err(Error::trap)?;
            }
        }
        Request::Value(parts) => {
            let mut bundle = MimeBundle::from_parts(parts);
            driver.value =
                console.with(|streams| streams.displays.fit(&mut bundle)).map(|()| bundle);
        }
        Request::Finished(mut ending) => {
            if let Some(error) = &mut ending.error {
                for text in [&mut error.name, &mut error.message, &mut error.traceback] {
                    console.with(|streams| streams.displays.clip(text));
                }
            }
            driver.ending = Some(ending);
        }

        Request::SetMode(ModeChange { path, .. }) if path.is_empty() => Err(Errno::Noent)?,
        Request::SetMode(ModeChange { path, mode }) => match Descriptors::number_in(&path) {
            Some(descriptor) => descriptors.set_mode(descriptor, "", mode)?,
            None => descriptors.set_mode(WORKING_FOLDER, &path, mode)?,
        },
        // SQLite would take any error here for another's lock, and wait. Its next read fails instead.
        Request::SetLock(LockChange { descriptor, .. }) | Request::CheckUnreserved(descriptor)
            if descriptors.get(descriptor)?.unless_stale().is_err() => {}
        Request::SetLock(LockChange { descriptor, level }) => {
            let levels = [Lock::None, Lock::Shared, Lock::Reserved];
            let lock = levels.get(usize::from(level)).copied().unwrap_or(Lock::Exclusive);
            descriptors.get(descriptor)?.node()?.set_lock(lock)?;
        }
        Request::CheckUnreserved(descriptor) => {
            descriptors.get(descriptor)?.node()?.check_unreserved()?
        }
        Request::ChangeFolder(path) => match Descriptors::number_in(&path) {
            Some(descriptor) => descriptors.change_folder(descriptors.ino(descriptor)?, ".")?,
            None => descriptors.change_folder(descriptors.folder(), &path)?,
        },
        Request::MakeFifo(ModeChange { path, mode }) => {
            descriptors.make_fifo(WORKING_FOLDER, &path, mode)?
        }
        Request::SetUmask(mask) => return Ok(Reply::Number(descriptors.set_umask(mask).into())),
        Request::Pipe => return Ok(Reply::Pair(descriptors.pipe()?)),
        Request::Duplicate(Duplication { descriptor, to }) => {
            return Ok(Reply::Number(descriptors.duplicate(
                descriptor,
                to.unwrap_or(0),
                to.is_some(),
            )?));
        }

        Request::Spawn(child) => return Ok(Reply::Number(process.spawn(child).await?)),
        Request::Fork => return Ok(Reply::Number(process.fork_interpreter(memory).await?)),
        Request::Watch(pid) => return Ok(Reply::Number(descriptors.add_pipe(member.watch(pid)?)?)),
        Request::Wait(Waiting { pid, block }) => {
            if let Some((pid, status)) = process.wait_for_child(memory, pid, block).await? {
                return Ok(Reply::Pair((pid, status.encoded())));
            }
        }
        Request::Kill((pid, signal)) => {
            member.kill_and_heed(pid, signal.into()).await?;
            process.enforce_deadline(memory).map_err(Error::trap)?;
        }
        Request::Identify(pid) => return Ok(Reply::Ids(member.ids(pid)?)),
        Request::ChildrensTime => return Ok(Reply::Seconds(member.childrens_time().as_secs_f64())),
        Request::Measure(quantity) => return Ok(Reply::Amount(process.measure(quantity))),
        Request::SetAction((signal, action)) => {
            member.signals().set_action(Signal::new(signal.into())?, action)?;
        }
        Request::TakeSignals => {
            let numbers =
                std::iter::from_fn(|| member.signals().take()).map(Signal::number).collect();
            return Ok(Reply::Signals(Signals { numbers, timed_out: process.is_interrupted() }));
        }
        Request::SetAlarm(seconds) => {
            let delay = Duration::try_from_secs_f64(seconds).map_err(|_| Errno::Inval)?;
            return Ok(Reply::Seconds(member.set_alarm(Some(delay)).as_secs_f64()));
        }

        Request::FindPackage(name) => return process.find_package(memory, name).await,
        Request::FetchPackage(download) => return process.fetch_package(memory, download).await,
    }
    Ok(Reply::Done)
}
