//! The functions of `wit/system.wit`. Their arguments come from a program, and so are untrusted.

use std::time::Duration;

use wasmtime::error::Context;
use wasmtime::{Caller, Extern, Linker, Result, Val, bail};
use wasmtime_wasi::p1::types::{Errno, Error};

use super::launch::MAX_ARGUMENTS;
use super::outcome::Stop;
use super::process::Process;
use super::program::Fork;
use super::system::{Action, Signal};
use crate::vfs::MAX_PATH;

type Guest<'a> = Caller<'a, Process>;

const MODULE: &str = "system";

pub(super) fn add_to_linker(linker: &mut Linker<Process>) -> Result<()> {
    add_process_calls(linker)?;
    add_file_calls(linker)?;
    add_signal_calls(linker)
}

fn add_process_calls(linker: &mut Linker<Process>) -> Result<()> {
    linker.func_wrap(MODULE, "fork", fork)?;
    linker.func_wrap_async(MODULE, "exec", |guest, arguments| Box::new(exec(guest, arguments)))?;
    linker.func_wrap_async(MODULE, "wait", |guest, arguments| Box::new(wait(guest, arguments)))?;
    linker.func_wrap(MODULE, "id", |guest: Guest<'_>, kind: u32, pid: u32| {
        let ids = guest
            .data()
            .member
            .ids(pid)
            .map(|ids| [ids.process, ids.parent, ids.group, ids.session]);
        number(ids.and_then(|ids| ids.get(kind as usize).copied().ok_or(Errno::Inval)))
    })?;
    linker.func_wrap(MODULE, "set_group", |guest: Guest<'_>, pid: u32, group: u32| {
        done(guest.data().member.set_group(pid, group))
    })?;
    linker.func_wrap(MODULE, "new_session", |guest: Guest<'_>| {
        number(guest.data().member.new_session())
    })?;
    linker.func_wrap(MODULE, "measure", measure)?;
    Ok(())
}

fn add_file_calls(linker: &mut Linker<Process>) -> Result<()> {
    linker.func_wrap(MODULE, "pipe", |mut guest: Guest<'_>| {
        guest.data_mut().descriptors.pipe().map_or_else(|errno| failed(errno).into(), halves)
    })?;
    linker.func_wrap(
        MODULE,
        "duplicate",
        |mut guest: Guest<'_>, fd: u32, to: u32, exactly: u32| {
            number(guest.data_mut().descriptors.duplicate(fd, to, exactly != 0))
        },
    )?;
    linker.func_wrap(MODULE, "close_on_exec", |mut guest: Guest<'_>, fd: u32, setting: i32| {
        let setting = (setting >= 0).then_some(setting > 0);
        number(guest.data_mut().descriptors.close_on_exec(fd, setting).map(u32::from))
    })?;
    linker.func_wrap(MODULE, "set_umask", |mut guest: Guest<'_>, mask: i32| {
        u32::from(guest.data_mut().descriptors.set_umask((mask >= 0).then_some(mask as u16)))
    })?;
    linker.func_wrap(
        MODULE,
        "set_mode",
        |guest: Guest<'_>, at: u32, path: u32, len: u32, mode: u32| {
            at_path(guest, (path, len), |process, path| {
                process.descriptors.set_mode(at, path, mode as u16)
            })
        },
    )?;
    linker.func_wrap(
        MODULE,
        "make_fifo",
        |guest: Guest<'_>, at: u32, path: u32, len: u32, mode: u32| {
            at_path(guest, (path, len), |process, path| {
                process.descriptors.make_fifo(at, path, mode as u16)
            })
        },
    )?;
    linker.func_wrap(
        MODULE,
        "change_folder",
        |guest: Guest<'_>, at: u32, path: u32, len: u32| {
            at_path(guest, (path, len), |Process { descriptors, .. }, path| {
                descriptors.change_folder(descriptors.ino(at)?, path)
            })
        },
    )?;
    Ok(())
}

fn add_signal_calls(linker: &mut Linker<Process>) -> Result<()> {
    linker.func_wrap_async(MODULE, "kill", |guest: Guest<'_>, (pid, signal): (i32, u32)| {
        let member = guest.data().member.clone();
        Box::new(async move { done(member.kill_and_heed(pid, signal).await) })
    })?;
    linker.func_wrap_async(
        MODULE,
        "signal_mask",
        |guest: Guest<'_>, (block, unblock): (u64, u64)| {
            let member = guest.data().member.clone();
            Box::new(async move {
                let old = member.signals().change_mask(block, unblock);
                member.heed_signals().await;
                old
            })
        },
    )?;
    linker.func_wrap(MODULE, "signal_action", |guest: Guest<'_>, signal: u32, action: i32| {
        number(signal_action(guest.data(), signal, action))
    })?;
    linker.func_wrap(MODULE, "pending_signals", |guest: Guest<'_>| {
        guest.data().member.signals().pending
    })?;
    linker.func_wrap(MODULE, "take_signal", |guest: Guest<'_>| {
        guest.data().member.signals().take().map_or(0, |signal| u32::from(signal.number()))
    })?;
    linker.func_wrap(MODULE, "set_alarm", |guest: Guest<'_>, nanoseconds: i64| {
        let delay = nanoseconds.try_into().ok().map(Duration::from_nanos);
        guest.data().member.set_alarm(delay).as_nanos() as i64
    })?;
    Ok(())
}

