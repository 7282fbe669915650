//! Lists a folder into a guest's buffer.

use wasmtime_wasi::p1::types::{Errno, Error, Fd};

use super::convert::file_type;
use crate::guest::process::Process;
use crate::vfs::Name;

const DOTS: u64 = 2;

impl Process {
    /// A listing goes on from the last name that it gave, so that it costs no more as it gets
    /// further, and skips nothing when entries are removed along the way.
    pub(super) fn list_directory(
        &mut self,
        fd: Fd,
        buffer: &mut [u8],
        cookie: u64,
    ) -> Result<u32, Error> {
        let file = self.descriptors.get(fd)?;
        let folder = file.node().map_err(|_| Errno::Notdir)?.ino;
        let (tree, mut file) = (self.tree(), file.state.lock());
        let (skip, after) = match &file.listed {
            Some((count, name)) if *count == cookie && cookie > DOTS => (0, Some(&**name)),
            _ => (cookie, None),
        };
        let dots = [(Name::from("."), folder), (Name::from(".."), tree.parent(folder))];
        let dots = dots.into_iter().filter(|_| after.is_none());
        let entries = tree.entries(folder, after)?.map(|(name, ino)| (name.clone(), ino));

        let (mut filled, mut listed) = (0, None);
        for (number, (name, ino)) in dots.chain(entries).skip(usize::try_from(skip)?).enumerate() {
            let next = cookie.saturating_add(number as u64 + 1);
            let kind = u8::from(file_type(tree.stat(ino).file_type));
            let dirent = [
                &next.to_le_bytes()[..],
                &ino.0.to_le_bytes(),
                &(name.len() as u32).to_le_bytes(),
                &[kind, 0, 0, 0],
                name.as_bytes(),
            ]
            .concat();
            let len = dirent.len().min(buffer.len() - filled);
            buffer[filled..filled + len].copy_from_slice(&dirent[..len]);
            filled += len;
            if len < dirent.len() {
                break;
            }
            listed = Some((next, name));
        }
        file.listed = listed.or(file.listed.take());
        Ok(u32::try_from(filled)?)
    }
}
