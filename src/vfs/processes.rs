//! The folders of `/proc`, which come and go with processes and count against no quota.

use std::sync::Arc;

use super::inode::{Body, Directory, Inode, Shared};
use super::skeleton::PROC;
use super::{Clock, Device, Ino, Tree};

/// Past the inode numbers of files and of layers.
pub(super) const FIRST: u64 = 1 << 48;

const FILES: [(&str, ProcessReport); 5] = [
    ("cmdline", ProcessReport::Arguments),
    ("comm", ProcessReport::Name),
    ("stat", ProcessReport::Figures),
    ("statm", ProcessReport::Pages),
    ("status", ProcessReport::Status),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Report {
    Machine(MachineReport),
    Process(u32, ProcessReport),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MachineReport {
    Activity,
    HighestId,
    Load,
    Memory,
    Mounts,
    Processors,
    Uptime,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ProcessReport {
    Arguments,
    Figures,
    Name,
    Pages,
    Status,
}

pub(super) fn is_of_process(ino: Ino) -> bool {
    ino.0 >= FIRST
}

/// The folder's number, and its files' after it.
fn numbers(pid: u32) -> impl Iterator<Item = Ino> {
    (FIRST + u64::from(pid) * 8..).map(Ino)
}

impl Tree {
    pub fn add_process(&mut self, pid: u32) {
        let folder = (pid.to_string(), Body::Directory(Directory::default()));
        let files = FILES.map(|(name, report)| {
            (name.into(), Body::Device(Device::Report(Report::Process(pid, report))))
        });
        let mut parent = None;
        for (ino, (name, body)) in numbers(pid).zip([folder].into_iter().chain(files)) {
            let inode = Inode { sealed: true, ..Inode::new(body, Clock::FIXED) };
            self.inodes.insert(ino, Shared(Arc::new(inode)));
            self.attach(parent.unwrap_or(PROC), name.into(), ino);
            parent.get_or_insert(ino);
        }
    }

    pub fn remove_process(&mut self, pid: u32) {
        let inos: Vec<_> = numbers(pid).take(1 + FILES.len()).collect();
        for ino in inos.into_iter().rev() {
            let named = self.inodes.get(&ino).and_then(|inode| inode.0.links.first().cloned());
            if let Some(link) = named {
                self.detach(link.parent, &link.name, ino);
                self.free_if_unused(ino);
            }
        }
    }
}
