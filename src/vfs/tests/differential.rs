//! Applies the same seeded random operations to a tree and to a real directory.

use std::collections::BTreeMap;
use std::io;
use std::os::unix::fs::FileExt;

use cap_std::fs::{Dir, MetadataExt};
use fastrand::Rng;
use rustix::io::Errno;

use super::*;

fn errno(error: FsError) -> Errno {
    match error {
        FsError::NotFound => Errno::NOENT,
        FsError::Exists => Errno::EXIST,
        FsError::NotDirectory => Errno::NOTDIR,
        FsError::IsDirectory => Errno::ISDIR,
        FsError::NotEmpty => Errno::NOTEMPTY,
        FsError::NotPermitted => Errno::PERM,
        FsError::Loop => Errno::LOOP,
        FsError::Busy => Errno::BUSY,
        FsError::Invalid => Errno::INVAL,
        other => panic!("unexpected {other:?}"),
    }
}

#[derive(Debug, PartialEq)]
enum Seen {
    File { bytes: blake3::Hash, links: u64 },
    Directory,
    Symlink(String),
}

struct Pair {
    tree: Tree,
    home: Ino,
    real: Dir,
    open: Vec<(Ino, std::fs::File)>,
    rng: Rng,
    succeeded: usize,
}

impl Pair {
    /// Never climbs above where it starts, so that no path or link leaves the directory.
    fn path(&mut self) -> String {
        let depth = self.rng.choice([1, 1, 1, 2, 2, 3]).unwrap();
        let names = (0..depth).map(|_| self.rng.choice(["a", "b", "c", "é"]).unwrap());
        let path = names.collect::<Vec<_>>().join("/");
        match self.rng.u8(0..24) {
            0 => format!("{path}/"),
            1 => format!("{path}/."),
            2 => format!("./{path}"),
            3 => format!("{path}/../a"),
            _ => path,
        }
    }

    fn agree<A, B>(
        &mut self,
        what: &str,
        ours: FsResult<A>,
        real: Result<B, Errno>,
    ) -> Option<(A, B)> {
        let outcomes = (ours.as_ref().err().map(|e| errno(*e)), real.as_ref().err().copied());
        // With a trailing slash there may be two faults, and kernels differ on which they report.
        if what.split([' ', ',']).any(|path| path.ends_with('/')) {
            assert_eq!(outcomes.0.is_some(), outcomes.1.is_some(), "{what}: {outcomes:?}");
        } else {
            assert_eq!(outcomes.0, outcomes.1, "{what}");
        }
        self.succeeded += usize::from(ours.is_ok());
        ours.ok().zip(real.ok())
    }

    fn change_a_name(&mut self) {
        use rustix::fs::{AtFlags, linkat, mkdirat, renameat, symlinkat, unlinkat};
        let (path, other, home) = (self.path(), self.path(), self.home);
        let (tree, dir) = (&mut self.tree, &self.real);
        let operation = self.rng.u8(0..9);
        let (ours, real) = match operation {
            0 | 1 => {
                (tree.create_directory(home, &path).map(drop), mkdirat(dir, &path, 0o755.into()))
            }
            2 => (tree.remove_directory(home, &path), unlinkat(dir, &path, AtFlags::REMOVEDIR)),
            3 | 4 => (tree.unlink(home, &path), unlinkat(dir, &path, AtFlags::empty())),
            5 | 6 => (tree.rename(home, &path, home, &other), renameat(dir, &path, dir, &other)),
            7 => (tree.symlink(&other, home, &path), symlinkat(&other, dir, &path)),
            _ => (
                tree.resolve(home, &path, false).and_then(|ino| tree.link(ino, home, &other)),
                linkat(dir, &path, dir, &other, AtFlags::empty()),
            ),
        };
        self.agree(&format!("operation {operation} on {path}, {other}"), ours, real);
    }

    fn open_a_file(&mut self) {
        use rustix::fs::{OFlags, openat};
        let path = self.path();
        let mut flags = OFlags::RDWR;
        let mut sometimes = |flag, one_in: u8| {
            flags.set(flag, self.rng.u8(0..one_in) == 0);
            flags.contains(flag)
        };
        let options = OpenOptions {
            read: true,
            write: true,
            create: sometimes(OFlags::CREATE, 2),
            exclusive: sometimes(OFlags::EXCL, 6),
            truncate: sometimes(OFlags::TRUNC, 6),
            no_follow: sometimes(OFlags::NOFOLLOW, 6),
            directory: false,
            mode: None,
        };
        let ours = self.tree.open(self.home, &path, options);
        let real = openat(&self.real, &path, flags, 0o644.into());
        if let Some((ino, fd)) = self.agree(&format!("open {path} {options:?}"), ours, real) {
            self.open.push((ino, fd.into()));
        }
    }

