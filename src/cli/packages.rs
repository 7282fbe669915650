//! `belljar packages`. Packages are resolved by the guests' own installers, in a throwaway sandbox, so
//! what is shelved is known to install, and none of its code runs on the host.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use clap::builder::NonEmptyStringValueParser;
use futures_util::StreamExt;
use serde::Deserialize;
use tokio::sync::mpsc;
use wasmtime::error::Context;
use wasmtime::{Error, Result, ensure};

use crate::guest::Event;
use crate::packages::{IndexUrl, Installer, PackageName, Shelf};
use crate::sandbox::{Belljar, Config, Execution, Run, Sandbox, SandboxOptions, Timeout};

const PIP_INSTALL: &str = "import subprocess, sys
sys.exit(subprocess.call(['pip', 'install', '--no-compile', *sys.argv[1:]]))";
const NPM_INSTALL: &str = "const args = ['install', '--ignore-scripts', ...process.argv.slice(1)];
process.exit(require('child_process').spawnSync('npm', args, { stdio: 'inherit' }).status ?? 1)";
const BUILT_IN: &str = "import importlib.metadata
for it in importlib.metadata.distributions(): print(it.name, it.version)";
/// pip has no command that gives the setting in force when it is the default.
const PIPS_INDEX: &str = "from pip._internal.commands import create_command
print(create_command('download').parse_args([])[0].index_url)";

#[derive(clap::Subcommand)]
pub(super) enum Action {
    /// Put packages on the shelf, with all that they depend on
    Add {
        /// As pip or npm takes them, such as `rich`, `"flask>=3"`, or an archive of your own
        #[arg(required_unless_present = "requirement", value_parser = NonEmptyStringValueParser::new())]
        packages: Vec<String>,
        /// They are for npm, and not for pip
        #[arg(long, conflicts_with = "requirement")]
        npm: bool,
        /// A requirements file for pip
        #[arg(short, long, value_name = "FILE")]
        requirement: Option<PathBuf>,
    },
    /// Show the packages that are built in, and those on the shelf
    List,
}

pub(super) async fn run(action: Action, config: Config) -> Result<()> {
    match action {
        Action::Add { packages, npm, requirement } => {
            let installer = if npm { Installer::Npm } else { Installer::Pip };
            add(installer, packages, requirement, config).await
        }
        Action::List => list(config).await,
    }
}

async fn add(
    installer: Installer,
    mut args: Vec<String>,
    requirement: Option<PathBuf>,
    mut config: Config,
) -> Result<()> {
    let (index, install) = match installer {
        Installer::Pip => (&mut config.pip_index, Run::python(PIP_INSTALL)),
        Installer::Npm => (&mut config.npm_index, Run::javascript(NPM_INSTALL)),
    };
    if index.is_none() {
        *index = Some(users_index(installer)?);
    }
    let (shelf, waiting) = (Shelf::new(config.shelf.clone()), tempfile::tempdir()?);
    let intake = Shelf::new(waiting.path().into());
    let shown = config.shelf.display().to_string();
    let belljar = Belljar::with_intake(config, Some(intake.clone()));
    let sandbox = belljar.throwaway(SandboxOptions::default()).await?;

    let is_archive =
        |arg: &&mut String| [".whl", ".tar.gz", ".tgz"].iter().any(|end| arg.ends_with(end));
    for arg in args.iter_mut().filter(is_archive) {
        let (path, contents) = copy_in(Path::new(arg), &sandbox).await?;
        let (name, file) = identify(installer, &path, &contents)
            .with_context(|| format!("{arg} is not a package for {}", installer.name()))?;
        let contents = futures_util::stream::iter([Ok(contents.into())]).boxed();
        intake.write(&name, &file, contents).await?;
        *arg = format!("./{path}");
    }
    if let Some(file) = requirement {
        args.extend(["--requirement".into(), copy_in(&file, &sandbox).await?.0]);
    }
    let execution = run_aloud(&sandbox, Run { args, ..install }).await;
    belljar.shut_down().await?;
    ensure!(execution?.exit_code == 0, "that does not install, so the shelf is as it was");

    let fetched = intake.contents()?;
    for (name, file) in &fetched {
        let contents = intake.read(name, file).await?.context("a download has gone")?;
        shelf.write(name, file, contents).await.with_context(|| shown.clone())?;
        println!("shelved {name} {}", version_of(name, file));
    }
    if fetched.is_empty() {
        println!("all of that is already built in or on the shelf");
    }
    Ok(())
}

