//! Maps compiled code and warm images. This is the crate's only `unsafe`.
#![allow(unsafe_code)]

use std::fs::File;
use std::path::Path;

use rustix::mm::{MapFlags, ProtFlags, mmap};
use wasmtime::{Memory, Module, Store, ensure};

use super::engine::ENGINE;

/// `path` must be in the runtime cache.
pub(super) fn load_compiled(path: &Path) -> wasmtime::Result<Module> {
    // SAFETY: the cache is a folder that only this user can enter, which is checked when it is
    // opened. Its compiled modules come from `compile`, are renamed into place once complete, and
    // are never written again.
    unsafe { Module::deserialize_file(&ENGINE, path) }
}

/// Replaces all of `memory` with a copy-on-write view of `image`.
pub(super) fn map_image<T>(
    store: &mut Store<T>,
    memory: Memory,
    image: &File,
    len: usize,
) -> wasmtime::Result<()> {
    let bytes = memory.data_mut(store);
    ensure!(bytes.len() == len, "the image does not fit its module");
    let (protection, flags) =
        (ProtFlags::READ | ProtFlags::WRITE, MapFlags::PRIVATE | MapFlags::FIXED);
    // SAFETY: the range is exactly the memory's accessible bytes, which we borrow exclusively, and
    // it stays readable and writable. The engine allocates memories on demand and never moves
    // them, so it unmaps the range with the instance and nothing else ever sees it. The image is a
    // cache file of this length that is never written again.
    unsafe { mmap(bytes.as_mut_ptr().cast(), len, protection, flags, image, 0)? };
    Ok(())
}