    fn use_an_open_file(&mut self) {
        let Some(index) = self.rng.choice(0..self.open.len()) else { return };
        let (ino, file) = (self.open[index].0, &self.open[index].1);
        let near_an_edge = (self.rng.usize(1..4) * CHUNK + self.rng.usize(0..5) - 2) as u64;
        let offset = self.rng.choice([0, near_an_edge, near_an_edge / 3]).unwrap();
        let mut data = vec![0; self.rng.choice([0, 1, 700, CHUNK, 2 * CHUNK + 3]).unwrap()];
        match self.rng.u8(0..7) {
            0..=2 => {
                self.rng.fill(&mut data);
                self.tree.write(ino, offset, &data).unwrap();
                file.write_all_at(&data, offset).unwrap();
            }
            3 => {
                self.tree.set_size(ino, offset).unwrap();
                file.set_len(offset).unwrap();
            }
            4 | 5 => {
                let mut ours = vec![1; data.len()];
                let len = self.tree.read(ino, offset, &mut ours).unwrap();
                assert_eq!(len, file.read_at(&mut data, offset).unwrap());
                assert!(ours[..len] == data[..len], "{len} bytes at {offset} differ");
            }
            _ => self.tree.close(self.open.swap_remove(index).0),
        }
    }

    fn ours(&mut self, directory: Ino, path: &str, seen: &mut BTreeMap<String, Seen>) {
        let entries = self.tree.entries(directory, None).unwrap();
        let entries: Vec<_> = entries.map(|(name, ino)| (format!("{path}/{name}"), ino)).collect();
        for (path, ino) in entries {
            let stat = self.tree.stat(ino);
            let entry = match stat.file_type {
                FileType::Directory => {
                    self.ours(ino, &path, seen);
                    Seen::Directory
                }
                FileType::Symlink => Seen::Symlink(self.tree.read_link(ino).unwrap().to_string()),
                _ => {
                    let mut bytes = vec![1; stat.size as usize];
                    self.tree.read(ino, 0, &mut bytes).unwrap();
                    Seen::File { bytes: blake3::hash(&bytes), links: stat.links }
                }
            };
            seen.insert(path, entry);
        }
    }
}

fn real(dir: &Dir, path: &str, seen: &mut BTreeMap<String, Seen>) -> io::Result<()> {
    for entry in dir.entries()? {
        let name = entry?.file_name();
        let (path, metadata) = (format!("{path}/{}", name.display()), dir.symlink_metadata(&name)?);
        let entry = if metadata.is_dir() {
            real(&dir.open_dir(&name)?, &path, seen)?;
            Seen::Directory
        } else if metadata.is_symlink() {
            Seen::Symlink(dir.read_link(&name)?.into_os_string().into_string().unwrap())
        } else {
            Seen::File { bytes: blake3::hash(&dir.read(&name)?), links: metadata.nlink() }
        };
        seen.insert(path, entry);
    }
    Ok(())
}

/// Applying the reported changes to the earlier listing must give the later one.
fn check_changes(
    changes: &[changes::Change],
    old: &BTreeMap<String, Seen>,
    new: &BTreeMap<String, Seen>,
) {
    let bytes = |listing: &BTreeMap<String, Seen>, path: &str| match listing.get(path) {
        Some(Seen::File { bytes, .. }) => Some(*bytes),
        _ => None,
    };
    for path in old.keys().chain(new.keys()).chain(changes.iter().map(|change| &change.path)) {
        let reported = changes.iter().find(|change| change.path == *path).map(|change| change.kind);
        match (bytes(old, path), bytes(new, path)) {
            (None, None) => assert_eq!(reported, None, "{path}"),
            (None, Some(_)) => assert_eq!(reported, Some(ChangeKind::Created), "{path}"),
            (Some(_), None) => assert_eq!(reported, Some(ChangeKind::Deleted), "{path}"),
            (a, b) if a != b => assert_eq!(reported, Some(ChangeKind::Modified), "{path}"),
            _ => assert!(matches!(reported, None | Some(ChangeKind::Modified)), "{path}"),
        }
    }
}

#[test]
fn random_operations_match_a_real_directory() {
    for seed in 0..100 {
        println!("seed {seed}");
        let (scratch, folder) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let (tree, home) = tree(ROOMY, &scratch);
        let dir = Dir::open_ambient_dir(folder.path(), cap_std::ambient_authority()).unwrap();
        let rng = Rng::with_seed(seed);
        let mut pair = Pair { tree, home, real: dir, open: Vec::new(), rng, succeeded: 0 };
        let mut earlier = (pair.tree.snapshot(), BTreeMap::new());
        for _ in 0..30 {
            for _ in 0..20 {
                match pair.rng.u8(0..4) {
                    0 => pair.open_a_file(),
                    1 => pair.use_an_open_file(),
                    _ => pair.change_a_name(),
                }
            }
            pair.tree.settle().unwrap();
            let (mut ours, mut theirs) = (BTreeMap::new(), BTreeMap::new());
            pair.ours(home, HOME, &mut ours);
            real(&pair.real, HOME, &mut theirs).unwrap();
            assert_eq!(ours, theirs);
            let snapshot = pair.tree.snapshot();
            check_changes(&snapshot.changes_since(&earlier.0).unwrap(), &earlier.1, &ours);
            earlier = (snapshot, ours);
        }
        assert!(pair.succeeded > 20, "too few operations succeeded to prove much");

        for (ino, _) in pair.open {
            pair.tree.close(ino);
        }
        for path in earlier.1.keys().filter(|path| path.matches('/').count() == 3) {
            pair.tree.remove_all(path).unwrap();
        }
        assert_eq!(pair.tree.used, Quota::default());
    }
}
