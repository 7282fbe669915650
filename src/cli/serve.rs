//! `belljar serve`.

use std::net::SocketAddr;
use std::time::Duration;

use axum::serve::ListenerExt;
use bytesize::ByteSize;
use futures_util::FutureExt;
use futures_util::future::FusedFuture;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use wasmtime::error::Context;
use wasmtime::{Error, Result};

use super::store::DataFolder;
use crate::api::{self, Access, PublicUrl};
use crate::sandbox::{Belljar, Config, Limits, SaveMode};
use crate::setup::Runtime;

/// Long enough to load a cached runtime, and short of any client's timeout.
const SETUP_PATIENCE: Duration = Duration::from_secs(10);
/// How long calls may go on after a signal to stop.
const DRAIN: Duration = Duration::from_secs(5);
/// How long those that were then interrupted have to say so.
const LAST_REPLIES: Duration = Duration::from_millis(250);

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
    /// The address that artifacts' URLs start with [default: the one that each request came to]
    #[arg(long, env = "BELLJAR_PUBLIC_URL", value_name = "URL")]
    public_url: Option<PublicUrl>,
    #[command(flatten)]
    data: DataFolder,
    /// When a sandbox's changes are saved
    #[arg(long, env = "BELLJAR_SAVE", default_value = "idle", value_name = "WHEN")]
    save: SaveMode,
    /// Past this, idle sandboxes leave memory, least recently used first
    #[arg(long, env = "BELLJAR_MEMORY_BUDGET", default_value_t = ByteSize(Config::default().memory_budget), value_name = "SIZE")]
    memory_budget: ByteSize,
    /// How long one may be idle before it leaves memory anyway
    #[arg(long, env = "BELLJAR_UNLOAD_AFTER", default_value_t = Config::default().unload_after.as_secs(), value_name = "SECONDS")]
    unload_after: u64,
    /// The most sandboxes at once, paused ones included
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
    let config = Config {
        ceilings,
        max_sandboxes: args.max_sandboxes,
        memory_budget: args.memory_budget.0,
        unload_after: Duration::from_secs(args.unload_after),
        save: args.save,
        setup_patience: Some(SETUP_PATIENCE),
        setup_helper: Some(std::env::current_exe()?),
        ..config
    };
    let belljar = Belljar::open(args.data.path(), config).await?;
    eprintln!("belljar is listening on http://{}", listener.local_addr()?);
    tokio::spawn(prepare_all(belljar.clone()));

    let stopping = CancellationToken::new();
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    let serving = axum::serve(listener, api::router(belljar.clone(), access, args.public_url))
        .with_graceful_shutdown(stopping.clone().cancelled_owned());
    let serving = tokio::spawn(serving.into_future());
    tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    stopping.cancel();
    let mut serving = serving.fuse();
    let _ = timeout(DRAIN, &mut serving).await;
    let saved = belljar.shut_down().await;
    if !serving.is_terminated() {
        let _ = timeout(LAST_REPLIES, serving).await;
    }
    saved.context("not every sandbox could be saved")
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
