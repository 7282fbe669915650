//! Keeps a node within its memory budget, and its store free of garbage.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use tokio::time::sleep;

use super::Sandbox;
use super::files::blocking;
use super::node::Node;
use super::residence::Leaving;
use crate::guest::executor;
use crate::store::BlobStore;

const MEMORY_CHECK: Duration = Duration::from_millis(200);

/// Each takes about a dozen of the 65,530 mappings that Linux allows a process.
const MOST_IN_MEMORY: usize = 2500;

/// Between collections, unless the disk is full. A slow one is also given ten times its length.
const COLLECTION_REST: Duration = Duration::from_secs(30);

pub(super) fn start(node: &Arc<Node>) {
    executor().spawn(keep_within_budget(Arc::downgrade(node)));
    executor().spawn(collect_now_and_then(Arc::downgrade(node)));
}

fn still_running(node: &Weak<Node>) -> Option<Arc<Node>> {
    node.upgrade().filter(|node| !node.stopping.is_cancelled())
}

async fn keep_within_budget(node: Weak<Node>) {
    loop {
        sleep(MEMORY_CHECK).await;
        let Some(node) = still_running(&node) else { return };
        let unload = async |sandbox: Sandbox| _ = sandbox.try_to_leave(Leaving::Unload).await;
        futures_util::stream::iter(node.choose_to_unload()).for_each_concurrent(4, unload).await;
    }
}

impl Node {
    /// The idle ones that are past their time, and then the least recently used until the rest fit.
    fn choose_to_unload(&self) -> Vec<Sandbox> {
        let (mut idle, mut bytes, mut count) = (Vec::new(), 0, 0);
        let sandboxes: Vec<_> = self.sandboxes.lock().values().cloned().collect();
        for sandbox in sandboxes {
            let standing = sandbox.standing();
            let Some(live) = standing.live.clone() else { continue };
            let may_go = standing.calls.is_idle() && Instant::now() >= standing.stays_until;
            let since = standing.calls.idle_since;
            drop(standing);
            let unread = sandbox.unheard_output() + sandbox.0.watches.weight();
            let footprint = live.footprint() + unread as u64;
            (bytes, count) = (bytes + footprint, count + 1);
            // One that is in a call has no time of expiry to write down yet.
            if may_go && !sandbox.0.lifetime.has_calls() && live.system.job_count() == 0 {
                idle.push((since, footprint, sandbox));
            }
        }
        idle.sort_unstable_by_key(|(since, ..)| *since);
        let must_go = idle.into_iter().take_while(|(since, footprint, _)| {
            let is_crowded = bytes > self.config.memory_budget || count > MOST_IN_MEMORY;
            (bytes, count) = (bytes - footprint, count - 1);
            is_crowded || since.elapsed() > self.config.unload_after
        });
        must_go.map(|(.., sandbox)| sandbox).collect()
    }
}

async fn collect_now_and_then(node: Weak<Node>) {
    let mut next = Instant::now() + COLLECTION_REST;
    loop {
        sleep(Duration::from_secs(1)).await;
        let Some(node) = still_running(&node) else { return };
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
