//! The time of day, as files are stamped with it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::SystemTime;

#[derive(Debug, Clone)]
pub enum Clock {
    Real,
    /// Stands still, so that the same work gives the same bytes.
    Fixed,
    /// Moved by whoever shares it.
    Virtual(Arc<AtomicU64>),
}

impl Clock {
    /// 2026-01-01.
    pub const FIXED: u64 = 1_767_225_600_000_000_000;

    /// In nanoseconds since 1970.
    pub fn now(&self) -> u64 {
        match self {
            Self::Real => SystemTime::UNIX_EPOCH.elapsed().map_or(0, |t| t.as_nanos() as u64),
            Self::Fixed => Self::FIXED,
            Self::Virtual(now) => now.load(Relaxed),
        }
    }
}
