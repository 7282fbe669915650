//! How a process ended, and what came of a call.

use std::time::Duration;

use wasmtime::{GcHeapOutOfMemory, Trap};

use super::MimeBundle;
use super::console::Output;
use super::messages::Ending;
use super::system::{Signal, Status};

pub struct Outcome {
    pub end: End,
    /// The deadline passed, or the caller hung up, whatever the guest made of that.
    pub interrupted: bool,
    pub output: Output,
    pub value: Option<MimeBundle>,
    pub cpu_time: Duration,
}

/// After anything but `Reported`, an interpreter cannot be used again.
pub enum End {
    Reported(Ending),
    Exited(u8),
    Killed(Signal),
    OutOfMemory,
    OutOfFuel,
    StackOverflow,
    Crashed(String, Signal),
}

/// Why the host unwound a guest.
#[derive(Debug, thiserror::Error)]
pub(super) enum Stop {
    #[error("it ran on after its interrupt")]
    Unresponsive,
    #[error("it went past the memory limit")]
    OutOfMemory,
    #[error("it exited with code {0}")]
    Exit(u8),
    #[error("it is to run another program")]
    Exec,
}

impl End {
    pub(super) fn aborted(why: &str) -> Self {
        Self::Crashed(why.into(), Signal::ABRT)
    }

    /// As its parent sees it: a trap is the signal that Linux would have sent.
    pub(super) fn status(&self) -> Status {
        match self {
            Self::Reported(Ending { exit_code: code, .. }) | Self::Exited(code) => {
                Status::Exited(*code)
            }
            Self::Killed(signal) | Self::Crashed(_, signal) => Status::Signalled(*signal),
            Self::OutOfMemory | Self::OutOfFuel => Status::Signalled(Signal::KILL),
            Self::StackOverflow => Status::Signalled(Signal::SEGV),
        }
    }

    /// As a shell reports it.
    pub fn exit_code(&self) -> u8 {
        match self.status() {
            Status::Exited(code) => code,
            Status::Signalled(signal) => 128 + signal.number(),
        }
    }
}

impl From<wasmtime::Error> for End {
    fn from(error: wasmtime::Error) -> Self {
        match (error.downcast_ref::<Stop>(), error.downcast_ref::<Trap>()) {
            (Some(Stop::OutOfMemory), _) => Self::OutOfMemory,
            _ if error.is::<GcHeapOutOfMemory<()>>() => Self::OutOfMemory,
            (Some(Stop::Exit(code)), _) => Self::Exited(*code),
            (Some(stop), _) => Self::aborted(&stop.to_string()),
            (_, Some(Trap::OutOfFuel)) => Self::OutOfFuel,
            (_, Some(Trap::StackOverflow)) => Self::StackOverflow,
            (_, Some(Trap::UnreachableCodeReached)) => Self::aborted("it aborted"),
            (_, Some(trap @ (Trap::IntegerDivisionByZero | Trap::IntegerOverflow))) => {
                Self::Crashed(trap.to_string(), Signal::FPE)
            }
            (_, Some(trap)) => Self::Crashed(trap.to_string(), Signal::SEGV),
            _ => {
                tracing::warn!("a guest was stopped: {}", without_guests_words(&error));
                Self::aborted("it made a call that the host could not carry out")
            }
        }
    }
}

/// Other errors may quote what a guest sent. These hold only numbers and our own words.
fn without_guests_words(error: &wasmtime::Error) -> String {
    let cause = error.root_cause();
    let is_safe = cause.is::<wiggle::GuestError>()
        || cause.is::<rustix::io::Errno>()
        || cause.is::<crate::vfs::FsError>()
        || cause.downcast_ref().and_then(std::io::Error::raw_os_error).is_some();
    let fixed = error.downcast_ref::<&str>().unwrap_or(&"a call of the host failed");
    if is_safe { cause.to_string() } else { (*fixed).into() }
}
