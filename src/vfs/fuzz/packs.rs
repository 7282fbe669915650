//! A pack with any bytes in it gives a blob's own, or damage.

use std::fs;

use super::{campaign, mutate_bytes, save, scratch_store, unless_damaged};

/// A frame may claim to hold the largest blob that there can be.
const MOST_BYTES: usize = 65 << 20;

fn fuzz(cases: u64) {
    let (store, folder) = scratch_store();
    let texts = [Vec::new(), b"short".to_vec(), b"long and regular ".repeat(9000)];
    let leaves = |batch: &mut crate::store::Batch| texts.iter().map(|it| batch.leaf(it)).collect();
    let blobs: Vec<_> = save(&store, leaves).unwrap();
    let mut files = walkdir::WalkDir::new(folder.path()).into_iter().flatten();
    let pack = files.find(|it| it.path().parent().unwrap().ends_with("packs")).unwrap().into_path();
    let original = fs::read(&pack).unwrap();

    let tally = campaign(cases, MOST_BYTES, move |random, tally| {
        let mut bytes = original.clone();
        match random.usize(..bytes.len()) {
            at if random.bool() => bytes[at] = random.u8(..),
            _ => mutate_bytes(&mut bytes, random),
        }
        fs::write(&pack, bytes).unwrap();
        for (blob, text) in blobs.iter().zip(&texts) {
            assert!(tally.note("read", unless_damaged(blob.read())).is_none_or(|it| it == *text));
        }
    });
    tally.assert_both_outcomes(&["read"]);
}

#[test]
fn mutated_packs() {
    fuzz(1500);
}

#[test]
#[ignore = "long"]
fn mutated_packs_at_length() {
    fuzz(40_000);
}
