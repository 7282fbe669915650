//! Clocks, and waiting on them or on descriptors.

use std::future::poll_fn;
use std::pin::pin;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::OptionFuture;
use wasmtime::Caller;
use wasmtime_wasi::p1::types::{
    Clockid, Errno, Error, Event, EventFdReadwrite, Eventrwflags, Eventtype, Subclockflags,
    Subscription, SubscriptionU,
};

use crate::guest::files::{Descriptors, Readiness};
use crate::guest::process::Process;
use crate::guest::system_calls::memory_of;
use crate::guest::ticks::count_fuel;

/// As good as for ever, so a virtual clock does not jump to it.
const LONGEST_SLEEP: Duration = Duration::from_hours(24 * 365 * 30);

/// `clock_time_get`, where it can reach the fuel that has been burnt up to this instruction.
pub(super) fn metered_time(
    mut guest: Caller<'_, Process>,
    clock: i32,
    _precision: u64,
    result: u32,
) -> wasmtime::Result<u32> {
    count_fuel(&mut guest)?;
    let (memory, process) = memory_of(&mut guest)?;
    let result = memory.get_mut(result as usize..).and_then(<[u8]>::first_chunk_mut);
    let errno = match (Clockid::try_from(clock), result) {
        (Ok(clock), Some(result)) => {
            *result = (process.now(clock).as_nanos() as u64).to_le_bytes();
            Errno::Success
        }
        _ => Errno::Inval,
    };
    Ok(u16::from(errno).into())
}

impl Process {
    pub(super) fn now(&self, clock: Clockid) -> Duration {
        let world = &self.member.system.world;
        match clock {
            Clockid::Realtime => Duration::from_nanos(world.clock().now()),
            Clockid::ProcessCputimeId | Clockid::ThreadCputimeId if !world.is_fixed() => {
                self.member.cpu.seen()
            }
            _ => world.monotonic(),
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
        let (system, descriptors) = (self.member.system.clone(), self.descriptors.clone());
        for wanted in &subscriptions {
            if let SubscriptionU::FdRead(on) = &wanted.u
                && let Ok(file) = descriptors.get(on.file_descriptor)
            {
                self.await_input(memory, file).await?;
            }
        }
        let (world, started) = (&system.world, system.world.uptime());
        let shortest = delays.iter().min().filter(|delay| **delay < LONGEST_SLEEP);
        let timer = shortest.map(|delay| world.sleep_until(started + *delay));
        let mut timer = pin!(OptionFuture::from(timer).fuse());
        let events = poll_fn(|context| {
            let _ = timer.as_mut().poll(context);
            let passed = world.uptime() - started;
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

    fn delay_of(&self, subscription: &Subscription) -> Duration {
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
