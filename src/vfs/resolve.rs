//! Turns paths into places, as Linux does, without recursion.

use super::inode::Body;
use super::{FsError, FsResult, Ino, Name, ROOT, Tree};

pub const MAX_PATH: usize = 4095;
const MAX_NAME: usize = 255;
const MAX_SYMLINKS: u32 = 40;

pub(super) const READ: u16 = 0o400;
pub(super) const WRITE: u16 = 0o200;
const SEARCH: u16 = 0o100;

/// Where a path ends.
pub(super) struct Place {
    pub parent: Ino,
    /// `.` stands in for the root.
    pub name: Name,
    pub found: Option<Ino>,
    pub trailing_slash: bool,
}

impl Place {
    /// `.` and `..` name a folder, but are not entries that can be moved or removed.
    pub fn is_dots(&self) -> bool {
        matches!(&*self.name, "." | "..")
    }
}

impl Tree {
    /// The inode at `path`, which starts from the folder `at` unless it is absolute.
    pub fn resolve(&self, at: Ino, path: &str, follow: bool) -> FsResult<Ino> {
        let place = self.locate(at, path, follow || path.ends_with('/'))?;
        self.existing(&place)
    }

    /// Where an absolute path leads. It adds the names that it went through, in links too, to `steps`.
    pub fn follow_counting(&self, path: &str, steps: &mut usize) -> FsResult<Ino> {
        self.existing(&self.walk(&mut { ROOT }, path, true, steps)?)
    }

    /// The absolute path of a folder, or of a file by its first name.
    pub fn path_of(&self, mut folder: Ino) -> FsResult<String> {
        let (mut names, mut len) = (Vec::new(), 0);
        while folder != ROOT {
            let link = self.inode(folder).links.first().ok_or(FsError::NotFound)?;
            len += link.name.len() + 1;
            if len > MAX_PATH {
                return Err(FsError::NameTooLong);
            }
            names.push(&*link.name);
            folder = link.parent;
        }
        names.reverse();
        Ok(format!("/{}", names.join("/")))
    }

    pub(super) fn existing(&self, place: &Place) -> FsResult<Ino> {
        let ino = place.found.ok_or(FsError::NotFound)?;
        if place.trailing_slash && self.inode(ino).directory().is_none() {
            return Err(FsError::NotDirectory);
        }
        Ok(ino)
    }

    /// Whether an absolute path ends, or breaks off, among the system's read-only files.
    pub fn leads_into_system(&self, path: &str) -> bool {
        let mut reached = ROOT;
        let found = self.walk(&mut reached, path, true, &mut 0).ok().and_then(|place| place.found);
        self.inode(found.unwrap_or(reached)).sealed
    }

    pub(super) fn locate(&self, at: Ino, path: &str, follow: bool) -> FsResult<Place> {
        self.walk(&mut if path.starts_with('/') { ROOT } else { at }, path, follow, &mut 0)
    }

    /// Moves `parent` along the path, as far as that goes.
    fn walk(
        &self,
        parent: &mut Ino,
        path: &str,
        follow: bool,
        steps: &mut usize,
    ) -> FsResult<Place> {
        check_path(path)?;
        let mut pending: Vec<&str> = reversed_names(path).collect();
        let mut trailing_slash = path.ends_with('/');
        let mut symlinks = 0;
        *steps += pending.len();
        loop {
            let name = pending.pop().unwrap_or(".");
            let found = self.child(*parent, name)?;
            let is_last = pending.is_empty();
            match found.map(|ino| &self.inode(ino).body) {
                Some(Body::Symlink(target)) if follow || !is_last => {
                    symlinks += 1;
                    if symlinks > MAX_SYMLINKS {
                        return Err(FsError::Loop);
                    }
                    if target.starts_with('/') {
                        *parent = ROOT;
                    }
                    trailing_slash |= is_last && target.ends_with('/');
                    pending.extend(reversed_names(target).inspect(|_| *steps += 1));
                }
                _ if is_last => {
                    return Ok(Place { parent: *parent, name: name.into(), found, trailing_slash });
                }
                _ => *parent = found.ok_or(FsError::NotFound)?,
            }
        }
    }

    fn child(&self, parent: Ino, name: &str) -> FsResult<Option<Ino>> {
        let directory = self.inode(parent).directory().ok_or(FsError::NotDirectory)?;
        self.check_access(parent, SEARCH)?;
        match name {
            "." => Ok(Some(parent)),
            ".." => Ok(Some(self.parent(parent))),
            _ => check_name(name).map(|()| directory.entries.get(name).copied()),
        }
    }

    /// There is one user, who owns all that is not sealed.
    pub(super) fn check_access(&self, ino: Ino, wanted: u16) -> FsResult<()> {
        let inode = self.inode(ino);
        let read_only = inode.sealed && !matches!(inode.body, Body::Device(_));
        let granted = if read_only { inode.mode & !WRITE } else { inode.mode };
        if granted & wanted == wanted { Ok(()) } else { Err(FsError::Denied) }
    }
}

pub(super) fn check_path(path: &str) -> FsResult<()> {
    match path.len() {
        0 => Err(FsError::NotFound),
        1..=MAX_PATH if path.contains('\0') => Err(FsError::Invalid),
        1..=MAX_PATH => Ok(()),
        _ => Err(FsError::NameTooLong),
    }
}

pub(super) fn check_name(name: &str) -> FsResult<()> {
    if name.len() > MAX_NAME { Err(FsError::NameTooLong) } else { Ok(()) }
}

/// For names that come from the store, and so have not been through a walk.
pub(super) fn is_entry_name(name: &str) -> bool {
    !matches!(name, "" | "." | "..") && !name.contains(['/', '\0']) && check_name(name).is_ok()
}

fn reversed_names(path: &str) -> impl Iterator<Item = &str> {
    path.rsplit('/').filter(|name| !name.is_empty())
}
