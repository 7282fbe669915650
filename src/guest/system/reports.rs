//! The text of the files in `/proc`, laid out as proc(5) says, so that `ps` and `free` can read it.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bytes::Bytes;
use wasmtime_wasi::p1::types::Errno;

use super::table::{Entry, HIGHEST_PID};
use super::{Pid, System};
use crate::vfs::{MachineReport, ProcessReport, Report};

const PAGE: u64 = 4096;
/// The last two are one device, and of those `df` lists the one whose name is a path.
const MOUNTS: &str = include_str!("../../../runtimes/shell/etc/mtab");
const USER: &str = "1000\t1000\t1000\t1000";

impl System {
    pub(in crate::guest) fn report(&self, report: Report) -> Result<Bytes, Errno> {
        let (pid, report) = match report {
            Report::Machine(report) => return Ok(self.machine_report(report).into()),
            Report::Process(pid, report) => (pid, report),
        };
        let table = self.table.lock();
        let entry = table.entries.get(&pid).ok_or(Errno::Srch)?;
        let pages = entry.memory.load(Relaxed) / PAGE;
        Ok(match report {
            ProcessReport::Arguments if entry.status.is_some() => Bytes::new(),
            ProcessReport::Arguments => entry.arguments.clone(),
            ProcessReport::Name => format!("{}\n", entry.name).into(),
            ProcessReport::Pages => format!("{pages} {pages} 0 0 0 {pages} 0\n").into(),
            ProcessReport::Figures => Self::figures(pid, entry).into(),
            ProcessReport::Status => status(pid, entry).into(),
        })
    }

    fn machine_report(&self, report: MachineReport) -> String {
        let uptime = self.world.uptime();
        match report {
            MachineReport::Activity => {
                let booted =
                    Duration::from_nanos(self.world.clock().now()).saturating_sub(uptime).as_secs();
                let idle = format!("0 0 0 {} 0 0 0 0 0 0", ticks(uptime));
                format!("cpu  {idle}\ncpu0 {idle}\nbtime {booted}\n")
            }
            MachineReport::HighestId => format!("{}\n", HIGHEST_PID + 1),
            MachineReport::Load => {
                let table = self.table.lock();
                format!("0.00 0.00 0.00 1/{} {}\n", table.entries.len(), table.last_pid)
            }
            MachineReport::Memory => {
                let total = self.memory.limit() / 1024;
                let free = total.saturating_sub(self.memory.used() / 1024);
                let sizes = [("MemTotal", total), ("MemFree", free), ("MemAvailable", free)];
                let unused = ["Buffers", "Cached", "SwapTotal", "SwapFree"].map(|name| (name, 0));
                let line = |(name, size)| format!("{:<16}{size:>8} kB\n", format!("{name}:"));
                sizes.into_iter().chain(unused).map(line).collect()
            }
            MachineReport::Mounts => MOUNTS.into(),
            MachineReport::Processors => "processor\t: 0\nmodel name\t: WebAssembly\n\n".into(),
            MachineReport::Uptime => format!("{:.2} 0.00\n", uptime.as_secs_f64()),
        }
    }

    fn figures(pid: Pid, entry: &Entry) -> String {
        let Entry { name, parent, group, session, .. } = entry;
        let (own, childrens) = (ticks(entry.cpu.seen()), ticks(entry.childrens_time));
        let started = ticks(entry.started);
        let (state, bytes) = (&state(entry)[..1], entry.memory.load(Relaxed));
        format!(
            "{pid} ({name}) {state} {parent} {group} {session} 0 -1 0 0 0 0 0 {own} 0 {childrens} 0 \
             20 0 1 0 {started} {bytes} {}{}\n",
            bytes / PAGE,
            " 0".repeat(28),
        )
    }
}

fn status(pid: Pid, entry: &Entry) -> String {
    let Entry { name, parent, signals, .. } = entry;
    let size = entry.memory.load(Relaxed) / 1024;
    format!(
        "Name:\t{}\nState:\t{}\nTgid:\t{pid}\nPid:\t{pid}\nPPid:\t{parent}\nUid:\t{USER}\nGid:\t{USER}\n\
         VmSize:\t{size:>8} kB\nVmRSS:\t{size:>8} kB\nThreads:\t1\nShdPnd:\t{:016x}\nSigBlk:\t{:016x}\n\
         SigIgn:\t{:016x}\nSigCgt:\t{:016x}\n",
        name.replace('\n', "\\n"),
        state(entry),
        signals.pending,
        signals.blocked,
        signals.ignored,
        signals.caught,
    )
}

fn state(entry: &Entry) -> &'static str {
    match entry {
        Entry { status: Some(_), .. } => "Z (zombie)",
        Entry { signals, .. } if signals.is_stopped => "T (stopped)",
        Entry { is_waiting: true, .. } => "S (sleeping)",
        _ => "R (running)",
    }
}

fn ticks(time: Duration) -> u128 {
    time.as_millis() / 10
}
