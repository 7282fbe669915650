//! A saved runtime is unpacked only into its own folder, and its layer leaves a tree sound.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use serde_json::{Value, json};

use super::{campaign, mutate_bytes, mutate_json, save, scratch_store, unless_damaged};
use crate::store::{Blob, BlobStore, Links, Parcel};
use crate::vfs::{Clock, Layer, Quota, ROOT, Tree};

/// Each file has a name, and a count of pieces.
fn parcel(store: &BlobStore, contents: &Value, pieces: &[&[u8]]) -> Option<Blob> {
    let contents: Vec<(String, usize)> = serde_json::from_value(contents.clone()).ok()?;
    let saved = save(store, |batch| {
        let mut links = Links::default();
        for piece in pieces {
            links.add(batch.leaf(piece)?);
        }
        batch.node(&("label", contents), links)
    });
    Some(saved.unwrap())
}

/// Into a folder that is two below the one that is watched.
fn unpack(root: &Blob) -> Option<()> {
    let outer = tempfile::tempdir().unwrap();
    let folder = outer.path().join("cache/entry");
    fs::create_dir_all(&folder).unwrap();
    let unpacked = Parcel::unpack(root, &folder);
    for entry in walkdir::WalkDir::new(outer.path()).into_iter().map(Result::unwrap) {
        let path = entry.path();
        assert!(folder.starts_with(path) || path.parent() == Some(&folder), "{path:?} escaped");
    }
    unless_damaged(unpacked)
}

fn fuzz_parcels(cases: u64) {
    let (store, _folder) = scratch_store();
    let tally = campaign(cases, 8 << 20, move |random, tally| {
        let mut contents = json!([["m", 2], [".a", 0], ["layer.json", 1]]);
        let (pieces, is_forged) = ([&b"first"[..], b"second", b"[]"], random.bool());
        if !is_forged {
            mutate_json(&mut contents, random);
        }
        let Some(mut root) = parcel(&store, &contents, &pieces) else { return };
        if is_forged {
            root = save(&store, |batch| root.forged(batch, random, mutate_bytes)).unwrap();
        }
        tally.note("unpack", unpack(&root));
    });
    tally.assert_both_outcomes(&["unpack"]);
}

fn load_layer(folder: &Path, index: &Value) -> Option<Layer> {
    fs::write(folder.join("layer.json"), index.to_string()).unwrap();
    fs::write(folder.join("layer.pack"), "twelve bytes").unwrap();
    unless_damaged(Layer::load(folder, 1))
}

fn fuzz_layers(cases: u64) {
    let (store, folder) = scratch_store();
    let tally = campaign(cases, 8 << 20, move |random, tally| {
        let mut index = json!([
            ["Root", "etc", 0o755, null],
            [{ "Entry": 0 }, "a", 0o644, 5],
            [{ "Entry": 0 }, "dev", 0o755, null],
            [{ "Entry": 2 }, "a", 0o755, 7],
            ["Usr", "bin", 0o755, null],
            ["Lib", "lib", 0o755, null],
        ]);
        // One entry takes another's parent, or its name.
        let (from, to, field) = (random.usize(..6), random.usize(..6), random.usize(..2));
        match random.u8(..4) {
            0 => index[to][field] = index[from][field].clone(),
            _ => mutate_json(&mut index, random),
        }
        let Some(layer) = tally.note("load", load_layer(folder.path(), &index)) else { return };
        let mut tree = Tree::new(Quota::default(), Clock::Fixed, store.clone());
        tree.mount(&Arc::new(layer));
        tree.audit();
        for path in ["/etc/a", "/etc/dev/a"] {
            let read = tree.resolve(ROOT, path, true).and_then(|it| tree.read(it, 0, &mut [0; 99]));
            tally.count("read", read.is_ok());
        }
    });
    tally.assert_both_outcomes(&["load", "read"]);
}

#[test]
fn forged_parcels() {
    fuzz_parcels(500);
}

#[test]
#[ignore = "long"]
fn forged_parcels_at_length() {
    fuzz_parcels(10_000);
}

#[test]
fn mutated_layers() {
    fuzz_layers(2000);
}

#[test]
#[ignore = "long"]
fn mutated_layers_at_length() {
    fuzz_layers(40_000);
}

#[test]
fn a_parcel_has_only_plain_names_each_once_and_pieces_of_a_megabyte() {
    let (store, _folder) = scratch_store();
    let unpacks = |contents, piece| unpack(&parcel(&store, &contents, &[piece]).unwrap()).is_some();
    let large = vec![1; (1 << 20) + 1];
    assert!(unpacks(json!([["a", 1]]), &large[1..]));
    assert!(!unpacks(json!([["a", 1]]), &large));
    assert!(!unpacks(json!([["a", 1], ["a", 0]]), b"x"));
    for name in ["../a", "../../a", "..", ".", "", "a/b", "a/", "a\0", &"a".repeat(256)] {
        assert!(!unpacks(json!([[name, 1]]), b"x"), "{name}");
    }
}

#[test]
fn a_layer_cannot_hide_the_skeleton_or_name_what_it_lacks() {
    let folder = tempfile::tempdir().unwrap();
    let loads = |entry: &Value| {
        let index = json!([["Root", "etc", 0o755, null], [{ "Entry": 0 }, "a", 0o644, 12], entry]);
        load_layer(folder.path(), &index).is_some()
    };
    assert!(loads(&json!([{ "Entry": 0 }, "dev", 0o755, null])));
    for entry in [
        json!(["Root", "dev", 0o755, null]),
        json!(["Root", "etc", 0o755, null]),
        json!(["Root", "..", 0o755, null]),
        json!([{ "Entry": 1 }, "in a file", 0o755, null]),
        json!([{ "Entry": 2 }, "in itself", 0o755, null]),
        json!([{ "Entry": 0 }, "huge", 0o644, 1_u64 << 60]),
    ] {
        assert!(!loads(&entry), "{entry}");
    }
}
