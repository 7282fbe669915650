//! What a sandbox is using now.

use std::time::{Duration, Instant};

use super::files::blocking;
use super::{Error, Sandbox};

/// How long the processor is watched for.
const SAMPLE: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(crate) struct Gauges {
    /// Of its one core, from 0 to 1.
    pub processor: f64,
    pub memory: u64,
    pub disk: u64,
}

impl Sandbox {
    /// This is not a call. One that is not in memory uses only disk.
    pub(crate) async fn gauges(&self) -> Result<Gauges, Error> {
        let sandbox = self.clone();
        blocking(move || {
            let standing = sandbox.standing();
            let (live, root) = (standing.live.clone(), standing.root.clone());
            drop(standing);
            let Some(system) = live.map(|live| live.system.clone()) else {
                let files = root.map(|root| sandbox.0.node.files_of(&root)).transpose()?;
                let disk = files.map_or(0, |tree| tree.accounts().1.bytes);
                return Ok(Gauges { disk, ..Gauges::default() });
            };
            let (started, before) = (Instant::now(), system.cpu_time());
            std::thread::sleep(SAMPLE);
            let processor =
                (system.cpu_time() - before).div_duration_f64(started.elapsed()).min(1.0);
            let disk = system.tree.lock().accounts().1.bytes;
            Ok(Gauges { processor, memory: system.memory.used(), disk })
        })
        .await?
    }
}
