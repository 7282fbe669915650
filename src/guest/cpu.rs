//! Counts the processor time and the page faults of a guest that moves between threads.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rustix::time::{ClockId, clock_gettime};

use super::Metering;

#[derive(Clone)]
pub struct CpuMeter(Arc<Mutex<Reading>>);

struct Reading {
    total: Duration,
    faults: u64,
    /// The thread's clock and faults when the guest was last resumed, while it is running.
    resumed: Option<(Duration, u64)>,
    /// With a seed, what the guest is told in place of `total`.
    fuel: Option<Duration>,
}

impl CpuMeter {
    pub fn starting_at(time: Duration, metering: Metering) -> Self {
        let fuel = (metering == Metering::Fuel).then_some(time);
        Self(Arc::new(Mutex::new(Reading { total: time, faults: 0, resumed: None, fuel })))
    }

    pub async fn measure<T>(&self, work: impl Future<Output = T>, count: impl Fn(Duration)) -> T {
        let mut work = pin!(work);
        poll_fn(|context| {
            self.0.lock().resumed = Some((thread_time(), thread_faults()));
            let poll = work.as_mut().poll(context);
            let (total, faults) = (self.total(), self.faults());
            let mut reading = self.0.lock();
            (reading.resumed, reading.faults) = (None, faults);
            count(total - std::mem::replace(&mut reading.total, total));
            poll
        })
        .await
    }

    pub fn add_fuel(&self, fuel: u64) {
        if let Some(time) = &mut self.0.lock().fuel {
            *time += Duration::from_nanos(fuel);
        }
    }

    /// As guests are to see it.
    pub fn seen(&self) -> Duration {
        let fuel = self.0.lock().fuel;
        fuel.unwrap_or_else(|| self.total())
    }

    pub fn total(&self) -> Duration {
        let reading = self.0.lock();
        reading.total
            + reading
                .resumed
                .map_or(Duration::ZERO, |(resumed, _)| thread_time().saturating_sub(resumed))
    }

    pub fn faults(&self) -> u64 {
        let reading = self.0.lock();
        reading.faults
            + reading.resumed.map_or(0, |(_, resumed)| thread_faults().saturating_sub(resumed))
    }
}

#[cfg(target_os = "linux")]
fn thread_faults() -> u64 {
    use nix::sys::resource::{UsageWho, getrusage};
    getrusage(UsageWho::RUSAGE_THREAD)
        .map_or(0, |it| (it.minor_page_faults() + it.major_page_faults()) as u64)
}

#[cfg(not(target_os = "linux"))]
fn thread_faults() -> u64 {
    0
}

fn thread_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}
