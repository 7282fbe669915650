//! One call to the terminal: a fresh `bash`, and all that it starts.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::OptionFuture;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::console::Console;
use super::files::Descriptors;
use super::launch::{Launch, joined};
use super::life::Start;
use super::process::Process;
use super::shell_state::{ShellCell, StateReader};
use super::system::{Member, Signal};
use super::ticks::within_fuel;
use super::{Deadline, End, Executable, Outcome, Place, Streams, System};

/// How long a call waits, once its shell has ended, for others that may still write to it.
const LINGER: Duration = Duration::from_millis(500);

pub struct Shell {
    pub bash: Executable,
    pub place: Place,
    pub arguments: Vec<Vec<u8>>,
    pub environment: BTreeMap<String, String>,
    /// With nothing open yet.
    pub descriptors: Descriptors,
}

pub enum ShellUse<'a> {
    Call,
    /// It has the cell's arguments, and replaces its state.
    Cell(&'a mut ShellCell),
    /// It gives its process id, and lasts for as long as anything can write to it.
    Process(oneshot::Sender<u32>),
}

pub async fn run_shell(
    system: &Arc<System>,
    Shell { bash, place, arguments, environment, mut descriptors }: Shell,
    purpose: ShellUse<'_>,
    deadline: Deadline,
    streams: Streams,
) -> Outcome {
    let (family, console) = (deadline.family().clone(), Console::default());
    let output_closed = CancellationToken::new();
    if !streams.has_stdin() {
        descriptors.read_from_null();
    }
    descriptors.open_standard(&console, Some(Arc::new(output_closed.clone().drop_guard())));
    console.attach(streams);

    let membership = Member::first(system, Some(family.clone()), Some(place));
    let member = membership.member.clone();
    let (is_process, mut reader) = (matches!(purpose, ShellUse::Process(_)), None);
    match purpose {
        ShellUse::Call => {}
        ShellUse::Cell(cell) => reader = Some(StateReader::new(system, &mut descriptors, cell)),
        ShellUse::Process(started) => _ = started.send(member.pid),
    }
    let process = Process::new(membership, family.clone(), console.clone(), descriptors);
    let launch = Launch {
        executable: bash,
        name: "bash".into(),
        arguments: joined(arguments),
        environment: joined(environment.iter().map(|(name, value)| format!("{name}={value}"))),
        charge: None,
    };
    let shell = Start::fresh(process, launch);
    // With the code among its arguments, `pkill -f` would match the shell that ran it.
    member.rename("bash", b"bash\0");
    let mut interrupted = false;
    let run_and_linger = async {
        let reading = reader.as_mut().and_then(Option::as_mut).map(StateReader::keep_reading);
        let end;
        (end, interrupted) = tokio::select! {
            biased;
            (end, _) = shell.run() => (end, false),
            () = deadline.alarm() => (End::Killed(Signal::KILL), true),
            Some(never) = OptionFuture::from(reading) => match never {},
        };
        tokio::select! {
            biased;
            () = output_closed.cancelled() => {}
            () = deadline.alarm() => interrupted |= is_process,
            () = system.world.sleep_until(system.world.uptime() + LINGER), if !is_process => {}
        }
        end
    };
    let end = within_fuel(system, Box::pin(run_and_linger)).await;
    system.end_call(&family, interrupted || matches!(end, End::OutOfFuel), &console).await;
    if let Some(reader) = reader {
        StateReader::finish(reader, &console);
    }
    if !output_closed.is_cancelled() {
        console
            .note("a background job is still running; to keep its output, redirect it to a file");
    }
    Outcome { end, interrupted, output: console.detach(), value: None, cpu_time: family.cpu_time() }
}
