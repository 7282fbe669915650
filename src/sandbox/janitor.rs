//! Starts a node's background work, and keeps its store free of garbage.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use tokio::time::sleep;

use super::crowding::Warden;
use super::files::blocking;
use super::node::Node;
use crate::guest::executor;
use crate::store::BlobStore;

/// Between collections, unless the disk is full. A slow one is also given ten times its length.
const COLLECTION_REST: Duration = Duration::from_secs(30);

pub(super) fn start(node: &Arc<Node>) {
    // On a thread of its own, since it is most needed when the guests' threads are crowded.
    let watch = Warden::keep_watch(Arc::downgrade(node), node.capacity.clone());
    let warden = std::thread::Builder::new().name("belljar-warden".into());
    warden.spawn(|| executor().handle().block_on(watch)).expect("the warden's thread starts");
    executor().spawn(collect_now_and_then(Arc::downgrade(node)));
}

async fn collect_now_and_then(node: Weak<Node>) {
    let mut next = Instant::now() + COLLECTION_REST;
    loop {
        sleep(Duration::from_secs(1)).await;
        let Some(node) = node.upgrade().filter(|node| !node.stopping.is_cancelled()) else {
            return;
        };
        if Instant::now() < next && !node.blobs.was_full() {
            continue;
        }
        let started = Instant::now();
        if let Err(error) =
            blocking(move || node.collect_if(BlobStore::has_garbage)).await.flatten()
        {
            tracing::error!("could not collect garbage: {}", error.for_caller());
        }
        next = Instant::now() + COLLECTION_REST.max(started.elapsed() * 10);
    }
}
