//! `belljar run`.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use bytesize::ByteSize;
use tokio::sync::mpsc;
use wasmtime::error::Context;
use wasmtime::{Result, bail, ensure};

use super::host_files::{self, Output};
use crate::guest::{Event, MimeBundle};
use crate::sandbox::{
    Belljar, Config, Execution, Failure, HomePath, Language, LimitChanges, Limits, Run, Sandbox,
    SandboxOptions, Timeout,
};

/// What a shell reports for a program whose reader has gone.
const BROKEN_PIPE: u8 = 141;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The script. Its extension gives its language
    #[arg(required_unless_present = "code", conflicts_with = "code")]
    file: Option<PathBuf>,
    /// Code to run in place of a script. The value of its last expression is printed
    #[arg(short, long, allow_hyphen_values = true)]
    code: Option<String>,
    /// By default, what the script's extension or its #! line says, or else python
    #[arg(short, long, env = "BELLJAR_LANGUAGE")]
    language: Option<Language>,
    /// A folder to copy into /home/user. It is never changed
    #[arg(long, env = "BELLJAR_DIR")]
    dir: Option<PathBuf>,
    /// A folder to receive changed files and figures
    #[arg(long, env = "BELLJAR_OUT", value_name = "DIR")]
    out: Option<PathBuf>,
    /// Seconds that it may run
    #[arg(long, env = "BELLJAR_TIMEOUT", default_value = "60", value_parser = timeout, value_name = "SECONDS")]
    timeout: Timeout,
    /// Makes the run deterministic, with a virtual clock and seeded randomness
    #[arg(long, env = "BELLJAR_SEED", value_name = "N")]
    seed: Option<u64>,
    /// Roughly, how many WebAssembly instructions it may run. It needs --seed
    #[arg(long, env = "BELLJAR_FUEL", value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    fuel: Option<u64>,
    /// The memory that it may use
    #[arg(long, env = "BELLJAR_MEMORY", default_value_t = ByteSize(Limits::DEFAULTS.memory), value_name = "SIZE")]
    memory: ByteSize,
    /// The room for its files
    #[arg(long, env = "BELLJAR_DISK", default_value_t = ByteSize(Limits::DEFAULTS.disk), value_name = "SIZE")]
    disk: ByteSize,
    /// Print the execution as JSON, in place of its output
    #[arg(long, env = "BELLJAR_JSON", value_parser = clap::builder::BoolishValueParser::new())]
    json: bool,
    /// Arguments for the script
    #[arg(last = true)]
    args: Vec<String>,
}

fn timeout(text: &str) -> Result<Timeout, Box<dyn std::error::Error + Send + Sync>> {
    Ok(text.parse::<f64>()?.try_into()?)
}

pub(super) async fn run(args: Args, config: Config) -> Result<u8> {
    ensure!(args.fuel.is_none() || args.seed.is_some(), "--fuel needs --seed");
    let ceilings = Limits { disk: u64::MAX, ..config.ceilings };
    let belljar = Belljar::new(Config { ceilings, ..config });
    let limits = LimitChanges {
        memory: Some(args.memory.0),
        disk: Some(args.disk.0),
        // Streams are never cut, and this keeps a large result whole too.
        output: (!args.json).then_some(ceilings.output),
        ..LimitChanges::default()
    };
    let sandbox = belljar
        .throwaway(SandboxOptions {
            limits: Some(limits),
            seed: args.seed,
            ..SandboxOptions::default()
        })
        .await
        .context("--memory is out of range")?;
    let exit_code = run_in(&sandbox, args).await;
    belljar.shut_down().await?;
    match exit_code {
        Err(error)
            if error.downcast_ref().map(std::io::Error::kind) == Some(ErrorKind::BrokenPipe) =>
        {
            Ok(BROKEN_PIPE)
        }
        other => other,
    }
}

