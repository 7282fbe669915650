//! Keeps a node within its memory budget, and its store free of garbage.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use tokio::time::sleep;

use super::Belljar;
use super::node::Node;
use super::residence::Leaving;
use crate::guest::executor;

const MEMORY_CHECK: Duration = Duration::from_millis(200);

/// After a sandbox could not be unloaded, which may be for want of disk.
const RETRY: Duration = Duration::from_secs(2);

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
    let mut rest = MEMORY_CHECK;
    loop {
        sleep(rest).await;
        let Some(node) = still_running(&node) else { return };
        let unloading = futures_util::stream::iter(node.choose_to_unload())
            .map(async |sandbox| {
                sandbox.try_to_leave(Leaving::Unload).await || sandbox.standing().calls > 0
            })
            .buffer_unordered(4);
        let all_went = unloading.fold(true, async |all, went| all && went).await;
        rest = if all_went { MEMORY_CHECK } else { RETRY };
    }
}

impl Node {
    /// The idle ones that are past their time, and then the least recently used until the rest fit.
    fn choose_to_unload(&self) -> Vec<super::Sandbox> {
        let (mut idle, mut bytes, mut count) = (Vec::new(), 0, 0);
        let sandboxes: Vec<_> = self.sandboxes.lock().values().cloned().collect();
        for sandbox in sandboxes {
            let standing = sandbox.standing();
            let (Some(live), calls, since) =
                (standing.live.clone(), standing.calls, standing.idle_since)
            else {
                continue;
            };
            drop(standing);
            let footprint = live.footprint();
            (bytes, count) = (bytes + footprint, count + 1);
            if calls == 0 && live.system.job_count() == 0 {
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
        if let Err(error) = Belljar(node).collect_if(crate::store::BlobStore::has_garbage).await {
            tracing::error!("could not collect garbage: {}", error.for_caller());
        }
        next = Instant::now() + COLLECTION_REST.max(started.elapsed() * 10);
    }
}
