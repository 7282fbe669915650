//! An account's cap on stored bytes: what is refused at it, and how room is found.

use super::checkpoints::CHECKPOINT;
use super::record::SANDBOX;
use super::saving::Saving;
use super::value::Value;
use super::{Belljar, Error, Sandbox};
use crate::store::{Blob, Durability, OverCap};

impl Belljar {
    /// From now on, the account can make no checkpoint or artifact that would take it past this many
    /// stored bytes. While it is at or past them it can make no sandbox, and the files of those that
    /// it has cannot grow. Saves and pauses are never refused, so it can go past them.
    ///
    /// Sandboxes count only if they are to outlast the process: see [`Self::open`].
    pub fn limit_stored_bytes(&self, most: u64) {
        self.1.meter.limit(most);
    }

    /// What counts against [`Self::limit_stored_bytes`], once the account's idle sandboxes have been
    /// saved. None if it has no such limit, since nothing is then counted.
    ///
    /// # Errors
    /// A failure of the store.
    pub async fn stored_bytes(&self) -> Result<Option<u64>, Error> {
        if self.1.meter.cap().is_none() {
            return Ok(None);
        }
        self.save_changed().await;
        self.count_stored().await.map(Some)
    }

    /// Fails if the account is full.
    pub(super) async fn need_room(&self) -> Result<(), Error> {
        self.with_room(|| async { Ok(()) }).await
    }

    /// Runs `store`, unless the account is full. Before a refusal stands, files that have just been
    /// deleted are counted out.
    pub(super) async fn with_room<T, F: Future<Output = Result<T, Error>>>(
        &self,
        store: impl Fn() -> F,
    ) -> Result<T, Error> {
        let attempt = || async {
            self.check_room().await?;
            store().await
        };
        match attempt().await {
            Err(Error::QuotaExceeded(_)) => self.save_changed().await,
            stored => return stored,
        }
        attempt().await
    }

    async fn check_room(&self) -> Result<(), Error> {
        let meter = &self.1.meter;
        let Some(cap) = meter.cap().filter(|_| !meter.is_known_to_have_room()) else {
            return Ok(());
        };
        let used = self.count_stored().await?;
        if used < cap { Ok(()) } else { Err(refusal(&OverCap { used, needed: used, cap })) }
    }

    async fn count_stored(&self) -> Result<u64, Error> {
        let meter = self.1.meter.clone();
        self.in_store(move |_| Ok(meter.used()?)).await
    }

    /// Brings forward the background saves that are due anyway.
    async fn save_changed(&self) {
        let own: Vec<_> =
            self.0.sandboxes.lock().values().filter(|it| self.can_see(it)).cloned().collect();
        for sandbox in own {
            sandbox.save_if_changed().await;
        }
    }
}

impl Sandbox {
    pub(super) fn owner(&self) -> Belljar {
        Belljar(self.0.node.clone(), self.0.account.clone())
    }

    /// Jobs alone are no reason, so asking again and again costs at most one save for each call.
    async fn save_if_changed(&self) {
        let cancelled = Some(self.standing())
            .filter(|standing| self.0.is_recorded && standing.saved.0 != standing.changes)
            .and_then(|mut standing| standing.changing.begin_optional_work(&self.0.lifetime.ended));
        let Some(cancelled) = cancelled else { return };
        let saved = self.storing(|storing| {
            storing.0.check_open()?;
            Ok(storing.save_changes(Saving { cancelled, ..Saving::whole(Durability::Written) })?)
        });
        // Its supervisor tries again after a failure, and logs that.
        let _ = saved.await;
    }
}

pub(super) fn refusal(&OverCap { used, needed, cap }: &OverCap) -> Error {
    let outcome =
        if needed > used { format!(", and this would make it {needed}") } else { String::new() };
    Error::QuotaExceeded(format!(
        "the account stores {used} bytes{outcome}; its plan's max_stored_bytes is {cap}, so delete checkpoints, \
         artifacts, sandboxes, contexts or files first"
    ))
}

pub(super) fn mark_parcels(kind: &str, root: &Blob) {
    if [SANDBOX, CHECKPOINT].contains(&kind)
        && let Ok(value) = Value::load(root)
    {
        value.variables().for_each(|(_, variables)| variables.runtime.mark_as_parcel());
    }
}
