//! Where a sandbox's time and randomness come from.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use blake3::{Hasher, OutputReader};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;
use wasmtime::{Error, Result};

use super::Metering;
use super::schedule::Schedule;
use crate::vfs::Clock;

/// Images are built within this much fixed time, so that restoring one never turns time back.
const IMAGE_AGE: Duration = Duration::from_hours(1);

pub struct World {
    /// In nanoseconds since 1970.
    booted_at: u64,
    /// The uptime in nanoseconds when a call last ended. No saved context has seen a later one.
    marked: AtomicU64,
    /// By the host's clock, the uptime at an instant.
    origin: (Duration, Instant),
    kind: Kind,
}

enum Kind {
    Real,
    Seeded {
        seed: u64,
        random: Box<Mutex<OutputReader>>,
        schedule: Box<Schedule>,
    },
    /// For building images, which must come out the same everywhere.
    Fixed {
        ticks: AtomicU64,
        random: Box<Mutex<OutputReader>>,
    },
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct SavedWorld {
    booted_at: u64,
    uptime: u64,
    /// The seed, and how many bytes have been drawn from it.
    seeded: Option<(u64, u64)>,
}

impl SavedWorld {
    pub fn seed(self) -> Option<u64> {
        self.seeded.map(|(seed, _)| seed)
    }
}

impl World {
    pub fn new(seed: Option<u64>) -> Self {
        let booted_at = if seed.is_some() { Clock::FIXED } else { Clock::Real.now() };
        Self::resume(SavedWorld { booted_at, uptime: 0, seeded: None }, seed)
    }

    /// With a seed other than the saved one, its numbers start from the beginning.
    pub fn resume(saved: SavedWorld, seed: Option<u64>) -> Self {
        let SavedWorld { booted_at, uptime, seeded } = saved;
        let kind = seed.map_or(Kind::Real, |seed| {
            let mut hasher = Hasher::new_derive_key("belljar seed 1");
            let mut random = hasher.update(&seed.to_le_bytes()).finalize_xof();
            random.set_position(seeded.filter(|saved| saved.0 == seed).map_or(0, |saved| saved.1));
            let schedule = Schedule::starting_at(booted_at + uptime).into();
            Kind::Seeded { seed, random: Mutex::new(random).into(), schedule }
        });
        let elapsed = uptime.max(Clock::Real.now().saturating_sub(booted_at));
        let origin = (Duration::from_nanos(elapsed), Instant::now());
        Self { booted_at, marked: uptime.into(), origin, kind }
    }

    pub(super) fn fixed() -> Self {
        let random = Mutex::new(Hasher::new().finalize_xof()).into();
        Self { kind: Kind::Fixed { ticks: AtomicU64::new(0), random }, ..Self::new(None) }
    }

    pub fn saved(&self) -> SavedWorld {
        let seeded = match &self.kind {
            Kind::Seeded { seed, random, .. } => Some((*seed, random.lock().position())),
            Kind::Real | Kind::Fixed { .. } => None,
        };
        SavedWorld { booted_at: self.booted_at, uptime: self.marked.load(Relaxed), seeded }
    }

    /// To be called when a call has changed the sandbox, and before that is saved.
    pub fn mark(&self) {
        self.marked.fetch_max(self.uptime().as_nanos() as u64, Relaxed);
    }

    pub fn clock(&self) -> Clock {
        match &self.kind {
            Kind::Real => Clock::Real,
            Kind::Seeded { schedule, .. } => schedule.clock(),
            Kind::Fixed { .. } => Clock::Fixed,
        }
    }

    pub fn schedule(&self) -> Option<&Schedule> {
        match &self.kind {
            Kind::Seeded { schedule, .. } => Some(schedule),
            Kind::Real | Kind::Fixed { .. } => None,
        }
    }

    pub fn metering(&self) -> Metering {
        if self.schedule().is_some() { Metering::Fuel } else { Metering::Off }
    }

    pub(super) fn is_fixed(&self) -> bool {
        matches!(self.kind, Kind::Fixed { .. })
    }

    pub(super) fn uptime(&self) -> Duration {
        match self.schedule() {
            Some(schedule) => Duration::from_nanos(schedule.now() - self.booted_at),
            None => self.origin.0 + self.origin.1.elapsed(),
        }
    }

    pub(super) fn monotonic(&self) -> Duration {
        match &self.kind {
            Kind::Fixed { ticks, .. } => Duration::from_micros(ticks.fetch_add(1, Relaxed) + 1),
            Kind::Real | Kind::Seeded { .. } => IMAGE_AGE + self.uptime(),
        }
    }

    pub(super) async fn sleep_until(&self, uptime: Duration) {
        match self.schedule() {
            Some(schedule) => {
                let since_boot = u64::try_from(uptime.as_nanos()).unwrap_or(u64::MAX);
                schedule.sleep_until(self.booted_at.saturating_add(since_boot)).await;
            }
            None => tokio::time::sleep(uptime.saturating_sub(self.uptime())).await,
        }
    }

    /// Waits for something outside the sandbox. With a seed, all of it stands still meanwhile.
    pub(super) async fn wait_outside<T>(&self, ready: impl Future<Output = T>) -> T {
        match self.schedule() {
            Some(schedule) => schedule.stall(ready).await,
            None => ready.await,
        }
    }

    /// Lets the sandbox's other processes run.
    pub(super) async fn give_way(&self) {
        match self.schedule() {
            Some(_) => Schedule::give_way().await,
            None => tokio::task::yield_now().await,
        }
    }

    pub(super) fn fill_random(&self, buffer: &mut [u8]) -> Result<()> {
        match &self.kind {
            Kind::Real => getrandom::fill(buffer).map_err(Error::msg)?,
            Kind::Seeded { random, .. } | Kind::Fixed { random, .. } => random.lock().fill(buffer),
        }
        Ok(())
    }
}
