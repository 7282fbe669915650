//! The `belljar` command.

mod accounts;
mod host_files;
mod mcp;
mod packages;
mod run;
mod serve;
mod server;
mod settings;
mod store;
mod web;

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use tracing_subscriber::EnvFilter;
use wasmtime::error::Context;
use wasmtime::{Error, Result};

use crate::packages::IndexUrl;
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
    /// The packages that pip and npm may install [default: ~/.local/share/belljar/shelf]
    #[arg(long, global = true, env = "BELLJAR_SHELF", value_name = "DIR")]
    shelf: Option<PathBuf>,
    /// An index that pip may also install from, as its --index-url takes it
    #[arg(
        long,
        global = true,
        env = "BELLJAR_PIP_INDEX",
        hide_env_values = true,
        value_name = "URL"
    )]
    pip_index: Option<String>,
    /// An index that npm may also install from, as its --registry takes it
    #[arg(
        long,
        global = true,
        env = "BELLJAR_NPM_INDEX",
        hide_env_values = true,
        value_name = "URL"
    )]
    npm_index: Option<String>,
}

#[derive(Subcommand)]
enum Command {
    /// Run a script in a throwaway sandbox
    Run(run::Args),
    /// Serve the HTTP API, MCP and the console
    Serve(server::Args),
    /// Serve the agent tools to one MCP client, over standard input and output
    Mcp(server::Args),
    /// Manage the shelf of packages that sandboxes may install
    #[command(subcommand)]
    Packages(packages::Action),
    /// Check or tidy what a stopped server has saved
    Store(store::Args),
    /// Fetch and build runtimes now, and not on first need
    Setup {
        /// By default, all of them
        runtimes: Vec<Runtime>,
        /// Also compile them for sandboxes that have a seed
        #[arg(long)]
        seeded: bool,
    },
}

/// Runs the command that this process's arguments name.
pub fn main() -> ExitCode {
    let filter = EnvFilter::try_from_env("BELLJAR_LOG").unwrap_or_else(|_| "warn".into());
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_ansi(std::io::stderr().is_terminal())
        .with_writer(std::io::stderr)
        .init();
    ExitCode::from(start().unwrap_or_else(|error| {
        eprintln!("belljar: {error:#}");
        OUR_FAILURE
    }))
}

fn start() -> Result<u8> {
    let cli: Cli = settings::parse()?;
    let defaults = Config::default();
    let config = Config {
        cache: cli.cache.unwrap_or(defaults.cache),
        shelf: cli.shelf.unwrap_or(defaults.shelf),
        pip_index: index_url(cli.pip_index).context("--pip-index")?,
        npm_index: index_url(cli.npm_index).context("--npm-index")?,
        ..defaults
    };
    let runtime = tokio::runtime::Runtime::new()?;
    let exit_code = runtime.block_on(async {
        match cli.command {
            Command::Run(args) => run::run(args, config).await,
            Command::Serve(args) => serve::serve(args, config).await.map(|()| 0),
            Command::Mcp(args) => mcp::run(args, config).await.map(|()| 0),
            Command::Packages(action) => packages::run(action, config).await.map(|()| 0),
            Command::Store(args) => store::run(args),
            Command::Setup { runtimes, seeded } => {
                setup(&runtimes, seeded, config).await.map(|()| 0)
            }
        }
    });
    // A read of standard input may never return.
    runtime.shutdown_background();
    exit_code
}

/// Not left to clap, which would quote a faulty address, password and all.
fn index_url(text: Option<String>) -> Result<Option<IndexUrl>> {
    text.as_deref().map(str::parse).transpose().map_err(Error::msg)
}

async fn setup(runtimes: &[Runtime], seeded: bool, config: Config) -> Result<()> {
    let belljar = Belljar::new(config);
    for runtime in if runtimes.is_empty() { &Runtime::ALL } else { runtimes } {
        belljar.prepare(*runtime).await?;
        if seeded {
            belljar.prepare_seeded(*runtime).await?;
        }
        println!("{} is ready", runtime.name());
    }
    Ok(())
}
