//! Prepares each runtime on first need, once, and apart from the others.

use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::Config;
use crate::setup::{self, Loaded, Runtime, SetupError};

type Prepared = Result<Arc<Loaded>, SetupError>;
type Preparing = Shared<BoxFuture<'static, Prepared>>;

#[derive(Default)]
pub(super) struct Runtimes([Mutex<Option<Preparing>>; Runtime::ALL.len()]);

impl Runtimes {
    /// Starts set-up unless it is under way or done. It goes on if the future is dropped.
    pub fn prepare(&self, runtime: Runtime, config: &Config) -> Preparing {
        let mut slot = self.0[runtime as usize].lock();
        slot.take_if(|preparing| matches!(preparing.clone().now_or_never(), Some(Err(_))));
        slot.get_or_insert_with(|| start(runtime, config.clone())).clone()
    }

    /// How set-up ended, if it has.
    pub fn outcome(&self, runtime: Runtime) -> Option<Prepared> {
        self.0[runtime as usize].lock().clone()?.now_or_never()
    }
}

fn start(runtime: Runtime, config: Config) -> Preparing {
    let (sender, receiver) = oneshot::channel();
    std::thread::spawn(move || {
        let built = config
            .setup_helper
            .as_ref()
            .map_or(Ok(()), |helper| run_helper(helper, runtime, &config.cache));
        let loaded =
            built.and_then(|()| setup::prepare(runtime, &config.cache, config.show_progress));
        let _ = sender.send(loaded.map(Arc::new));
    });
    let panicked = move |_| Err(SetupError { runtime, reason: "set-up panicked".into() });
    receiver.map(move |received| received.unwrap_or_else(panicked)).boxed().shared()
}

fn run_helper(helper: &Path, runtime: Runtime, cache: &Path) -> Result<(), SetupError> {
    let mut command = Command::new(helper);
    command
        .args(["setup", runtime.name(), "--cache"])
        .arg(cache)
        .stdin(Stdio::null())
        .stdout(Stdio::null());
    let reason = match command.status() {
        Ok(status) if status.success() => return Ok(()),
        Ok(status) => format!("`belljar setup {}` failed ({status})", runtime.name()),
        Err(error) => format!("cannot run `belljar setup`: {error}"),
    };
    Err(SetupError { runtime, reason })
}
