//! `belljar serve`.

use std::net::SocketAddr;
use std::time::Duration;

use axum::serve::ListenerExt;
use bytesize::ByteSize;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use wasmtime::error::Context;
use wasmtime::{Error, Result};

use crate::api::{self, Access};
use crate::sandbox::{Belljar, Config, Limits};
use crate::setup::Runtime;

/// Long enough to load a cached runtime, and short of any client's timeout.
const SETUP_PATIENCE: Duration = Duration::from_secs(10);
/// How long calls may go on after a signal to stop.
const DRAIN: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub(super) struct Args {
    /// Any address but loopback needs API keys
    #[arg(long, env = "BELLJAR_LISTEN", default_value = "127.0.0.1:7700", value_name = "ADDRESS")]
    listen: String,
    /// Keys that callers must send, separated by commas
    #[arg(
        long,
        env = "BELLJAR_API_KEYS",
        hide_env_values = true,
        value_delimiter = ',',
        value_name = "KEYS"
    )]
    api_keys: Vec<String>,
    /// The most sandboxes alive at once
    #[arg(long, env = "BELLJAR_MAX_SANDBOXES", default_value_t = Config::default().max_sandboxes, value_name = "N")]
    max_sandboxes: usize,
    /// The ceiling on a sandbox's limits.memory
    #[arg(long, env = "BELLJAR_MAX_MEMORY", default_value_t = ByteSize(Limits::CEILINGS.memory), value_name = "SIZE")]
    max_memory: ByteSize,
    /// The ceiling on limits.disk
    #[arg(long, env = "BELLJAR_MAX_DISK", default_value_t = ByteSize(Limits::CEILINGS.disk), value_name = "SIZE")]
    max_disk: ByteSize,
    /// The ceiling on limits.files
    #[arg(long, env = "BELLJAR_MAX_FILES", default_value_t = Limits::CEILINGS.files, value_name = "N")]
    max_files: u64,
    /// The ceiling on limits.output
    #[arg(long, env = "BELLJAR_MAX_OUTPUT", default_value_t = ByteSize(Limits::CEILINGS.output), value_name = "SIZE")]
    max_output: ByteSize,
    /// The ceiling on limits.processes
    #[arg(long, env = "BELLJAR_MAX_PROCESSES", default_value_t = Limits::CEILINGS.processes, value_name = "N")]
    max_processes: u64,
}

pub(super) async fn serve(args: Args, config: Config) -> Result<()> {
    let address = resolve(&args.listen).await?;
    let keys: Vec<_> = args.api_keys.iter().map(|key| key.trim().to_owned()).collect();
    let access = Access::new(&keys, address.ip()).map_err(Error::msg)?;
    let ceilings = Limits {
        memory: args.max_memory.0,
        disk: args.max_disk.0,
        files: args.max_files,
        output: args.max_output.0,
        processes: args.max_processes,
    };
    ceilings.check_ceilings()?;
    let listener =
        TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    eprintln!("belljar is listening on http://{}", listener.local_addr()?);

    let belljar = Belljar::new(Config {
        ceilings,
        max_sandboxes: args.max_sandboxes,
        setup_patience: Some(SETUP_PATIENCE),
        setup_helper: Some(std::env::current_exe()?),
        ..config
    });
    tokio::spawn(prepare_all(belljar.clone()));

    let stopping = CancellationToken::new();
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    let serving = axum::serve(listener, api::router(belljar.clone(), access))
        .with_graceful_shutdown(stopping.clone().cancelled_owned());
    let serving = tokio::spawn(serving.into_future());
    tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    stopping.cancel();
    let _ = tokio::time::timeout(DRAIN, serving).await;
    belljar.delete_all().await;
    Ok(())
}

async fn resolve(listen: &str) -> Result<SocketAddr> {
    let advice =
        || format!("cannot listen on {listen}; give an address and a port, such as 127.0.0.1:7700");
    tokio::net::lookup_host(listen).await.with_context(advice)?.next().with_context(advice)
}

/// One after another, so that the first is ready sooner. A call starts its own runtime at once.
async fn prepare_all(belljar: Belljar) {
    for runtime in Runtime::ALL {
        if let Err(error) = belljar.prepare(runtime).await {
            tracing::error!("{error}");
        }
    }
}
