//! Carries variables, functions, options and the working folder from one shell to the next.
//!
//! A running shell cannot be saved, so each writes its state out as a script, which the next runs.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::future::{pending, poll_fn};

use bytes::Bytes;

use super::System;
use super::console::Console;
use super::files::Descriptors;
use super::system::{Pipe, PipeEnd};

const MAX_STATE: usize = 4 << 20;
const DESCRIPTOR: u32 = 254;

/// One line, so that errors count lines from the cell's first. The cell may take the exit trap for itself.
const COMMAND: &str = r#"eval "$1"; eval "set $__belljar_options"; eval "$__belljar_code"; { __belljar_status=$?; [[ $(trap -p EXIT) == *__belljar_keep* ]] || __belljar_keep; set +x; } 2>/dev/null; exit "$__belljar_status""#;

/// Each shell has its own of these.
const OWN_VARIABLES: &str = "_ BASH BASHOPTS BASHPID BASH_ALIASES BASH_ARGC BASH_ARGV BASH_ARGV0 BASH_CMDS BASH_COMMAND \
    BASH_EXECUTION_STRING BASH_LINENO BASH_SOURCE BASH_SUBSHELL BASH_VERSINFO BASH_VERSION DIRSTACK EPOCHREALTIME \
    EPOCHSECONDS EUID FUNCNAME GROUPS HISTCMD LINENO PIPESTATUS PPID PWD RANDOM SECONDS SHELLOPTS SHLVL SRANDOM UID";

/// A script, and empty before the first cell. Only a guest ever runs it.
#[derive(Clone, Default)]
pub struct ShellState(pub Bytes);

pub(super) struct StateReader<'a> {
    state: &'a mut ShellState,
    pipe: PipeEnd,
    written: Vec<u8>,
}

impl ShellState {
    /// Gives bash's arguments, and leaves in `environment` only what they do not set.
    pub fn arguments_for(
        &self,
        code: String,
        environment: &mut BTreeMap<String, String>,
        for_this_cell: BTreeMap<String, String>,
    ) -> Vec<Vec<u8>> {
        environment.retain(|name, _| self.0.is_empty() || !is_variable(name));
        let (variables, others): (BTreeMap<_, _>, _) =
            for_this_cell.into_iter().partition(|(name, _)| is_variable(name));
        environment.extend(others);
        let leading = ["bash", "-c", COMMAND, "bash", include_str!("shell_state.sh")];
        let assignments = variables.into_iter().map(|(name, value)| format!("{name}={value}"));
        let rest = [code].into_iter().chain(assignments).map(String::into_bytes);
        leading.into_iter().map(Vec::from).chain([self.0.to_vec()]).chain(rest).collect()
    }

    /// Before the first cell, the environment is all that there is.
    pub fn export(&mut self, variables: &BTreeMap<String, String>) {
        let mut script = self.0.to_vec();
        for (name, value) in variables.iter().filter(|it| !self.0.is_empty() && is_variable(it.0)) {
            script.extend(
                format!("builtin export {name}='{}'\n", value.replace('\'', r"'\''")).bytes(),
            );
        }
        self.0 = script.into();
    }
}

/// Bash passes other names on to its children, and cannot set them.
fn is_variable(name: &str) -> bool {
    !name.starts_with(|first: char| first.is_ascii_digit())
        && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
}

impl<'a> StateReader<'a> {
    /// None if the sandbox has no memory for a pipe.
    pub fn new(
        system: &System,
        descriptors: &mut Descriptors,
        state: &'a mut ShellState,
    ) -> Option<Self> {
        let pipe = Pipe::new(system).ok()?;
        descriptors.hide_pipe(DESCRIPTOR, pipe.end(false, true));
        Some(Self { state, pipe: pipe.end(true, false), written: Vec::new() })
    }

    pub async fn keep_reading(&mut self) -> Infallible {
        while poll_fn(|context| self.pipe.poll_readable(context)).await.0 > 0 {
            self.read();
        }
        pending().await
    }

    fn read(&mut self) {
        let mut piece = vec![0; 64 << 10];
        let len = self.pipe.read(&mut piece);
        if self.written.len() <= MAX_STATE {
            self.written.extend(&piece[..len]);
        }
    }

    pub fn finish(reader: Option<Self>, console: &Console) {
        let outcome = reader.ok_or("the sandbox is at its limits.memory").and_then(Self::keep);
        if let Err(why) = outcome {
            console.note(&format!(
                "{why}, so the shell's variables are as they were before this cell"
            ));
        }
    }

    fn keep(mut self) -> Result<(), &'static str> {
        self.read();
        if self.written.len() > MAX_STATE {
            return Err("the variables and functions come to over 4 MiB");
        }
        let parts: Vec<_> = self.written.splitn(4, |byte| *byte == 0).collect();
        let [before, variables, after, _] = parts[..] else {
            return Err("the shell was killed or replaced");
        };
        let lines = variables.split_inclusive(|byte| *byte == b'\n');
        let kept = lines.filter(|line| !is_shells_own(line));
        self.state.0 = [before].into_iter().chain(kept).chain([after]).flatten().copied().collect();
        Ok(())
    }
}

/// `line` is `declare -FLAGS NAME`, and perhaps `=VALUE`.
fn is_shells_own(line: &[u8]) -> bool {
    let name = line.split(|byte| b" =\n".contains(byte)).nth(2).unwrap_or_default();
    name.starts_with(b"__belljar_") || OWN_VARIABLES.split(' ').any(|own| own.as_bytes() == name)
}
