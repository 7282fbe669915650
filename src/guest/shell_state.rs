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

/// One line, so that errors count lines from the cell's first.
const COMMAND: &str = r#"eval "$1"; builtin eval "builtin set $__belljar_options"; builtin eval "$__belljar_code"; { __belljar_status=$?; __belljar_keep "$@"; builtin set +vx; } 2>/dev/null; builtin exit "$__belljar_status""#;

/// Each shell has its own of these.
const OWN_VARIABLES: &str = "_ BASH BASHOPTS BASHPID BASH_ALIASES BASH_ARGC BASH_ARGV BASH_ARGV0 BASH_CMDS BASH_COMMAND \
    BASH_EXECUTION_STRING BASH_LINENO BASH_SOURCE BASH_SUBSHELL BASH_VERSINFO BASH_VERSION DIRSTACK EPOCHREALTIME \
    EPOCHSECONDS EUID FUNCNAME GROUPS HISTCMD LINENO PIPESTATUS PPID PWD RANDOM SECONDS SHELLOPTS SHLVL SRANDOM UID";

type Variables = BTreeMap<String, String>;

/// Two scripts with a NUL between them: one that declares a variable on each line, and one for the
/// rest. It is empty before the first cell. Only a guest ever runs it. Part of the store's format.
#[derive(Clone, Default)]
pub struct ShellState(pub Bytes);

/// One cell's passage from a state to the next.
pub struct ShellCell {
    pub state: ShellState,
    /// Its own variables, which the next state has as this one did.
    own: Vec<String>,
    /// The declarations of those, as they were.
    hidden: Vec<u8>,
}

pub(super) struct StateReader<'a> {
    cell: &'a mut ShellCell,
    pipe: PipeEnd,
    written: Vec<u8>,
}

impl ShellState {
    fn scripts(&self) -> (&[u8], &[u8]) {
        let mut scripts = self.0.split(|byte| *byte == 0);
        (scripts.next().unwrap_or_default(), scripts.next().unwrap_or_default())
    }

    /// Gives bash's arguments too, and leaves in `environment` only what they do not set.
    pub fn begin_cell(
        self,
        code: String,
        environment: &mut Variables,
        for_this_cell: Variables,
    ) -> (ShellCell, Vec<Vec<u8>>) {
        let ((variables, rest), is_first) = (self.scripts(), self.0.is_empty());
        let (own, others): (Variables, _) =
            for_this_cell.into_iter().partition(|it| is_variable(&it.0));
        let inherited = exports(environment.iter().filter(|it| is_first && own.contains_key(it.0)));
        let hidden =
            declarations(variables, |name| own.contains_key(name)).chain(inherited).collect();
        environment.retain(|name, _| is_first || !is_variable(name));
        environment.extend(others);

        let leading =
            ["bash", "-c", COMMAND, "bash", include_str!("shell_state.sh")].map(Vec::from);
        let assignments = own.iter().map(|(name, value)| format!("{name}={value}").into_bytes());
        let arguments = leading.into_iter().chain([variables.into(), rest.into(), code.into()]);
        let arguments = arguments.chain(assignments).collect();
        (ShellCell { state: self, own: own.into_keys().collect(), hidden }, arguments)
    }

    /// Before the first cell, the environment is all that there is.
    pub fn export(&mut self, new: &Variables) {
        if !self.0.is_empty() && !new.is_empty() {
            let (variables, rest) = self.scripts();
            let kept = declarations(variables, |name| !new.contains_key(name));
            self.0 =
                kept.chain(exports(new.iter())).chain([0]).chain(rest.iter().copied()).collect();
        }
    }
}

/// Bash passes other names on to its children, and cannot set them.
fn is_variable(name: &str) -> bool {
    !name.starts_with(|first: char| first.is_ascii_digit())
        && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
}

/// Each line of `script` is `declare -FLAGS NAME`, and perhaps `=VALUE`.
fn declarations(script: &[u8], is_wanted: impl Fn(&str) -> bool) -> impl Iterator<Item = u8> {
    let lines = script.split_inclusive(|byte| *byte == b'\n').filter(move |line| {
        let name = line.split(|byte| b" =\n".contains(byte)).nth(2).unwrap_or_default();
        str::from_utf8(name).is_ok_and(&is_wanted)
    });
    lines.flatten().copied()
}

fn exports<'a>(variables: impl Iterator<Item = (&'a String, &'a String)>) -> Vec<u8> {
    let declare = |(name, value): (&String, &String)| {
        let quoted = value.replace('\\', r"\\").replace('\'', r"\'").replace('\n', r"\n");
        format!("declare -x {name}=$'{quoted}'\n").into_bytes()
    };
    variables.filter(|(name, _)| is_variable(name)).flat_map(declare).collect()
}

impl<'a> StateReader<'a> {
    /// None if the sandbox has no memory for a pipe.
    pub fn new(
        system: &System,
        descriptors: &mut Descriptors,
        cell: &'a mut ShellCell,
    ) -> Option<Self> {
        let pipe = Pipe::new(system).ok()?;
        descriptors.hide_pipe(DESCRIPTOR, pipe.end(false, true));
        Some(Self { cell, pipe: pipe.end(true, false), written: Vec::new() })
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
        let parts: Vec<_> = self.written.splitn(3, |byte| *byte == 0).collect();
        let [variables, rest, _] = parts[..] else {
            return Err(
                "the shell exited inside a function or under an EXIT trap, or was killed or replaced",
            );
        };
        let ShellCell { state, own, hidden } = self.cell;
        let lasts = |name: &str| {
            let is_shells =
                name.starts_with("__belljar_") || OWN_VARIABLES.split(' ').any(|it| it == name);
            !is_shells && own.binary_search_by(|it| it.as_str().cmp(name)).is_err()
        };
        let variables = declarations(variables, lasts).chain(hidden.drain(..));
        state.0 = variables.chain([0]).chain(rest.iter().copied()).collect();
        Ok(())
    }
}
