//! What every tree starts from, and shares until it changes.
//!
//! Invariant: saved trees name these inodes by number, so new ones are added only at the end.

use std::sync::LazyLock;

use super::inode::{Body, Directory, Inode, Table};
use super::{Clock, Device, Ino, MachineReport, Quota, ROOT, Report, Tree};
use crate::store::BlobStore;

pub(super) const USR: Ino = Ino(2);
pub(super) const PROC: Ino = Ino(3);
/// `/usr/share` and `/usr/lib`, which more than one runtime adds to.
pub(super) const SHARE: Ino = Ino(4);
pub(super) const LIB: Ino = Ino(5);

/// The numbers below this are kept for the skeleton.
pub(super) const FIRST_FREE: u64 = 1024;

pub(super) static SKELETON: LazyLock<Table> = LazyLock::new(|| {
    let unused = BlobStore::temporary("".into());
    let mut tree = Tree::around(Table::new(), ROOT.0, Quota::default(), Clock::Fixed, unused);
    let folder = || Inode::new(Body::Directory(Directory::default()), Clock::FIXED);
    let sealed = |body| Inode { sealed: true, ..Inode::new(body, Clock::FIXED) };
    let system_folder = || sealed(folder().body);
    tree.allocate(system_folder());
    let mut add = |parent, name: &str, inode| {
        let ino = tree.allocate(inode);
        tree.attach(parent, name.into(), ino);
        ino
    };

    add(ROOT, "usr", system_folder());
    add(ROOT, "proc", system_folder());
    add(USR, "share", system_folder());
    add(USR, "lib", system_folder());
    add(ROOT, "bin", sealed(Body::Symlink("usr/bin".into())));
    add(ROOT, "tmp", Inode { mode: 0o1777, ..folder() });
    add(ROOT, "opt", folder());
    let home = add(ROOT, "home", system_folder());
    add(home, "user", folder());

    let dev = add(ROOT, "dev", system_folder());
    // Each process has entries of its own here, which the tree does not hold and so cannot list.
    add(dev, "fd", Inode { mode: 0o111, ..system_folder() });
    add(dev, "shm", Inode { mode: 0o1777, ..folder() });
    for (name, device) in [
        ("null", Device::Null),
        ("zero", Device::Zero),
        ("random", Device::Random),
        ("urandom", Device::Random),
        ("stdin", Device::Descriptor(0)),
        ("stdout", Device::Descriptor(1)),
        ("stderr", Device::Descriptor(2)),
    ] {
        add(dev, name, sealed(Body::Device(device)));
    }

    let sys = add(PROC, "sys", system_folder());
    let kernel = add(sys, "kernel", system_folder());
    for (parent, name, report) in [
        (PROC, "cpuinfo", MachineReport::Processors),
        (PROC, "loadavg", MachineReport::Load),
        (PROC, "meminfo", MachineReport::Memory),
        (PROC, "mounts", MachineReport::Mounts),
        (PROC, "stat", MachineReport::Activity),
        (PROC, "uptime", MachineReport::Uptime),
        (kernel, "pid_max", MachineReport::HighestId),
    ] {
        add(parent, name, sealed(Body::Device(Device::Report(Report::Machine(report)))));
    }
    tree.inodes
});
