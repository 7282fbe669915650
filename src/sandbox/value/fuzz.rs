//! Forged values and records, taken through the calls that load them.

use fastrand::Rng;
use serde_json::json;

use super::*;
use crate::guest::{System, World, executor};
use crate::sandbox::record::SANDBOX;
use crate::sandbox::{Belljar, CheckpointOptions, Config, Sandbox, SandboxOptions};
use crate::store::{BlobStore, Durability, Edit};
use crate::vfs::fuzz::{
    Tally, assert_names_no_host_path, campaign, mutate_bytes, mutate_json, sample_tree, save,
};

const ID: &str = "forged";

fn sample_value(store: &BlobStore) -> Blob {
    let tree = sample_tree(store);
    let files = save(store, |batch| tree.freeze().save(None, batch)).unwrap().root;
    let jobs = tokio::sync::mpsc::unbounded_channel().0;
    let system = System::new(tree, World::new(Some(1)), 0, 0, jobs, None).saved();
    let env = Environment::from([("A".into(), "b".into())]);
    // Only a call that runs code loads an interpreter, and the guests' fuzzer covers that.
    let unloaded = save(store, |batch| batch.leaf(b"unloaded")).unwrap();
    let context = |name: &str| {
        let variables = Variables {
            interpreter: unloaded.clone(),
            runtime: unloaded.clone(),
            growth: 1 << 20,
            open_inodes: OpenInodes { files: vec![1027], folder: Some(1024) },
            replacement: None,
        };
        let notices = Notices { lost: false, must_reseed: true, new_env: env.clone() };
        ((Runtime::Python, name.into()), SavedContext { variables: Some(variables), notices })
    };
    let contexts = BTreeMap::from([context("a"), context("b")]);
    let notebooks = vec![Notebook {
        id: "n".into(),
        language: Language::Bash,
        folder: "/tmp".into(),
        position: 1,
        cells: 2,
        shell: ShellState(b"declare -x A=b\n\0cd /"[..].into()),
    }];
    let value = Value { files, system, env, mounted: Vec::new(), contexts, notebooks };
    save(store, |batch| value.save(batch)).unwrap()
}

fn checkpoint_details() -> serde_json::Value {
    json!({
        "checkpoint": {
            "id": ID, "name": "n", "sandbox_id": "s", "memory": true, "files_hash": "0",
            "state_hash": "0", "created_at": "2026-01-01T00:00:00Z", "jobs_left_out": 0,
        },
        "limits": Limits::DEFAULTS,
        "ancestor": "s",
    })
}

fn sandbox_details() -> serde_json::Value {
    json!({
        "profile": {
            "created_at": "2026-01-01T00:00:00Z", "ancestor": "s", "metadata": { "k": "v" },
            "env": { "A": "c" }, "limits": Limits::DEFAULTS, "seed": 1, "secret": "s",
        },
        "keep_alive": 300,
        "on_expiry": "pause",
        "lease": { "ends_at": "2999-01-01T00:00:00Z", "length": { "secs": 300, "nanos": 0 } },
        "expires_at": "2999-01-01T00:00:00Z",
        "turn": { "id": "t", "lapses_at": "2999-01-01T00:00:00Z" },
        "flags": { "is_paused": true, "is_copy": true, "rolled_back": false, "ended_jobs": 1 },
    })
}

fn unless_refused<T>(result: Result<T, Error>) -> Option<T> {
    let check = |error: &Error| {
        assert!(!matches!(error, Error::Host(_)), "the host was blamed: {error:?}");
        assert_names_no_host_path(&error.for_caller());
    };
    result.inspect_err(check).ok()
}

async fn exercise(belljar: &Belljar, sandbox: Sandbox, tally: &mut Tally) {
    serde_json::to_string(&sandbox.info()).unwrap();
    tally.note("write", unless_refused(sandbox.write_file("a/new", "text").await));
    unless_refused(sandbox.list("a", None, 10).await);
    unless_refused(sandbox.download("a/s").await);
    let options = CheckpointOptions::default();
    if let Some(checkpoint) = unless_refused(sandbox.checkpoint(options).await) {
        unless_refused(sandbox.restore(&checkpoint.id).await);
        belljar.delete_checkpoint(&checkpoint.id).await.unwrap();
    }
    unless_refused(sandbox.delete().await);
}

async fn case(belljar: &Belljar, mut root: Blob, random: &mut Rng, tally: &mut Tally) {
    let store = &belljar.0.blobs;
    let (kind, mut details) = match random.bool() {
        true => (SANDBOX, sandbox_details()),
        false => ("checkpoint", checkpoint_details()),
    };
    match random.bool() {
        true => mutate_json(&mut details, random),
        false => root = save(store, |batch| root.forged(batch, random, mutate_bytes)).unwrap(),
    }
    // Each has an id of its own, since the last may not yet have left the node.
    let (id, account) = (format!("{ID}{}", random.u64(..)), &belljar.1.name);
    let record = Edit::new(kind, &id, Some(root), &details).owned_by(account);
    store.put_record(&record, Durability::Written).unwrap();

    let sandbox = if kind == SANDBOX {
        let adopted = belljar.0.adopt_records().map_err(Error::from);
        tally.note("adopt", unless_refused(adopted.and_then(|()| belljar.get(&id))))
    } else {
        tally.note("export", unless_refused(belljar.export_checkpoint(&id).await));
        let env = Some([("B".into(), "c".into())].into());
        let options = SandboxOptions { from: Some(id.clone()), env, ..SandboxOptions::default() };
        tally.note("fork", unless_refused(belljar.create(options).await))
    };
    store.delete_record(kind, &id, account, Durability::Written).unwrap();
    if let Some(sandbox) = sandbox {
        exercise(belljar, sandbox, tally).await;
    }
}

fn fuzz(cases: u64) {
    let folder = tempfile::tempdir().unwrap();
    let config = Config { cache: folder.path().into(), ..Config::default() };
    let belljar = executor().block_on(async { Belljar::new(config) });
    let original = sample_value(&belljar.0.blobs);
    let tally = campaign(cases, 8 << 20, move |random, tally| {
        executor().block_on(case(&belljar, original.clone(), random, tally));
    });
    tally.assert_both_outcomes(&["adopt", "export", "fork", "write"]);
}

#[test]
fn forged_values_and_records() {
    fuzz(600);
}

#[test]
#[ignore = "long"]
fn forged_values_and_records_at_length() {
    fuzz(5000);
}

#[test]
fn a_saved_lease_of_any_length_can_be_resumed() {
    let mut lease = sandbox_details()["lease"].take();
    lease["length"]["secs"] = json!(1_u64 << 48);
    let lease: crate::sandbox::Lease = serde_json::from_value(lease).unwrap();
    assert!(lease.resumed().outlasts(lease));
}
