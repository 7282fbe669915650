//! Looks at and arranges files wherever a guest could, and not only under `/home/user`.

use super::admission::Intent;
use super::{Error, GuestPath, Sandbox};
use crate::vfs::{FileType, FsError, FsResult, Ino, ROOT, Stat, Tree};

/// For the paths of one listing, which a guest can make long by nesting folders.
const LISTING_BYTES: usize = 32 << 20;
/// For following its links, which a guest can chain. The tree is locked meanwhile.
const LISTING_STEPS: usize = 2_000_000;

pub(crate) struct Found {
    pub path: String,
    pub stat: Stat,
    /// For a link: the absolute path that it leads to and what is there, or else its own text.
    pub target: Option<(String, Option<Stat>)>,
}

impl Found {
    fn at(tree: &Tree, path: &str) -> FsResult<Self> {
        Ok(Self::of(tree, tree.resolve(ROOT, path, false)?, path.into(), &mut 0))
    }

    fn of(tree: &Tree, ino: Ino, path: String, steps: &mut usize) -> Self {
        let target = tree.read_link(ino).ok().map(|text| {
            let reached = tree.follow_counting(&path, steps);
            let reached = reached.and_then(|ino| Ok((tree.path_of(ino)?, Some(tree.stat(ino)))));
            reached.unwrap_or_else(|_| (text.to_string(), None))
        });
        Self { path, stat: tree.stat(ino), target }
    }

    /// Each folder comes before what it holds. None if they are too many.
    fn below(tree: &Tree, path: &str, depth: u32) -> FsResult<Option<Vec<Self>>> {
        let top = tree.entries(tree.resolve(ROOT, path, true)?, None)?;
        let (mut open, mut found) =
            (vec![(path.trim_end_matches('/').to_owned(), top)], Vec::new());
        let (mut bytes, mut steps) = (0, 0);
        while let Some((folder, entries)) = open.last_mut() {
            let Some((name, ino)) = entries.next() else {
                open.pop();
                continue;
            };
            let entry = Self::of(tree, ino, format!("{folder}/{name}"), &mut steps);
            bytes += entry.path.len() + entry.target.as_ref().map_or(0, |it| it.0.len());
            if bytes > LISTING_BYTES || steps > LISTING_STEPS {
                return Ok(None);
            }
            if entry.stat.file_type == FileType::Directory && open.len() < depth as usize {
                open.push((entry.path.clone(), tree.entries(ino, None)?));
            }
            found.push(entry);
        }
        Ok(Some(found))
    }
}

impl Sandbox {
    pub(crate) async fn find(&self, path: GuestPath) -> Result<Found, Error> {
        self.anywhere(Intent::Read, path, |tree, path| Found::at(tree, path)).await
    }

    /// With a `depth` of 1, the folder's own entries. Links below it are not followed.
    pub(crate) async fn find_below(
        &self,
        path: GuestPath,
        depth: u32,
    ) -> Result<Vec<Found>, Error> {
        let below = move |tree: &mut Tree, path: &str| Found::below(tree, path, depth);
        self.anywhere(Intent::Read, path, below).await?.ok_or_else(|| {
            let cause = "the listing has over 32 MiB of paths, or links that take two million steps to follow";
            Error::TooLarge(format!("{cause}; ask for less of it"))
        })
    }

    /// Makes its parents too. None if it was there already.
    pub(crate) async fn make_folder(&self, path: GuestPath) -> Result<Option<Found>, Error> {
        let make = |tree: &mut Tree, path: &str| match tree.resolve(ROOT, path, true) {
            Ok(ino) if tree.stat(ino).file_type == FileType::Directory => Ok(None),
            Ok(_) => Err(FsError::Exists),
            Err(_) => tree.create_directories(path).and_then(|_| Found::at(tree, path)).map(Some),
        };
        self.anywhere(Intent::Change, path, make).await
    }

    /// Replaces a file that is at `to`, and makes its folders.
    pub(crate) async fn rename(&self, from: GuestPath, to: GuestPath) -> Result<Found, Error> {
        let rename = move |tree: &mut Tree, from: &str| {
            tree.resolve(ROOT, from, false)?;
            let is_into_itself =
                to.as_str().strip_prefix(from).is_some_and(|it| it.starts_with('/'));
            let moved = (if is_into_itself { Err(FsError::Invalid) } else { Ok(()) })
                .and_then(|()| tree.create_directories(to.parent()))
                .and_then(|_| tree.rename(ROOT, from, ROOT, to.as_str()))
                .and_then(|()| Found::at(tree, to.as_str()));
            Ok(moved.map_err(|cause| Error::File { path: format!("{from} to {to}"), cause }))
        };
        self.anywhere(Intent::Change, from, rename).await?
    }

    /// [`Self::remove`].
    pub(crate) async fn remove_at(&self, path: GuestPath) -> Result<(), Error> {
        self.anywhere(Intent::Change, path, Tree::remove_all).await
    }
}