/// The index that the user's own pip or npm would use.
fn users_index(installer: Installer) -> Result<IndexUrl> {
    let (program, args) = match installer {
        Installer::Pip => ("python3", ["-I", "-c", PIPS_INDEX]),
        Installer::Npm => ("npm", ["config", "get", "registry"]),
    };
    let advice = || format!("cannot ask {0} for its index; give --{0}-index URL", installer.name());
    let output = Command::new(program).args(args).stdin(Stdio::null()).output();
    let address = String::from_utf8(output.with_context(advice)?.stdout)?;
    address.trim().parse().map_err(Error::msg).with_context(advice)
}

/// Gives the file's name in the sandbox, and its contents.
async fn copy_in(file: &Path, sandbox: &Sandbox) -> Result<(String, Vec<u8>)> {
    let contents =
        std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
    let name = file.file_name().unwrap_or_default().to_string_lossy().into_owned();
    sandbox.write_file(&name, contents.clone()).await?;
    Ok((name, contents))
}

/// The names of pip's archives say what they are. npm's say so only inside.
fn identify(installer: Installer, file: &str, contents: &[u8]) -> Result<(PackageName, String)> {
    #[derive(Deserialize)]
    struct Manifest {
        name: String,
        version: String,
    }
    if installer == Installer::Pip {
        ensure!(!file.ends_with(".tgz"), "give --npm for one of npm's");
        let parts =
            if file.ends_with(".whl") { file.split_once('-') } else { file.rsplit_once('-') };
        let (name, _) = parts.context("its name has no version")?;
        return Ok((PackageName::new(installer, name)?, file.into()));
    }
    for entry in tar::Archive::new(flate2::read::GzDecoder::new(contents)).entries()? {
        let entry = entry?;
        if entry.path()?.iter().skip(1).eq(["package.json"]) {
            let Manifest { name, version } = serde_json::from_reader(entry.take(1 << 20))?;
            return Ok((PackageName::new(installer, &name)?, version));
        }
    }
    Err(Error::msg("it has no package.json"))
}

async fn run_aloud(sandbox: &Sandbox, run: Run) -> Result<Execution> {
    let (sender, mut events) = mpsc::channel(64);
    let timeout = Timeout::try_from(3600.0)?;
    let running =
        sandbox.submit(Run { events: Some(sender), timeout, context: None, ..run }).await?;
    while let Some(event) = events.recv().await {
        if let Event::Stdout(bytes) | Event::Stderr(bytes) = event {
            std::io::stderr().write_all(&bytes)?;
        }
    }
    Ok(running.await?)
}

async fn list(config: Config) -> Result<()> {
    let shelf = Shelf::new(config.shelf.clone());
    let shelved = shelf.contents().with_context(|| config.shelf.display().to_string())?;
    let belljar = Belljar::new(config);
    let built_in =
        belljar.throwaway(SandboxOptions::default()).await?.run(Run::python(BUILT_IN)).await?;
    ensure!(built_in.exit_code == 0, "cannot list the built-in packages: {:?}", built_in.error);

    let mut rows = Vec::new();
    for (name, version) in built_in.stdout.lines().filter_map(|line| line.split_once(' ')) {
        rows.push((PackageName::new(Installer::Pip, name)?, version, "built in"));
    }
    rows.extend(shelved.iter().map(|(name, file)| (name.clone(), version_of(name, file), "shelf")));
    rows.sort();
    let mut stdout = std::io::stdout();
    for (name, version, place) in rows {
        writeln!(stdout, "{}  {name:<32} {version:<20} {place}", name.installer().name())?;
    }
    Ok(())
}

fn version_of<'a>(name: &PackageName, file: &'a str) -> &'a str {
    let version = match name.installer() {
        Installer::Npm => None,
        Installer::Pip if file.ends_with(".whl") => file.split('-').nth(1),
        Installer::Pip => {
            file.trim_end_matches(".tar.gz").trim_end_matches(".zip").rsplit('-').next()
        }
    };
    version.unwrap_or(file)
}
