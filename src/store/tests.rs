//! What the store promises, whatever is kept in it.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tokio_util::sync::CancellationToken;

use super::database::{Database, MIGRATIONS};
use super::*;

fn files(folder: &std::path::Path) -> Vec<std::path::PathBuf> {
    let entries = walkdir::WalkDir::new(folder).into_iter().flatten();
    entries.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path).collect()
}

fn save(store: &BlobStore, id: &str, leaves: &[Vec<u8>]) {
    let saved = store.save(Durability::Written, CancellationToken::new(), |batch| {
        let leaves =
            (0..).step_by(100).zip(leaves).map(|(key, bytes)| Ok((key, batch.leaf(bytes)?)));
        let (leaves, mut links) = (leaves.collect::<io::Result<Vec<_>>>()?, Links::default());
        let list = links.add_list(batch, &leaves)?;
        Ok(((), vec![Edit::new("test", id, Some(batch.node(&list, links)?), &())]))
    });
    saved.unwrap();
}

fn leaves(store: &BlobStore, id: &str) -> Vec<Blob> {
    let root = store.record::<()>("test", id).unwrap().unwrap().root.unwrap();
    let (list, links) = root.open().unwrap();
    links.list(&list).unwrap().into_iter().map(|(_, blob)| blob).collect()
}

#[test]
fn equal_bytes_share_a_scratch_file_until_the_last_handle_goes() {
    let parent = tempfile::tempdir().unwrap();
    let store = BlobStore::temporary(parent.path().into());
    let (first, second) = (store.put(b"same").unwrap(), store.put(b"same").unwrap());
    drop(first);
    store.tidy();
    let [file] = &files(parent.path())[..] else { panic!("expected one file") };
    assert_eq!(second.read().unwrap(), b"same");

    std::fs::write(file, "wrong").unwrap();
    assert!(is_damage(&second.read().unwrap_err()));
    drop(second);
    store.tidy();
    assert_eq!(std::fs::read_dir(parent.path()).unwrap().count(), 0);
}

#[test]
fn a_handle_keeps_its_blob_after_its_record_has_gone() {
    let folder = tempfile::tempdir().unwrap();
    let store = BlobStore::open(folder.path()).unwrap();
    save(&store, "a", &[b"kept".into(), b"dropped".into()]);
    let kept = leaves(&store, "a").remove(0);
    store.delete_record("test", "a", "", Durability::Written).unwrap();
    assert!(store.collect().unwrap() > 0);
    assert_eq!(kept.read().unwrap(), b"kept");
    drop(kept);
    store.collect().unwrap();
    assert!(files(&folder.path().join("packs")).is_empty());
}

#[test]
fn a_save_that_is_cancelled_leaves_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let (store, cancelled) = (BlobStore::open(folder.path()).unwrap(), CancellationToken::new());
    let saved = store.save(Durability::Written, cancelled.clone(), |batch| {
        batch.leaf(b"first")?;
        cancelled.cancel();
        Ok((batch.leaf(b"second").map(drop)?, Vec::new()))
    });
    assert_eq!(saved.unwrap_err().kind(), io::ErrorKind::Interrupted);
    assert!(files(&folder.path().join("packs")).is_empty());
    save(&store, "a", &[b"first".into()]);
    assert_eq!(leaves(&store, "a")[0].read().unwrap(), b"first");
}

#[test]
fn saves_that_share_doomed_blobs_survive_a_collection_beside_them() {
    let parent = tempfile::tempdir().unwrap();
    let (store, is_over) = (BlobStore::temporary(parent.path().into()), AtomicBool::new(false));
    let write_and_read = |seed: u64| {
        let (mut random, id) = (fastrand::Rng::with_seed(seed), seed.to_string());
        for _ in 0..400 {
            let written: Vec<_> =
                (0..random.usize(1..24)).map(|_| vec![random.u8(..60); 99]).collect();
            save(&store, &id, &written);
            let held = leaves(&store, &id);
            store.delete_record("test", &id, "", Durability::Written).unwrap();
            assert_eq!(held.iter().map(|blob| blob.read().unwrap()).collect::<Vec<_>>(), written);
        }
    };
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_over.load(Relaxed) {
                store.collect().unwrap();
            }
        });
        let outcomes =
            [1, 2].map(|seed| scope.spawn(move || write_and_read(seed))).map(|it| it.join());
        is_over.store(true, Relaxed);
        assert!(outcomes.iter().all(Result::is_ok));
    });
}

#[test]
fn migrations_run_once_and_all_or_not_at_all() {
    let folder = tempfile::tempdir().unwrap();
    let open = |later: &[&str]| {
        Database::open(&folder.path().join("db"), false, &[&MIGRATIONS[..], later].concat())
    };
    let add = "INSERT INTO packs VALUES (randomblob(16), 0)";
    let packs = |database: Database| -> u32 {
        database
            .read(|it| it.query_row("SELECT count(*) FROM packs", [], |row| row.get(0)))
            .unwrap()
    };
    assert_eq!(packs(open(&[]).unwrap()), 0);
    assert!(open(&[add, "not SQL"]).is_err());
    assert_eq!(packs(open(&[]).unwrap()), 0);
    assert_eq!([packs(open(&[add]).unwrap()), packs(open(&[add]).unwrap())], [1, 1]);
    assert!(open(&[]).is_err());
}