fn fork(mut guest: Guest<'_>) -> Result<i32> {
    let process = guest.data_mut();
    let returned = match process.fork.take() {
        Some(Fork::Returning(returned)) => returned,
        Some(requested) => {
            process.fork = Some(requested);
            bail!("it forked while it should have been unwinding")
        }
        None => process.child(process.descriptors.clone()).map(|child| {
            process.fork = Some(Fork::Requested(Box::new(child)));
            0
        }),
    };
    let suspended = Val::I32(process.fork.is_some().into());
    let global = guest.get_export("suspended").and_then(Extern::into_global);
    global.context("it cannot fork")?.set(guest, suspended)?;
    Ok(number(returned))
}

async fn exec(mut guest: Guest<'_>, spans: (u32, u32, u32, u32, u32, u32)) -> Result<i32> {
    let (path, path_len, arguments, arguments_len, variables, variables_len) = spans;
    let (memory, process) = memory_of(&mut guest)?;
    let launch = async {
        if arguments_len as usize + variables_len as usize > MAX_ARGUMENTS {
            return Err(Errno::TooBig);
        }
        let arguments = bytes(memory, (arguments, arguments_len))?.to_vec();
        let environment = bytes(memory, (variables, variables_len))?.to_vec();
        let (folder, path) = (process.descriptors.folder(), text(memory, (path, path_len))?);
        process.prepare_launch(folder, path, arguments, environment).await
    };
    match launch.await {
        Ok(launch) => process.successor = Some(launch),
        Err(errno) => return Ok(failed(errno)),
    }
    bail!(Stop::Exec)
}

async fn wait(mut guest: Guest<'_>, (pid, block): (i32, u32)) -> Result<i64> {
    let (memory, process) = memory_of(&mut guest)?;
    Ok(match process.wait_for_child(memory, pid, block != 0).await.map_err(Error::downcast) {
        Ok(ended) => ended.map_or(0, |(pid, status)| halves((pid, status.encoded()))),
        Err(errno) => failed(errno?).into(),
    })
}

fn signal_action(process: &Process, signal: u32, action: i32) -> Result<u32, Errno> {
    let (signal, mut signals) = (Signal::new(signal)?, process.member.signals());
    let old = signals.action(signal);
    match action {
        ..0 => {}
        0 => signals.set_action(signal, Action::Default)?,
        1 => signals.set_action(signal, Action::Ignore)?,
        _ => signals.set_action(signal, Action::Catch)?,
    }
    Ok(old as u32)
}

fn measure(guest: Guest<'_>, quantity: u32) -> u64 {
    guest.data().measure(quantity)
}

impl Process {
    pub(super) fn measure(&self, quantity: u32) -> u64 {
        let system = &self.member.system;
        let (quota, used) = system.tree.lock().accounts();
        match quantity {
            0 => self.member.childrens_time().as_nanos() as u64,
            1 => system.memory.limit(),
            2 => system.memory.used(),
            3 => quota.bytes,
            4 => used.bytes,
            5 => quota.files,
            6 => used.files,
            _ => system.process_limit,
        }
    }
}

pub(super) fn memory_of<'a>(guest: &'a mut Guest<'_>) -> Result<(&'a mut [u8], &'a mut Process)> {
    let memory = guest.get_export("memory").and_then(Extern::into_memory).context("no memory")?;
    Ok(memory.data_and_store_mut(guest))
}

fn bytes(memory: &[u8], (address, len): (u32, u32)) -> Result<&[u8], Errno> {
    memory.get(address as usize..address as usize + len as usize).ok_or(Errno::Fault)
}

fn text(memory: &[u8], span: (u32, u32)) -> Result<&str, Errno> {
    if span.1 as usize > MAX_PATH {
        return Err(Errno::Nametoolong);
    }
    str::from_utf8(bytes(memory, span)?).map_err(|_| Errno::Ilseq)
}

fn at_path(
    mut guest: Guest<'_>,
    span: (u32, u32),
    action: impl FnOnce(&mut Process, &str) -> Result<(), Errno>,
) -> Result<i32> {
    let (memory, process) = memory_of(&mut guest)?;
    Ok(done(text(memory, span).and_then(|path| action(process, path))))
}

fn failed(errno: Errno) -> i32 {
    -i32::from(u16::from(errno))
}

fn number(result: Result<u32, Errno>) -> i32 {
    result.map_or_else(failed, u32::cast_signed)
}

fn done(result: Result<(), Errno>) -> i32 {
    number(result.map(|()| 0))
}

fn halves((upper, lower): (u32, u32)) -> i64 {
    i64::from(upper) << 32 | i64::from(lower)
}
