//! Where a guest's time and randomness come from.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use wasmtime::{Error, Result};

use crate::vfs::Clock;

pub(super) enum World {
    Real,
    /// For building images, which must come out the same everywhere.
    Fixed {
        ticks: u64,
        random: Box<blake3::OutputReader>,
    },
}

impl World {
    /// Images are built within this much fixed time, so that restoring one never turns time back.
    const IMAGE_AGE: Duration = Duration::from_hours(1);

    pub fn of(clock: Clock) -> Self {
        match clock {
            Clock::Real => Self::Real,
            Clock::Fixed => {
                Self::Fixed { ticks: 0, random: blake3::Hasher::new().finalize_xof().into() }
            }
        }
    }

    pub fn monotonic(&mut self) -> Duration {
        static START: LazyLock<Instant> = LazyLock::new(Instant::now);
        match self {
            Self::Real => Self::IMAGE_AGE + START.elapsed(),
            Self::Fixed { ticks, .. } => {
                *ticks += 1;
                Duration::from_micros(*ticks)
            }
        }
    }

    pub fn fill_random(&mut self, buffer: &mut [u8]) -> Result<()> {
        match self {
            Self::Real => getrandom::fill(buffer).map_err(Error::msg)?,
            Self::Fixed { random, .. } => random.fill(buffer),
        }
        Ok(())
    }
}
