//! Clocks, and waiting on them or on descriptors.

use std::future::poll_fn;
use std::pin::pin;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::time::{Instant, sleep};
use wasmtime_wasi::p1::types::{
    Clockid, Errno, Error, Event, EventFdReadwrite, Eventrwflags, Eventtype, Subclockflags,
    Subscription, SubscriptionU,
};

use crate::guest::files::{Descriptors, Readiness};
use crate::guest::process::Process;
use crate::guest::world::World;

/// As good as for ever, and within what a timer can count.
const LONGEST_SLEEP: Duration = Duration::from_hours(24 * 365);

impl Process {
    pub(super) fn now(&mut self, clock: Clockid) -> Duration {
        match (clock, &self.world) {
            (Clockid::Realtime, _) => Duration::from_nanos(self.tree().clock().now()),
            (Clockid::Monotonic, _) | (_, World::Fixed { .. }) => self.world.monotonic(),
            (Clockid::ProcessCputimeId | Clockid::ThreadCputimeId, _) => self.member.cpu.total(),
        }
    }

    pub(super) async fn poll(
        &mut self,
        memory: &mut [u8],
        subscriptions: Vec<Subscription>,
    ) -> Result<Vec<Event>, Error> {
        if subscriptions.is_empty() {
            return Err(Errno::Inval.into());
        }
        let delays: Vec<_> = subscriptions.iter().map(|wanted| self.delay_of(wanted)).collect();
        // `sched_yield` cannot suspend the guest, so a sleep of no length stands in for it.
        if delays == [Duration::ZERO] {
            self.take_turns(memory).await.map_err(Error::trap)?;
        }
        let (started, descriptors) = (Instant::now(), self.descriptors.clone());
        let mut timer = pin!(sleep(delays.iter().copied().min().unwrap_or_default()));
        let events = poll_fn(|context| {
            let _ = timer.as_mut().poll(context);
            let passed = started.elapsed();
            let each = subscriptions.iter().zip(&delays);
            let events: Vec<_> = each
                .filter_map(|(wanted, delay)| {
                    event_for(wanted, passed >= *delay, &descriptors, context)
                })
                .collect();
            if events.is_empty() { Poll::Pending } else { Poll::Ready(events) }
        });
        Ok(self.wait(memory, events).await.map_err(Error::trap)?.ok_or(Errno::Intr)?)
    }

    fn delay_of(&mut self, subscription: &Subscription) -> Duration {
        let SubscriptionU::Clock(clock) = &subscription.u else { return LONGEST_SLEEP };
        let absolute = clock.flags.contains(Subclockflags::SUBSCRIPTION_CLOCK_ABSTIME);
        let passed = if absolute { self.now(clock.id) } else { Duration::ZERO };
        Duration::from_nanos(clock.timeout).saturating_sub(passed).min(LONGEST_SLEEP)
    }
}

fn event_for(
    subscription: &Subscription,
    is_due: bool,
    descriptors: &Descriptors,
    context: &mut Context<'_>,
) -> Option<Event> {
    let nothing = || Readiness { bytes: 0, hung_up: false };
    let (type_, polled) = match &subscription.u {
        SubscriptionU::Clock(_) => (Eventtype::Clock, Poll::Ready(Ok(is_due.then(nothing)?))),
        SubscriptionU::FdRead(on) => (
            Eventtype::FdRead,
            match descriptors.get(on.file_descriptor) {
                Ok(file) if file.lacks_peer(context) => Poll::Pending,
                Ok(file) => file.poll_readable(context),
                Err(errno) => Poll::Ready(Err(errno)),
            },
        ),
        SubscriptionU::FdWrite(on) => (
            Eventtype::FdWrite,
            match descriptors.get(on.file_descriptor) {
                Ok(file) => file.poll_writable(context, usize::MAX).map(Ok),
                Err(errno) => Poll::Ready(Err(errno)),
            },
        ),
    };
    let Poll::Ready(ready) = polled else { return None };
    let error = ready.as_ref().err().copied().unwrap_or(Errno::Success);
    let Readiness { bytes, hung_up } = ready.unwrap_or_else(|_| nothing());
    let flags = if hung_up { Eventrwflags::FD_READWRITE_HANGUP } else { Eventrwflags::empty() };
    let fd_readwrite = EventFdReadwrite { nbytes: bytes as u64, flags };
    Some(Event { userdata: subscription.userdata, error, type_, fd_readwrite })
}
