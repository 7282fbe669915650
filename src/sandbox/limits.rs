//! What one sandbox may use.

mod json;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Error;

/// What one sandbox may use. Sizes are in bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Limits {
    /// For all its processes together.
    pub memory: u64,
    /// For the contents of all its files.
    pub disk: u64,
    /// Files, folders and links.
    pub files: u64,
    /// Kept of each of a call's streams. Its displays may take 16 times this.
    pub output: u64,
    /// Contexts and other processes alive at once.
    pub processes: u64,
}

/// The limits that are to differ from the defaults or, in a fork, from its checkpoint's.
#[derive(Debug, Clone, Copy, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct LimitChanges {
    /// By default 1 GiB.
    #[serde(default, deserialize_with = "LimitChanges::whole_number")]
    pub memory: Option<u64>,
    /// By default 2 GiB.
    #[serde(default, deserialize_with = "LimitChanges::whole_number")]
    pub disk: Option<u64>,
    /// By default 100,000.
    #[serde(default, deserialize_with = "LimitChanges::whole_number")]
    pub files: Option<u64>,
    /// By default 1 MiB.
    #[serde(default, deserialize_with = "LimitChanges::whole_number")]
    pub output: Option<u64>,
    /// By default 64.
    #[serde(default, deserialize_with = "LimitChanges::whole_number")]
    pub processes: Option<u64>,
}

impl Limits {
    /// What a sandbox gets unless it asks for something else, or the ceilings are lower.
    pub const DEFAULTS: Self =
        Self { memory: 1 << 30, disk: 2 << 30, files: 100_000, output: 1 << 20, processes: 64 };

    /// The operator's ceilings, unless they set others.
    pub const CEILINGS: Self = Self {
        memory: 4 << 30,
        disk: 16 << 30,
        files: 1_000_000,
        output: 16 << 20,
        processes: 256,
    };

    pub(crate) const FLOORS: Self =
        Self { memory: 8 << 20, disk: 0, files: 0, output: 64, processes: 1 };

    /// Fails if these ceilings would leave no sandbox possible.
    pub(crate) fn check_ceilings(self) -> Result<(), Error> {
        let lowest = LimitChanges::default().apply(Self::DEFAULTS, self);
        lowest.map(drop).map_err(|error| Error::Invalid(format!("a ceiling is too low: {error}")))
    }
}

impl LimitChanges {
    pub(super) fn apply(self, defaults: Limits, ceilings: Limits) -> Result<Limits, Error> {
        let choose = |name: &str, asked: Option<u64>, field: fn(Limits) -> u64| {
            let (floor, ceiling) = (field(Limits::FLOORS), field(ceilings));
            let value = asked.unwrap_or(field(defaults).min(ceiling));
            if (floor..=ceiling).contains(&value) {
                return Ok(value);
            }
            let bound = if value < floor {
                format!("at least {floor}")
            } else {
                format!("at most {ceiling}")
            };
            Err(Error::Invalid(format!("limits.{name} is {value}; use {bound}")))
        };
        Ok(Limits {
            memory: choose("memory", self.memory, |limits| limits.memory)?,
            disk: choose("disk", self.disk, |limits| limits.disk)?,
            files: choose("files", self.files, |limits| limits.files)?,
            output: choose("output", self.output, |limits| limits.output)?,
            processes: choose("processes", self.processes, |limits| limits.processes)?,
        })
    }
}
