//! Times belljar as a library, for `peers.py`. It speaks as `library_peers.py` does.

use std::io::{BufRead, stdin};
use std::time::{Duration, Instant};

use belljar::{Belljar, Config, Error, Run, Sandbox, SandboxOptions};
use serde::Deserialize;
use serde_json::json;

#[derive(Deserialize)]
struct Order {
    code: String,
    is_new: bool,
    count: usize,
    rest_seconds: f64,
}

async fn stdout_of(sandbox: &Sandbox, code: &str) -> Result<String, Error> {
    let execution = sandbox.run(Run::python(code)).await?;
    Ok(execution.stdout + &execution.error.map(|error| error.traceback).unwrap_or_default())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let belljar = Belljar::new(Config::default());
    let live = belljar.throwaway(SandboxOptions::default()).await?;
    for line in stdin().lock().lines() {
        let Order { code, is_new, count, rest_seconds } = serde_json::from_str(&line?)?;
        let mut samples = Vec::new();
        for _ in 0..count {
            std::thread::sleep(Duration::from_secs_f64(rest_seconds));
            let started = Instant::now();
            let new = match is_new {
                true => Some(belljar.create(SandboxOptions::default()).await?),
                false => None,
            };
            let stdout = stdout_of(new.as_ref().unwrap_or(&live), &code).await?;
            let answered = started.elapsed();
            if let Some(sandbox) = new {
                sandbox.delete().await?;
            }
            samples.push((stdout, answered.as_secs_f64(), started.elapsed().as_secs_f64()));
        }
        println!("{}", json!(samples));
    }
    Ok(())
}
