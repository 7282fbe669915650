//! The folder that holds what has been saved. `docs/storage.md` describes its format.

use std::collections::HashSet;
use std::fs::{DirBuilder, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use cap_std::ambient_authority;
use cap_std::fs::Dir;
use parking_lot::{Mutex, RwLock};
use rusqlite::{Connection, OptionalExtension, Transaction, params};

use super::database::{Database, MIGRATIONS};
use super::nodes::Digest;
use super::packs::{Location, NewPacks, PackId, read_frame, unframe};
use super::reserve::Reserve;
use super::scratch::{Scratch, sweep};
use super::{Durability, damaged, is_full};

pub(super) const FORMAT: &str = "format";
const FORMAT_PREFIX: &str = "belljar store ";
const DATABASE: &str = "records.sqlite";
const PACKS: &str = "packs";
pub(super) const SCRATCH: &str = "scratch";

pub(super) struct Archive {
    pub database: Database,
    pub packs: Dir,
    /// Shared while a blob is found without a link to it, and taken whole to delete garbage.
    pub gate: RwLock<()>,
    pub collecting: Mutex<()>,
    pub copying_parcel: Mutex<()>,
    pub reserve: Reserve,
    _lock: FolderLock,
    /// Set if it is temporary, and so need not survive a power cut.
    scratch: Option<Scratch>,
}

struct FolderLock(File);

impl Drop for FolderLock {
    /// Closing would not do: a child that another thread is starting has a copy of the descriptor.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

impl Archive {
    pub fn open(path: &Path, scratch: Option<Scratch>) -> io::Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(path)?;
        let folder = Dir::open_ambient_dir(path, ambient_authority())?;
        let version = format_version(&folder)?;
        let lock = folder.create("lock")?.into_std();
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => io::Error::new(
                io::ErrorKind::ResourceBusy,
                "another belljar is using it; stop that one, or give this one a folder of its own",
            ),
            TryLockError::Error(error) => error,
        })?;

        if folder.exists(SCRATCH) {
            sweep(&path.join(SCRATCH))?;
        }
        let is_durable = scratch.is_none();
        folder.create_dir_all(PACKS)?;
        let packs = folder.open_dir(PACKS)?;
        // With an empty database, every pack would be swept away as a crash's leftover.
        let has_database = folder.metadata(DATABASE).is_ok_and(|file| file.len() > 0);
        if !has_database && packs.entries()?.next().is_some() {
            return Err(damaged(format!(
                "{DATABASE} is missing; restore the folder from a backup"
            )));
        }
        // Before migrating, so that no older belljar opens the result.
        if is_durable && version != Some(MIGRATIONS.len()) {
            write_format_version(&folder)?;
        }
        let reserve = Reserve::new(is_durable.then_some(folder));
        let archive = Self {
            database: reserve
                .drawing_on(|| Database::open(&path.join(DATABASE), is_durable, &MIGRATIONS))?,
            packs,
            gate: RwLock::default(),
            collecting: Mutex::default(),
            copying_parcel: Mutex::default(),
            reserve,
            _lock: FolderLock(lock),
            scratch,
        };
        archive.remove_unnamed_packs()?;
        // There may be no room for it yet, and then each save tries again.
        let _ = archive.reserve.sparing(|| Ok(()));
        Ok(archive)
    }

    pub fn locate(&self, digest: Digest) -> io::Result<Option<Location>> {
        self.database.read(|database| locate(database, digest))
    }

    /// In one transaction, since each takes and frees a lock on a file.
    pub fn locate_each(
        &self,
        digests: impl Iterator<Item = Digest>,
    ) -> io::Result<Vec<Option<Location>>> {
        self.database.read(|database| {
            let transaction = database.unchecked_transaction()?;
            digests.map(|digest| locate(&transaction, digest)).collect()
        })
    }

    pub fn read(&self, digest: Digest) -> io::Result<Vec<u8>> {
        unframe(digest, &self.read_frame(digest)?)
    }

    pub fn read_frame(&self, digest: Digest) -> io::Result<Vec<u8>> {
        let mut vanished = None;
        loop {
            let location = self.locate(digest)?.filter(|found| Some(found.pack) != vanished);
            let Location { pack, offset, len } = location.ok_or_else(|| digest.missing())?;
            let file = self.packs.open(pack.name());
            match file.and_then(|file| read_frame(&file.into_std(), offset, len)) {
                // Collection may just have moved it.
                Err(error) if error.kind() == io::ErrorKind::NotFound => vanished = Some(pack),
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                    return Err(digest.damaged());
                }
                read => return read,
            }
        }
    }

    pub fn new_packs(&self) -> io::Result<NewPacks> {
        NewPacks::new(&self.packs, self.scratch.is_none())
    }

    /// Makes the packs durable, and then names them in one transaction with `change`.
    pub fn publish(
        &self,
        mut new: NewPacks,
        durability: Durability,
        change: impl FnOnce(&Transaction<'_>) -> rusqlite::Result<()>,
    ) -> io::Result<()> {
        new.finish()?;
        let published = self.database.write(durability, |transaction| {
            let mut add = transaction.prepare_cached("INSERT INTO packs VALUES (?, ?)")?;
            for (pack, size) in &new.packs {
                add.execute(params![pack.0, size])?;
            }
            let mut add = transaction.prepare_cached("REPLACE INTO blobs VALUES (?, ?, ?, ?)")?;
            for (hash, Location { pack, offset, len }) in &new.blobs {
                add.execute(params![hash, pack.0, offset, len])?;
            }
            change(transaction)
        });
        // After any other failure the commit may yet be on the disk, so its packs must stay.
        if !published.as_ref().is_err_and(is_full) {
            new.packs.clear();
        }
        if durability == Durability::Written {
            self.database.tidy_after(new.blobs.len());
        }
        published
    }

    /// For a change that adds no blob, and so can be made on a full disk.
    pub fn amend<T>(
        &self,
        durability: Durability,
        change: impl Fn(&Transaction<'_>) -> rusqlite::Result<T>,
    ) -> io::Result<T> {
        self.reserve.drawing_on(|| {
            self.database.write(durability, &change).or_else(|error| {
                // The log starts again from its beginning after this, and so needs no new room.
                let may_fit = is_full(&error) && self.database.sync().is_ok();
                if may_fit { self.database.write(durability, &change) } else { Err(error) }
            })
        })
    }

    /// A crash may strand the packs of a save that was never committed.
    fn remove_unnamed_packs(&self) -> io::Result<()> {
        let named: HashSet<PackId> = self.database.read(|database| {
            let mut query = database.prepare("SELECT id FROM packs")?;
            query.query_map([], |row| row.get(0).map(PackId))?.collect()
        })?;
        for entry in self.packs.entries()? {
            let entry = entry?;
            let pack = entry.file_name().to_str().and_then(PackId::from_name);
            if pack.is_some_and(|pack| !named.contains(&pack)) {
                entry.remove_file()?;
            }
        }
        Ok(())
    }
}

fn locate(database: &Connection, digest: Digest) -> rusqlite::Result<Option<Location>> {
    let mut query = database.prepare_cached("SELECT pack, start, len FROM blobs WHERE hash = ?")?;
    let found = query.query_row([digest.bytes], |row| {
        Ok(Location { pack: PackId(row.get(0)?), offset: row.get(1)?, len: row.get(2)? })
    });
    found.optional()
}

fn format_version(folder: &Dir) -> io::Result<Option<usize>> {
    if !folder.try_exists(FORMAT)? {
        return Ok(None);
    }
    let text = folder.read_to_string(FORMAT)?;
    let version = text.trim().strip_prefix(FORMAT_PREFIX).and_then(|number| number.parse().ok());
    match version {
        Some(version) if version <= MIGRATIONS.len() => Ok(Some(version)),
        Some(version) => Err(io::Error::other(format!(
            "it has format version {version}, and this belljar reads up to {}; upgrade belljar",
            MIGRATIONS.len()
        ))),
        None => Err(damaged(format!("its file `{FORMAT}` is not one of belljar's"))),
    }
}

fn write_format_version(folder: &Dir) -> io::Result<()> {
    let partial = format!("{FORMAT}.partial");
    let mut file = folder.create(&partial)?;
    writeln!(file, "{FORMAT_PREFIX}{}", MIGRATIONS.len())?;
    file.sync_all()?;
    folder.rename(partial, folder, FORMAT)?;
    folder.open(".")?.sync_all()
}
