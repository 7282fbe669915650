//! One process's signals. Default actions are the host's work, so they need nothing of the guest.

use std::fmt;

use wasmtime_wasi::p1::types::Errno;

pub use crate::guest::messages::Action;

const NAMES: [&str; 31] = [
    "HUP", "INT", "QUIT", "ILL", "TRAP", "ABRT", "BUS", "FPE", "KILL", "USR1", "SEGV", "USR2",
    "PIPE", "ALRM", "TERM", "STKFLT", "CHLD", "CONT", "STOP", "TSTP", "TTIN", "TTOU", "URG",
    "XCPU", "XFSZ", "VTALRM", "PROF", "WINCH", "IO", "PWR", "SYS",
];

pub(super) const UNCATCHABLE: u64 = Signal::KILL.bit() | Signal::STOP.bit();
const HARMLESS: u64 = Signal::CHLD.bit() | Signal::CONT.bit() | Signal(23).bit() | Signal(28).bit();
const STOPPING: u64 = Signal::STOP.bit() | Signal(20).bit() | Signal(21).bit() | Signal(22).bit();

/// From 1 to 64, as on Linux.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Signal(u8);

impl Signal {
    pub const ABRT: Self = Self(6);
    pub const FPE: Self = Self(8);
    pub const KILL: Self = Self(9);
    pub const SEGV: Self = Self(11);
    pub const PIPE: Self = Self(13);
    pub const ALRM: Self = Self(14);
    pub const CHLD: Self = Self(17);
    const CONT: Self = Self(18);
    const STOP: Self = Self(19);

    pub fn new(number: u32) -> Result<Self, Errno> {
        if (1..=64).contains(&number) { Ok(Self(number as u8)) } else { Err(Errno::Inval) }
    }

    pub fn number(self) -> u8 {
        self.0
    }

    const fn bit(self) -> u64 {
        1 << (self.0 - 1)
    }

    fn first_of(set: u64) -> Option<Self> {
        Self::new(set.trailing_zeros() + 1).ok()
    }
}

impl fmt::Display for Signal {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match NAMES.get(usize::from(self.0) - 1) {
            Some(name) => write!(out, "SIG{name}"),
            None => write!(out, "signal {}", self.0),
        }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Signals {
    pub ignored: u64,
    pub caught: u64,
    pub blocked: u64,
    pub pending: u64,
    /// Those of `caught` that also interrupt an interpreter.
    pub(super) interrupting: u64,
    pub is_stopped: bool,
    /// The process runs no further.
    pub fatal: Option<Signal>,
}

impl Signals {
    pub fn for_fork(self) -> Self {
        Self { pending: 0, ..self }
    }

    pub fn forget_handlers(&mut self) {
        (self.caught, self.interrupting) = (0, 0);
        self.act_by_default();
    }

    pub fn raise(&mut self, signal: Signal) {
        self.is_stopped &= signal != Signal::CONT;
        self.pending |= signal.bit();
        self.act_by_default();
    }

    pub fn action(&self, signal: Signal) -> Action {
        match (self.ignored & signal.bit(), self.caught & signal.bit()) {
            (0, 0) => Action::Default,
            (0, _) => Action::Catch,
            _ => Action::Ignore,
        }
    }

    pub fn set_action(&mut self, signal: Signal, action: Action) -> Result<(), Errno> {
        if signal.bit() & UNCATCHABLE != 0 {
            return Err(Errno::Inval);
        }
        for (set, is_in) in [
            (&mut self.ignored, matches!(action, Action::Ignore)),
            (&mut self.caught, matches!(action, Action::Catch | Action::Interrupt)),
            (&mut self.interrupting, matches!(action, Action::Interrupt)),
        ] {
            *set = *set & !signal.bit() | if is_in { signal.bit() } else { 0 };
        }
        self.act_by_default();
        Ok(())
    }

    /// Returns the old mask.
    pub fn change_mask(&mut self, block: u64, unblock: u64) -> u64 {
        let old = self.blocked;
        self.blocked = (old | block) & !unblock & !UNCATCHABLE;
        self.act_by_default();
        old
    }

    pub fn has_caught(&self) -> bool {
        self.pending & !self.blocked != 0
    }

    pub fn interrupts(&self) -> bool {
        self.pending & self.interrupting != 0
    }

    pub fn take(&mut self) -> Option<Signal> {
        let signal = Signal::first_of(self.pending & !self.blocked)?;
        self.pending &= !signal.bit();
        Some(signal)
    }

    pub fn may_run(&self) -> bool {
        self.fatal.is_none() && !self.is_stopped
    }

    /// Leaves pending only what is blocked or caught.
    fn act_by_default(&mut self) {
        let due = self.pending & !self.blocked & !self.caught;
        self.pending &= !due;
        let due = due & !self.ignored & !HARMLESS;
        self.is_stopped |= due & STOPPING != 0;
        self.fatal = self.fatal.or(Signal::first_of(due & !STOPPING));
    }
}
