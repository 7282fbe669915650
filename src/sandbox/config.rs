//! What the operator decides.

use std::path::PathBuf;
use std::time::Duration;

use etcetera::BaseStrategy;

use super::Limits;
use crate::packages::IndexUrl;
use crate::setup::default_cache;

/// Settings for a [`Belljar`](super::Belljar).
#[derive(Debug, Clone)]
pub struct Config {
    /// Where runtimes are built and kept. By default `$BELLJAR_CACHE`, or `~/.cache/belljar`.
    pub cache: PathBuf,
    /// Where the contents of large files are kept. By default, `data` in the cache.
    pub data: Option<PathBuf>,
    /// The packages that pip and npm may install. By default, `~/.local/share/belljar/shelf`.
    pub shelf: PathBuf,
    /// Where pip may get what the shelf lacks. By default, nowhere.
    pub pip_index: Option<IndexUrl>,
    /// Where npm may get what the shelf lacks. By default, nowhere.
    pub npm_index: Option<IndexUrl>,
    /// The most that a sandbox may ask for.
    pub ceilings: Limits,
    /// The most sandboxes alive at once.
    pub max_sandboxes: usize,
    /// Whether set-up shows its progress on standard error.
    pub show_progress: bool,
    /// How long a call waits for set-up. By default, as long as it takes.
    pub setup_patience: Option<Duration>,
    /// A `belljar` binary to run set-up in, which keeps the compiler's memory out of this process.
    pub setup_helper: Option<PathBuf>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            cache: default_cache(),
            data: None,
            shelf: default_shelf(),
            pip_index: None,
            npm_index: None,
            ceilings: Limits::CEILINGS,
            max_sandboxes: 2000,
            show_progress: true,
            setup_patience: None,
            setup_helper: None,
        }
    }
}

/// Not in the cache, which users may delete.
fn default_shelf() -> PathBuf {
    let users = etcetera::choose_base_strategy().map(|base| base.data_dir().join("belljar"));
    users.unwrap_or_else(|_| default_cache()).join("shelf")
}
