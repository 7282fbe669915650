//! What an account may use.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::time::Duration;

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::store::Allowance;

const FIVE_HOURS: u64 = 5 * 3600;
const WEEK: u64 = 7 * 24 * 3600;

#[derive(Clone, Serialize, ToSchema)]
pub struct Plan {
    pub name: String,
    pub searches_per_turn: u32,
    /// Each of them applies.
    pub searches: Vec<SearchAllowance>,
    /// Null for no limit but the server's.
    #[schema(required)]
    pub max_sandboxes: Option<usize>,
    /// Of sandboxes, checkpoints, artifacts and uploads together. Null for no limit.
    #[schema(required)]
    pub max_stored_bytes: Option<u64>,
}

/// At most `count` searches in any stretch of `seconds`.
#[derive(Clone, Copy, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SearchAllowance {
    pub count: u32,
    pub seconds: u64,
}

/// How one of the operator's plans differs from the built-in one of its name, or else from `dev`.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PlanChanges {
    searches_per_turn: Option<NonZeroU32>,
    searches: Option<Vec<SearchAllowance>>,
    max_sandboxes: Option<usize>,
    max_stored_bytes: Option<ByteSize>,
}

impl Plan {
    /// The built-in ones and the operator's, by name.
    pub fn all(
        mut changes: BTreeMap<String, PlanChanges>,
    ) -> Result<BTreeMap<String, Self>, String> {
        for name in ["dev", "pro"] {
            changes.entry(name.into()).or_default();
        }
        changes
            .into_iter()
            .map(|(name, changes)| Ok((name.clone(), Self::new(name, changes)?)))
            .collect()
    }

    fn new(name: String, changes: PlanChanges) -> Result<Self, String> {
        let built_in = match &*name {
            "pro" => [(5, FIVE_HOURS), (12, WEEK)],
            _ => [(3, FIVE_HOURS), (6, WEEK)],
        };
        let built_in = built_in.map(|(count, seconds)| SearchAllowance { count, seconds });
        let (searches, longest) =
            (changes.searches.unwrap_or(built_in.into()), Allowance::LONGEST.as_secs());
        if let Some(it) = searches.iter().find(|it| !(1..=longest).contains(&it.seconds)) {
            return Err(format!(
                "plans.{name}.searches: seconds is {}; use 1 to {longest}",
                it.seconds
            ));
        }
        let searches_per_turn = changes.searches_per_turn.map_or(1, u32::from);
        Ok(Self {
            name,
            searches_per_turn,
            searches,
            max_sandboxes: changes.max_sandboxes,
            max_stored_bytes: changes.max_stored_bytes.map(|size| size.0),
        })
    }
}

impl From<SearchAllowance> for Allowance {
    fn from(SearchAllowance { count, seconds }: SearchAllowance) -> Self {
        Self { count, period: Duration::from_secs(seconds) }
    }
}
