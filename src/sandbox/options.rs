//! What a caller decides about a new sandbox.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Error, KeepAlive, LimitChanges};

const MAX_ENV: usize = 256 << 10;
const MAX_METADATA: usize = 16 << 10;

/// What a new sandbox is to be like.
#[derive(Debug, Clone, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SandboxOptions {
    /// By default 300 seconds.
    pub keep_alive: Option<KeepAlive>,
    /// By default `delete`.
    pub on_expiry: Option<OnExpiry>,
    /// The id of a checkpoint to start from. Its `seed`, `env` and `limits` are the defaults.
    pub from: Option<String>,
    /// Makes it deterministic: the same seed and calls give the same results.
    #[serde(default, deserialize_with = "LimitChanges::whole_number")]
    pub seed: Option<u64>,
    /// Environment variables for its contexts.
    pub env: Option<BTreeMap<String, String>>,
    /// Up to the operator's ceilings.
    #[serde(default, deserialize_with = "LimitChanges::object")]
    pub limits: Option<LimitChanges>,
    /// The caller's own labels. Guests never see them.
    pub metadata: Option<BTreeMap<String, String>>,
}

/// What happens to a sandbox whose `keep_alive` has run out.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum OnExpiry {
    /// Its files and variables are gone.
    #[default]
    Delete,
    /// It is kept until it is deleted, and any call resumes it.
    Pause,
}

impl SandboxOptions {
    pub(super) fn check(&self) -> Result<(), Error> {
        self.env.as_ref().map_or(Ok(()), check_env)?;
        check_size("metadata", self.metadata.as_ref(), MAX_METADATA)
    }
}

pub(super) fn check_env(env: &BTreeMap<String, String>) -> Result<(), Error> {
    check_size("env", Some(env), MAX_ENV)?;
    for (name, value) in env {
        if name.is_empty() || name.contains(['=', '\0']) || value.contains('\0') {
            return Err(Error::Invalid(format!(
                "env: {name:?} cannot be set; a name is not empty and has no `=`, and no name or value has a NUL"
            )));
        }
    }
    Ok(())
}

fn check_size(
    field: &str,
    map: Option<&BTreeMap<String, String>>,
    limit: usize,
) -> Result<(), Error> {
    let size: usize =
        map.into_iter().flatten().map(|(name, value)| name.len() + value.len() + 2).sum();
    if size > limit {
        return Err(Error::TooLarge(format!("{field} has {size} bytes; use at most {limit}")));
    }
    Ok(())
}