async fn run_in(sandbox: &Sandbox, args: Args) -> Result<u8> {
    let code = match &args.file {
        Some(file) => std::fs::read_to_string(file)
            .with_context(|| format!("cannot read {}", file.display()))?,
        None => args.code.unwrap_or_default(),
    };
    let language = args.language.map_or_else(|| language_of(args.file.as_deref(), &code), Ok)?;
    if let Some(dir) = &args.dir {
        host_files::copy_in(dir, sandbox).await?;
    }
    let script = match &args.file {
        Some(file) => Some(place_script(sandbox, file, &code, args.dir.as_deref()).await?),
        None => None,
    };
    let mut output = args.out.as_deref().map(Output::open).transpose()?;

    let (sender, mut events) = mpsc::channel(64);
    let run = Run {
        context: None,
        timeout: args.timeout,
        fuel: args.fuel,
        stdin: Some(Box::pin(tokio::io::stdin())),
        script,
        args: args.args,
        events: Some(sender),
        ..Run::new(language, code)
    };
    let running = sandbox.submit(run).await?;
    let mut unsaved_figures = 0;
    let mut show = |bundle: &MimeBundle, as_text: bool| -> Result<()> {
        match (host_files::figure_in(bundle), &mut output) {
            (Some(figure), Some(output)) => output.add_figure(&figure)?,
            (Some(_), None) => unsaved_figures += 1,
            (None, _) if as_text => writeln!(std::io::stdout(), "{}", text_of(bundle))?,
            (None, _) => {}
        }
        Ok(())
    };
    while let Some(event) = events.recv().await {
        match event {
            Event::Display(bundle) => show(&bundle, !args.json)?,
            _ if args.json => {}
            Event::Stdout(bytes) => write_now(std::io::stdout(), &bytes)?,
            Event::Stderr(bytes) => write_now(std::io::stderr(), &bytes)?,
        }
    }
    let execution = running.await?;
    if let Some(result) = &execution.result {
        show(result, !args.json)?;
    }

    if args.json {
        writeln!(std::io::stdout(), "{}", serde_json::to_string(&execution)?)?;
    } else {
        print_error(&execution);
        if unsaved_figures > 0 {
            eprintln!("belljar: figures are saved only with --out DIR");
        }
    }
    if let Some(output) = output {
        output.finish(sandbox, &execution).await?;
    }
    Ok(execution.exit_code)
}

fn language_of(file: Option<&Path>, code: &str) -> Result<Language> {
    let Some(extension) = file.and_then(Path::extension) else {
        let first_line = code.trim_start_matches('\u{feff}').lines().next().unwrap_or_default();
        let names = |name| {
            first_line.starts_with("#!") && first_line.split(['/', ' ']).any(|word| word == name)
        };
        let named = [
            ("bash", Language::Bash),
            ("sh", Language::Bash),
            ("node", Language::Javascript),
            ("tsx", Language::Typescript),
            ("ts-node", Language::Typescript),
        ];
        return Ok(named
            .into_iter()
            .find(|(name, _)| names(*name))
            .map_or(Language::Python, |(_, it)| it));
    };
    match extension.to_string_lossy().to_lowercase().as_str() {
        "py" => Ok(Language::Python),
        "js" | "mjs" | "cjs" => Ok(Language::Javascript),
        "ts" | "mts" | "cts" | "tsx" => Ok(Language::Typescript),
        "sh" | "bash" => Ok(Language::Bash),
        other => bail!(
            "cannot tell the language of a .{other} file; give --language python, javascript, typescript or bash"
        ),
    }
}

/// A script inside `--dir` is already in place, beside the modules that it imports.
async fn place_script(
    sandbox: &Sandbox,
    file: &Path,
    code: &str,
    dir: Option<&Path>,
) -> Result<HomePath> {
    let (real_file, real_dir) =
        (file.canonicalize().ok(), dir.map(Path::canonicalize).transpose()?);
    if let Some(inside) =
        real_file.as_deref().zip(real_dir).and_then(|(file, dir)| file.strip_prefix(dir).ok())
    {
        return Ok(HomePath::new(&inside.to_string_lossy())?);
    }
    let path = HomePath::new(&file.file_name().unwrap_or_default().to_string_lossy())?;
    if sandbox.stat(path.as_str()).await.is_ok() {
        bail!("the script and a file in --dir are both named {}; rename one", path.name());
    }
    sandbox.write_file(path.as_str(), code).await?;
    Ok(path)
}

/// The plain form, unless it only names an object that has a richer text.
fn text_of(bundle: &MimeBundle) -> &str {
    let plain = bundle.get("text/plain");
    let richer =
        || bundle.0.iter().find(|(mime, _)| *mime != "text/plain").map(|(_, data)| data.as_str());
    plain.filter(|text| !text.ends_with(" object>")).or_else(richer).or(plain).unwrap_or_default()
}

fn write_now(mut stream: impl Write, bytes: &[u8]) -> std::io::Result<()> {
    stream.write_all(bytes)?;
    stream.flush()
}

/// Exiting is not a fault in a script, and the guest has printed any message that it gave.
fn print_error(execution: &Execution) {
    let is_fault = |error: &&Failure| !["SystemExit", "CommandFailed"].contains(&&*error.name);
    if let Some(error) = execution.error.as_ref().filter(is_fault) {
        eprintln!("{}", error.traceback.trim_end());
    }
}
