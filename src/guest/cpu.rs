//! Counts the processor time of a guest that moves between threads.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rustix::time::{ClockId, clock_gettime};

use super::system::Family;

#[derive(Clone, Default)]
pub struct CpuMeter(Arc<Mutex<Reading>>);

#[derive(Default)]
struct Reading {
    total: Duration,
    /// The thread's clock when the guest was last resumed, while it is running.
    resumed: Option<Duration>,
}

impl CpuMeter {
    pub async fn measure<T>(&self, work: impl Future<Output = T>, family: &Family) -> T {
        let mut work = pin!(work);
        poll_fn(|context| {
            self.0.lock().resumed = Some(thread_time());
            let poll = work.as_mut().poll(context);
            let total = self.total();
            let before = std::mem::replace(&mut *self.0.lock(), Reading { total, resumed: None });
            family.add_cpu_time(total - before.total);
            poll
        })
        .await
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
