//! Counts the processor time of a guest that moves between threads.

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
    /// The thread's clock when the guest was last resumed, while it is running.
    resumed: Option<Duration>,
    /// With a seed, what the guest is told in place of `total`.
    fuel: Option<Duration>,
}

impl CpuMeter {
    pub fn starting_at(time: Duration, metering: Metering) -> Self {
        let fuel = (metering == Metering::Fuel).then_some(time);
        Self(Arc::new(Mutex::new(Reading { total: time, resumed: None, fuel })))
    }

    pub async fn measure<T>(&self, work: impl Future<Output = T>, count: impl Fn(Duration)) -> T {
        let mut work = pin!(work);
        poll_fn(|context| {
            self.0.lock().resumed = Some(thread_time());
            let poll = work.as_mut().poll(context);
            let total = self.total();
            let mut reading = self.0.lock();
            reading.resumed = None;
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
                .map_or(Duration::ZERO, |resumed| thread_time().saturating_sub(resumed))
    }
}

fn thread_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}
