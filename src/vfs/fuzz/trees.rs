//! A forged tree is refused, or else is as sound as any other.

use std::path::Component;

use fastrand::Rng;

use super::{Tally, campaign, mutate_bytes, save, scratch_store, unless_damaged};
use crate::store::BlobStore;
use crate::vfs::{CHUNK, Clock, Ino, OpenOptions, Quota, ROOT, SavedTree, TarStream, Tree};

const QUOTA: Quota = Quota { bytes: 1 << 30, files: 1000 };

/// One of each kind of inode, over several pages. Names are short, so one change can make `..`.
pub fn sample_tree(store: &BlobStore) -> Tree {
    let mut tree = Tree::new(QUOTA, Clock::Fixed, store.clone());
    let folder = tree.create_directories("/home/user/a/.b/c").unwrap();
    let create = OpenOptions { write: true, create: true, ..OpenOptions::default() };
    let mut file = |path: &str, chunks: u64| {
        let ino = tree.open(folder, path, create).unwrap();
        (0..chunks).for_each(|chunk| tree.write(ino, chunk * CHUNK as u64, b"text").unwrap());
        tree.close(ino);
        ino
    };
    let (small, _, _) = (file("../../s", 1), file("../m", 2), file("/tmp/l", 20));
    tree.link(small, folder, "h").unwrap();
    tree.symlink("../m", folder, "y").unwrap();
    tree.create_fifo(folder, "p", 0o600).unwrap();
    tree.next_ino += 32;
    tree.create_directories("/home/user/a/d/e").unwrap();
    let orphan = tree.create_unnamed();
    tree.write(orphan, 0, b"gone").unwrap();
    tree
}

fn fuzz(cases: u64) {
    let (store, _folder) = scratch_store();
    let original = save(&store, |batch| sample_tree(&store).freeze().save(None, batch)).unwrap();
    let tally = campaign(cases, 8 << 20, move |random, tally| {
        let root = save(&store, |batch| original.root.forged(batch, random, mutate_bytes)).unwrap();
        let Some(saved) = tally.note("load", unless_damaged(SavedTree::load(root))) else { return };
        let thaw = |saved: &SavedTree| saved.thaw(QUOTA, Clock::Fixed, store.clone());
        let mut tree = thaw(&saved);
        tree.audit();
        tree.free_orphans();
        change(&mut tree, random, tally);
        tree.audit();
        let again = save(&store, |batch| tree.freeze().save(Some(&saved), batch)).unwrap();
        let loaded = thaw(&SavedTree::load(again.root).unwrap());
        assert!(loaded.inodes.keys().eq(tree.inodes.keys()) && loaded.used == tree.used);
        check_archive(loaded);
    });
    tally.assert_both_outcomes(&["load", "change"]);
}

fn change(tree: &mut Tree, random: &mut Rng, tally: &mut Tally) {
    let before = tree.snapshot();
    for _ in 0..12 {
        let users: Vec<Ino> = tree.inodes.keys().copied().filter(|it| tree.is_users(*it)).collect();
        let [ino, other] = [(); 2].map(|()| *random.choice(&users).unwrap());
        let Ok(path) = tree.path_of(ino) else { continue };
        let offset = random.u64(..=tree.stat(ino).size);
        let changed = match random.u8(..7) {
            0 => tree.read(ino, offset, &mut [0; 99]).map(drop),
            1 => tree.write(ino, offset, b"new"),
            2 => tree.set_size(ino, offset),
            3 => tree.rename(ROOT, &path, other, "moved"),
            4 => tree.create_directory(ino, "made").map(drop),
            5 => tree.link(ino, other, "linked"),
            _ => tree.remove_all(&path),
        };
        tally.count("change", changed.is_ok());
    }
    tree.snapshot().changes_since(&before).unwrap();
}

fn check_archive(tree: Tree) {
    let piece = TarStream::of_home(tree).next_piece().unwrap();
    for entry in tar::Archive::new(&piece[..]).entries().unwrap().map_while(Result::ok) {
        let path = entry.path().unwrap();
        assert!(path.components().all(|part| matches!(part, Component::Normal(_))), "{path:?}");
    }
}

#[test]
fn forged_trees() {
    fuzz(1500);
}

#[test]
#[ignore = "long"]
fn forged_trees_at_length() {
    fuzz(20_000);
}
