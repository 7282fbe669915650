//! The `belljar` command.

mod host_files;
mod run;
mod serve;
mod settings;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use tracing_subscriber::EnvFilter;
use wasmtime::Result;

use crate::sandbox::{Belljar, Config};
use crate::setup::Runtime;

/// As with `timeout` and `docker run`: our own failure, and not the guest's.
const OUR_FAILURE: u8 = 125;

/// A code sandbox for AI agents: Python, JavaScript and GNU bash inside WebAssembly.
#[derive(Parser)]
#[command(name = "belljar", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// A TOML file of defaults for these flags
    #[arg(long, global = true, env = "BELLJAR_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// Where runtimes are built and kept [default: ~/.cache/belljar]
    #[arg(long, global = true, env = "BELLJAR_CACHE", value_name = "DIR")]
    cache: Option<PathBuf>,
    /// Where the contents of large files are kept [default: data in the cache]
    #[arg(long, global = true, env = "BELLJAR_DATA", value_name = "DIR")]
    data: Option<PathBuf>,
}

#[derive(Subcommand)]
enum Command {
    /// Run a script in a throwaway sandbox
    Run(run::Args),
    /// Serve the HTTP API
    Serve(serve::Args),
    /// Fetch and build runtimes now, and not on first need
    Setup {
        /// By default, all of them
        runtimes: Vec<Runtime>,
    },
}

/// Runs the command that this process's arguments name.
pub fn main() -> ExitCode {
    let filter = EnvFilter::try_from_env("BELLJAR_LOG").unwrap_or_else(|_| "warn".into());
    tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).init();
    ExitCode::from(start().unwrap_or_else(|error| {
        eprintln!("belljar: {error:#}");
        OUR_FAILURE
    }))
}

fn start() -> Result<u8> {
    let cli: Cli = settings::parse()?;
    let defaults = Config::default();
    let config = Config { cache: cli.cache.unwrap_or(defaults.cache), data: cli.data, ..defaults };
    let runtime = tokio::runtime::Runtime::new()?;
    let exit_code = runtime.block_on(async {
        match cli.command {
            Command::Run(args) => run::run(args, config).await,
            Command::Serve(args) => serve::serve(args, config).await.map(|()| 0),
            Command::Setup { runtimes } => setup(&runtimes, config).await.map(|()| 0),
        }
    });
    // A read of standard input may never return.
    runtime.shutdown_background();
    exit_code
}

async fn setup(runtimes: &[Runtime], config: Config) -> Result<()> {
    let belljar = Belljar::new(config);
    for runtime in if runtimes.is_empty() { &Runtime::ALL } else { runtimes } {
        belljar.prepare(*runtime).await?;
        println!("{} is ready", runtime.name());
    }
    Ok(())
}
