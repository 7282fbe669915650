//! Shows set-up's steps on standard error: as bars on a terminal, and as lines anywhere else.

use std::io::IsTerminal;
use std::sync::LazyLock;
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

/// Several steps may be under way at once.
static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

pub(super) struct Progress {
    runtime: &'static str,
    visible: bool,
}

impl Progress {
    pub fn new(runtime: &'static str, visible: bool) -> Self {
        Self { runtime, visible }
    }

    /// A step of unknown length, shown until the result is dropped.
    pub fn step(&self, what: &str) -> ProgressBar {
        self.show(what, None, "{spinner} {msg} ({elapsed})")
    }

    pub fn bar(&self, what: &str, len: u64) -> ProgressBar {
        self.show(what, Some(len), "{spinner} {msg} [{bar:30}] {percent}%")
    }

    fn show(&self, what: &str, len: Option<u64>, template: &str) -> ProgressBar {
        let message = format!("Setting up {}: {what}", self.runtime);
        if !self.visible {
            return ProgressBar::hidden();
        }
        if !std::io::stderr().is_terminal() {
            eprintln!("{message}");
            return ProgressBar::hidden();
        }
        let style = ProgressStyle::with_template(template).expect("the templates are valid");
        let bar = len.map_or_else(ProgressBar::new_spinner, ProgressBar::new);
        let bar = BARS.add(bar).with_style(style.progress_chars("=> ")).with_message(message);
        bar.enable_steady_tick(Duration::from_millis(100));
        bar.with_finish(ProgressFinish::AndClear)
    }
}
