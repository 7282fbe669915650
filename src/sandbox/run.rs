//! What to run, and how.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;
use utoipa::ToSchema;

use super::error::number;
use super::{Error, HomePath, KeepAlive};
use crate::guest::{Event, Observer, Stdin};
use crate::setup::Runtime;

const MAX_CODE: usize = 8 << 20;
pub(crate) const MAX_CONTEXT_NAME: usize = 256;

/// What a cell is written in.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    ToSchema,
    clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Language {
    /// CPython, with NumPy, pandas, matplotlib and more.
    #[default]
    Python,
    /// QuickJS, with the core of Node's library.
    Javascript,
    /// Run as JavaScript, in JavaScript's contexts. Types are not checked.
    Typescript,
    /// GNU bash. Each call is a fresh shell in `/home/user`, whatever its context.
    Bash,
}

impl Language {
    pub(crate) const ALL: [Self; 4] =
        [Self::Python, Self::Javascript, Self::Typescript, Self::Bash];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Python => "python",
            Self::Javascript => "javascript",
            Self::Typescript => "typescript",
            Self::Bash => "bash",
        }
    }

    pub(crate) fn runtime(self) -> Runtime {
        match self {
            Self::Python => Runtime::Python,
            Self::Javascript | Self::Typescript => Runtime::Javascript,
            Self::Bash => Runtime::Shell,
        }
    }
}

/// How many seconds a cell may run, by the wall clock: more than 0, and at most 3600.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, ToSchema)]
#[serde(try_from = "f64")]
#[schema(value_type = f64)]
pub struct Timeout(pub(super) Duration);

impl Timeout {
    pub(crate) const MOST_SECONDS: u32 = 3600;

    /// For a caller that ends the cell by hanging up.
    pub(crate) const NONE: Self = Self(Duration::from_hours(365 * 24));
}

impl Default for Timeout {
    fn default() -> Self {
        Self(Duration::from_mins(1))
    }
}

impl From<Timeout> for f64 {
    fn from(timeout: Timeout) -> Self {
        timeout.0.as_secs_f64()
    }
}

impl TryFrom<f64> for Timeout {
    type Error = Error;

    fn try_from(seconds: f64) -> Result<Self, Error> {
        if !(seconds > 0.0 && seconds <= Self::MOST_SECONDS.into()) {
            return Err(Error::Invalid(format!(
                "timeout is {}; use more than 0 and at most {} seconds",
                number(seconds),
                Self::MOST_SECONDS
            )));
        }
        Ok(Self(Duration::from_secs_f64(seconds)))
    }
}

/// A cell, and how to run it. Start from [`Run::new`], or a shorthand such as [`Run::python`].
pub struct Run {
    /// The source text.
    pub code: String,
    /// Each language has contexts of its own, but TypeScript shares JavaScript's.
    pub language: Language,
    /// The namespace that keeps its variables, or `None` for one that ends with the cell.
    pub context: Option<String>,
    /// Counted from when the cell starts, so waiting for its context is free.
    pub timeout: Timeout,
    /// The most fuel that the sandbox may burn while it runs. It needs a sandbox with a seed.
    pub fuel: Option<u64>,
    /// Without this, reading finds the end of input at once.
    pub stdin: Option<Stdin>,
    /// A new `keep_alive` for the sandbox.
    pub keep_alive: Option<KeepAlive>,
    /// The file that the code came from, when it is to run as a script.
    pub script: Option<HomePath>,
    /// The script's arguments.
    pub args: Vec<String>,
    /// Receives output as it happens. While the channel is full, the cell waits.
    pub events: Option<mpsc::Sender<Event>>,
    /// Is shown the same, and never holds the cell up.
    pub observer: Option<Arc<dyn Observer>>,
}

impl Run {
    /// A cell in the context named `default`, with a minute to run.
    pub fn new(language: Language, code: impl Into<String>) -> Self {
        Self {
            code: code.into(),
            language,
            context: Some("default".into()),
            timeout: Timeout::default(),
            fuel: None,
            stdin: None,
            keep_alive: None,
            script: None,
            args: Vec::new(),
            events: None,
            observer: None,
        }
    }

    /// [`Self::new`] for Python.
    pub fn python(code: impl Into<String>) -> Self {
        Self::new(Language::Python, code)
    }

    /// [`Self::new`] for JavaScript.
    pub fn javascript(code: impl Into<String>) -> Self {
        Self::new(Language::Javascript, code)
    }

    /// [`Self::new`] for TypeScript.
    pub fn typescript(code: impl Into<String>) -> Self {
        Self::new(Language::Typescript, code)
    }

    /// [`Self::new`] for the terminal.
    pub fn bash(code: impl Into<String>) -> Self {
        Self::new(Language::Bash, code)
    }

    pub(super) fn check(&self, is_seeded: bool) -> Result<(), Error> {
        match self.fuel {
            Some(_) if !is_seeded => {
                return Err(Error::Invalid(
                    "fuel needs a sandbox that was made with a seed".into(),
                ));
            }
            Some(0) => return Err(Error::Invalid("fuel is 0; use at least 1".into())),
            _ => {}
        }
        let is_cut_short = |text: &String| self.language == Language::Bash && text.contains('\0');
        if is_cut_short(&self.code) || self.args.iter().any(is_cut_short) {
            return Err(Error::Invalid(
                "a command cannot hold a NUL character; make one with printf '\\0'".into(),
            ));
        }
        if self.code.len() > MAX_CODE {
            return Err(Error::TooLarge(format!(
                "code has {} bytes; use at most {MAX_CODE}, and upload data as a file",
                self.code.len()
            )));
        }
        match self.context.as_ref().map(String::len) {
            None | Some(1..=MAX_CONTEXT_NAME) => Ok(()),
            Some(len) => Err(Error::Invalid(format!(
                "context has {len} bytes; use a name of 1 to {MAX_CONTEXT_NAME}, or null for a throwaway one"
            ))),
        }
    }
}
