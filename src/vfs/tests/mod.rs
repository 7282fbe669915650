//! What the tree promises beyond behaving like a directory.

#[cfg(target_os = "linux")]
mod differential;

use super::*;
use crate::store::BlobStore;

const ROOMY: Quota = Quota { bytes: 1 << 30, files: 1000 };

fn tree(quota: Quota, scratch: &tempfile::TempDir) -> (Tree, Ino) {
    let tree = Tree::new(quota, Clock::Fixed, BlobStore::temporary(scratch.path().into()));
    let home = tree.resolve(ROOT, HOME, true).unwrap();
    (tree, home)
}

const CREATE: OpenOptions = OpenOptions {
    read: true,
    write: true,
    create: true,
    exclusive: false,
    truncate: false,
    directory: false,
    no_follow: false,
    mode: None,
};

#[test]
fn quotas_are_exact_and_count_unlinked_open_files() {
    let scratch = tempfile::tempdir().unwrap();
    let (mut tree, home) = tree(Quota { bytes: 10, files: 2 }, &scratch);
    let first = tree.open(home, "first", CREATE).unwrap();
    tree.write(first, 0, &[7; 10]).unwrap();
    assert_eq!(tree.write(first, 10, &[7]), Err(FsError::DiskQuota));
    assert_eq!(tree.write(first, u64::MAX, &[7]), Err(FsError::DiskQuota));
    assert_eq!(tree.set_size(first, 11), Err(FsError::DiskQuota));
    tree.link(first, home, "alias").unwrap();
    assert_eq!(tree.create_directory(home, "third"), Err(FsError::FileQuota));

    tree.unlink(home, "first").unwrap();
    tree.unlink(home, "alias").unwrap();
    let second = tree.open(home, "second", CREATE).unwrap();
    assert_eq!(tree.write(second, 0, &[7]), Err(FsError::DiskQuota));
    tree.close(first);
    tree.write(second, 0, &[7; 10]).unwrap();
}

#[test]
fn modes_and_the_system_folders_refuse_changes() {
    let scratch = tempfile::tempdir().unwrap();
    let (mut tree, home) = tree(ROOMY, &scratch);
    let file = tree.open(home, "file", CREATE).unwrap();
    tree.set_mode(file, 0o444).unwrap();
    assert_eq!(tree.open(home, "file", CREATE), Err(FsError::Denied));
    for path in ["/etc", "/usr/x", "/dev/x", "../other", "../../../../etc"] {
        assert_eq!(tree.open(home, path, CREATE), Err(FsError::Denied), "{path}");
    }
    assert_eq!(tree.rename(home, "/tmp", home, "tmp"), Err(FsError::Denied));
    assert_eq!(tree.remove_all(HOME), Err(FsError::Denied));
    assert_eq!(tree.set_mode(ROOT, 0o777), Err(FsError::NotPermitted));
}

#[test]
fn a_large_file_leaves_ram_and_an_earlier_copy_keeps_its_bytes() {
    let scratch = tempfile::tempdir().unwrap();
    let (mut tree, home) = tree(ROOMY, &scratch);
    let file = tree.open(home, "large", CREATE).unwrap();
    for megabyte in 0..40 {
        tree.write(file, megabyte << 20, &vec![megabyte as u8; 1 << 20]).unwrap();
        assert!(tree.content(file).unwrap().resident_len() <= 9 << 20);
    }
    tree.settle().unwrap();
    let copy = tree.content(file).unwrap().clone();
    assert_eq!(copy.resident_len(), 0);

    tree.write(file, 5 << 20, &[99]).unwrap();
    let (mut old, mut new) = ([0; 2], [0; 2]);
    copy.read(5 << 20, &mut old, &mut LastBlob::default()).unwrap();
    tree.read(file, 5 << 20, &mut new).unwrap();
    assert_eq!((old, new), ([5, 5], [99, 5]));
}

#[test]
fn a_snapshot_keeps_no_contents_on_disk() {
    let scratch = tempfile::tempdir().unwrap();
    let (mut tree, home) = tree(ROOMY, &scratch);
    let file = tree.open(home, "file", CREATE).unwrap();
    tree.write(file, 0, &vec![1; 1 << 20]).unwrap();
    tree.settle().unwrap();
    let _snapshot = tree.snapshot();
    assert_eq!(scratch.path().read_dir().unwrap().count(), 1);
    tree.set_size(file, 0).unwrap();
    tree.blobs.tidy();
    assert_eq!(scratch.path().read_dir().unwrap().count(), 0);
}

#[test]
fn a_long_link_counts_as_several_files() {
    let scratch = tempfile::tempdir().unwrap();
    let (mut tree, home) = tree(Quota { files: 20, ..ROOMY }, &scratch);
    tree.symlink(&"x".repeat(4000), home, "first").unwrap();
    assert_eq!(tree.symlink(&"x".repeat(4000), home, "second"), Err(FsError::FileQuota));
    tree.unlink(home, "first").unwrap();
    assert_eq!(tree.used, Quota::default());
}

#[test]
fn a_saved_file_with_a_far_chunk_loads_without_its_holes() {
    let (store, _folder) = fuzz::scratch_store();
    let blobs = vec![(1 << 40, store.put(b"far").unwrap())];
    let (content, mut read) = (Content::from_blobs(1 << 60, blobs).unwrap(), [9; 5]);
    content.read((1 << 56) - 1, &mut read, &mut LastBlob::default()).unwrap();
    assert_eq!(read, *b"\0far\0");
}
