//! Adds, moves and removes names. An operation that fails changes nothing.

use super::inode::{Body, Directory, Inode};
use super::resolve::{Place, WRITE, check_name, check_path};
use super::{FileType, FsError, FsResult, Happening, Ino, Name, ROOT, Tree};

const MAX_HARD_LINKS: usize = 1000;

impl Tree {
    pub fn create_directory(&mut self, at: Ino, path: &str) -> FsResult<Ino> {
        let place = self.locate(at, path, false)?;
        self.create(&place, Body::Directory(Directory::default()), None)
    }

    pub fn create_fifo(&mut self, at: Ino, path: &str, mode: u16) -> FsResult<()> {
        let place = self.locate(at, path, false)?;
        self.create(&place, Body::Fifo, Some(mode)).map(drop)
    }

    /// Like `mkdir -p`, for an absolute path.
    pub fn create_directories(&mut self, path: &str) -> FsResult<Ino> {
        check_path(path)?;
        let mut names = path.split('/').filter(|name| !name.is_empty()).peekable();
        let mut directory = ROOT;
        while let Some(name) = names.peek() {
            match self.resolve(directory, name, true) {
                Err(FsError::NotFound) => break,
                found => directory = found?,
            }
            names.next();
        }
        self.inode(directory).directory().ok_or(FsError::NotDirectory)?;
        if names.peek().is_some() {
            self.check_room(0, names.clone().count() as u64)?;
        }
        names.clone().try_for_each(check_name)?;
        names.try_fold(directory, |parent, name| self.create_directory(parent, name))
    }

    pub fn symlink(&mut self, target: &str, at: Ino, path: &str) -> FsResult<()> {
        check_path(target)?;
        let place = self.locate(at, path, false)?;
        self.create(&place, Body::Symlink(target.into()), None).map(drop)
    }

    pub fn read_link(&self, ino: Ino) -> FsResult<Name> {
        match &self.inode(ino).body {
            Body::Symlink(target) => Ok(target.clone()),
            _ => Err(FsError::Invalid),
        }
    }

    pub fn link(&mut self, ino: Ino, at: Ino, path: &str) -> FsResult<()> {
        let place = self.locate(at, path, false)?;
        self.check_vacant(&place, false)?;
        let inode = self.inode(ino);
        if inode.sealed || inode.directory().is_some() {
            return Err(FsError::NotPermitted);
        }
        if inode.links.len() >= MAX_HARD_LINKS {
            return Err(FsError::TooManyLinks);
        }
        self.check_room(0, 1)?;
        self.attach(place.parent, place.name.clone(), ino);
        self.announce(place.parent, &place.name, ino, Happening::Created);
        Ok(())
    }

    /// Gives a file from [`Self::create_unnamed`] an absolute path, making its folders. It takes
    /// the place and the mode of any file there.
    pub fn publish(&mut self, ino: Ino, path: &str) -> FsResult<()> {
        let (folder, name) = path.rsplit_once('/').ok_or(FsError::Invalid)?;
        check_path(path)?;
        check_name(name)?;
        self.create_directories(if folder.is_empty() { "/" } else { folder })?;
        let place = self.locate(ROOT, path, true)?;
        if place.found.is_some_and(|old| self.inode(old).directory().is_some()) {
            return Err(FsError::IsDirectory);
        }
        self.check_changeable(place.parent)?;
        match place.found {
            Some(old) => {
                self.inode_mut(ino).mode = self.inode(old).mode;
                self.displace(place.parent, &place.name, old);
            }
            // The file already counts, though nothing has yet checked that it fits.
            None => self.check_room(0, 0)?,
        }
        self.attach(place.parent, place.name.clone(), ino);
        // Watchers hear what they would of a file that was made, given its mode, and filled.
        let steps = [Happening::Created, Happening::AttributesChanged, Happening::Written];
        for &step in &steps[if place.found.is_some() { 2 } else { 0 }..] {
            self.announce(place.parent, &place.name, ino, step);
        }
        Ok(())
    }

    pub fn unlink(&mut self, at: Ino, path: &str) -> FsResult<()> {
        let place = self.locate(at, path, false)?;
        let ino = self.existing(&place)?;
        self.check_changeable(place.parent)?;
        if self.inode(ino).directory().is_some() {
            return Err(FsError::IsDirectory);
        }
        self.remove(place.parent, &place.name, ino);
        Ok(())
    }

