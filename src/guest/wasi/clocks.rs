//! Clocks, and waiting on them.

use std::time::Duration;

use wasmtime_wasi::p1::types::{
    Clockid, Errno, Error, Event, EventFdReadwrite, Eventrwflags, Eventtype, Subclockflags,
    Subscription, SubscriptionU,
};

use crate::guest::process::{Process, World};

impl Process {
    pub(super) fn now(&mut self, clock: Clockid) -> Duration {
        match (clock, &self.world) {
            (Clockid::Realtime, _) => Duration::from_nanos(self.tree.lock().clock().now()),
            (Clockid::Monotonic, _) | (_, World::Fixed { .. }) => self.world.monotonic(),
            (Clockid::ProcessCputimeId | Clockid::ThreadCputimeId, _) => self.cpu.total(),
        }
    }

    /// Descriptors are always ready. An interrupt ends a sleep as if its time had come, since
    /// libc would turn an error into one that hides the interrupt.
    pub(super) async fn poll(
        &mut self,
        memory: &mut [u8],
        subscriptions: Vec<Subscription>,
    ) -> Result<Vec<Event>, Error> {
        let waits: Vec<_> =
            subscriptions.iter().map(|subscription| self.wait_for(subscription)).collect();
        let shortest = waits.iter().map(|(wait, _)| *wait).min().ok_or(Errno::Inval)?;
        if !shortest.is_zero() {
            self.wait(memory, tokio::time::sleep(shortest)).await.map_err(Error::trap)?;
        }
        Ok(waits
            .into_iter()
            .filter(|(wait, _)| *wait == shortest)
            .map(|(_, event)| event)
            .collect())
    }

    fn wait_for(&mut self, subscription: &Subscription) -> (Duration, Event) {
        let (wait, type_, fd) = match &subscription.u {
            SubscriptionU::Clock(clock) => {
                let absolute = clock.flags.contains(Subclockflags::SUBSCRIPTION_CLOCK_ABSTIME);
                let passed = if absolute { self.now(clock.id) } else { Duration::ZERO };
                (Duration::from_nanos(clock.timeout).saturating_sub(passed), Eventtype::Clock, None)
            }
            SubscriptionU::FdRead(on) => {
                (Duration::ZERO, Eventtype::FdRead, Some(on.file_descriptor))
            }
            SubscriptionU::FdWrite(on) => {
                (Duration::ZERO, Eventtype::FdWrite, Some(on.file_descriptor))
            }
        };
        let error = fd.and_then(|fd| self.descriptors.get(fd).err()).unwrap_or(Errno::Success);
        let fd_readwrite = EventFdReadwrite { nbytes: 0, flags: Eventrwflags::empty() };
        (wait, Event { userdata: subscription.userdata, error, type_, fd_readwrite })
    }
}