    pub fn remove_directory(&mut self, at: Ino, path: &str) -> FsResult<()> {
        let place = self.locate(at, path, false)?;
        match &*place.name {
            "." => return Err(FsError::Invalid),
            ".." => return Err(FsError::NotEmpty),
            _ => {}
        }
        let ino = self.existing(&place)?;
        self.check_changeable(place.parent)?;
        self.check_empty_directory(ino)?;
        self.remove(place.parent, &place.name, ino);
        Ok(())
    }

    /// Like `rm -r` as the owner, whatever the modes inside.
    pub fn remove_all(&mut self, path: &str) -> FsResult<()> {
        let place = self.locate(ROOT, path, false)?;
        let ino = self.existing(&place)?;
        if place.is_dots() {
            return Err(FsError::Invalid);
        }
        self.check_changeable(place.parent)?;
        let mut doomed = vec![(place.parent, place.name, ino)];
        let mut listed = 0;
        while let Some(&(_, _, parent)) = doomed.get(listed) {
            let children = self.entries(parent, None).into_iter().flatten();
            doomed.extend(children.map(|(name, ino)| (parent, name.clone(), ino)));
            listed += 1;
        }
        doomed.reverse();
        self.announce_removals(doomed.iter().map(|(parent, name, ino)| (*parent, &**name, *ino)));
        for (parent, name, ino) in doomed {
            self.displace(parent, &name, ino);
        }
        Ok(())
    }

    pub fn rename(&mut self, from_at: Ino, from: &str, to_at: Ino, to: &str) -> FsResult<()> {
        let from = self.locate(from_at, from, false)?;
        let to = self.locate(to_at, to, false)?;
        if from.is_dots() || to.is_dots() {
            return Err(FsError::Busy);
        }
        let ino = self.existing(&from)?;
        let is_directory = self.inode(ino).directory().is_some();
        if to.trailing_slash && !is_directory {
            return Err(FsError::NotDirectory);
        }
        if is_directory && self.is_within(to.parent, ino) {
            return Err(FsError::Invalid);
        }
        if to.found == Some(ino) {
            return Ok(());
        }
        self.check_changeable(from.parent)?;
        self.check_changeable(to.parent)?;
        if let Some(replaced) = to.found {
            match self.inode(replaced).file_type() {
                _ if is_directory => self.check_empty_directory(replaced)?,
                FileType::Directory if self.is_within(from.parent, replaced) => {
                    return Err(FsError::NotEmpty);
                }
                FileType::Directory => return Err(FsError::IsDirectory),
                _ => {}
            }
            self.displace(to.parent, &to.name, replaced);
        }
        self.announce(from.parent, &from.name, ino, Happening::MovedAway);
        self.detach(from.parent, &from.name, ino);
        self.attach(to.parent, to.name.clone(), ino);
        self.announce(to.parent, &to.name, ino, Happening::Created);
        Ok(())
    }

    pub(super) fn create(&mut self, place: &Place, body: Body, mode: Option<u16>) -> FsResult<Ino> {
        let mut inode = Inode::new(body, self.clock.now());
        inode.mode = mode.map_or(inode.mode, |mode| mode & 0o7777);
        self.check_vacant(place, inode.directory().is_some())?;
        self.check_room(inode.size(), inode.weight())?;
        let ino = self.allocate(inode);
        self.attach(place.parent, place.name.clone(), ino);
        self.announce(place.parent, &place.name, ino, Happening::Created);
        Ok(ino)
    }

    fn remove(&mut self, parent: Ino, name: &str, ino: Ino) {
        self.announce(parent, name, ino, Happening::Removed);
        self.displace(parent, name, ino);
    }

    /// Watchers do not hear of it.
    fn displace(&mut self, parent: Ino, name: &str, ino: Ino) {
        self.detach(parent, name, ino);
        self.free_if_unused(ino);
    }

    fn is_within(&self, mut directory: Ino, ancestor: Ino) -> bool {
        while directory != ancestor && self.parent(directory) != directory {
            directory = self.parent(directory);
        }
        directory == ancestor
    }

    fn check_vacant(&self, place: &Place, for_directory: bool) -> FsResult<()> {
        if place.found.is_some() {
            return Err(FsError::Exists);
        }
        if place.trailing_slash && !for_directory {
            return Err(FsError::NotFound);
        }
        self.check_changeable(place.parent)
    }

    fn check_changeable(&self, directory: Ino) -> FsResult<()> {
        if self.is_removed(directory) {
            return Err(FsError::NotFound);
        }
        self.check_access(directory, WRITE)
    }

    fn check_empty_directory(&self, ino: Ino) -> FsResult<()> {
        match self.entries(ino, None)?.next() {
            Some(_) => Err(FsError::NotEmpty),
            None => Ok(()),
        }
    }
}
