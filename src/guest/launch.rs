//! From a path to something to run, as `execve` goes about it.
//!
//! The commands in `/usr/bin` are stubs that name a program of a runtime. So they can be listed and
//! looked for before that runtime has been set up, and guests can run no code of their own making.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use wasmtime_wasi::p1::types::Errno;

use super::memory::Charge;
use super::process::Process;
use super::wasi::errno;
use super::{Image, Program};
use crate::vfs::{FileType, Ino, Layer};

/// What every context and shell starts with, before the sandbox's own variables.
pub const ENVIRONMENT: [(&str, &str); 7] = [
    ("HOME", "/home/user"),
    ("LANG", "C.UTF-8"),
    ("PATH", "/opt/python/bin:/opt/node/bin:/usr/local/bin:/usr/bin:/bin"),
    ("SHELL", "/bin/bash"),
    ("TMPDIR", "/tmp"),
    ("TZ", "UTC"),
    ("USER", "user"),
];

const STUB_MARK: &str = "\0belljar program: ";

/// Linux's limits on a `#!` line, on scripts that run scripts, and on arguments with variables.
const FIRST_LINE: usize = 256;
const MAX_NESTING: usize = 4;
pub(super) const MAX_ARGUMENTS: usize = 2 << 20;

#[derive(Clone)]
pub enum Executable {
    Program(Arc<Program>),
    Interpreter(Arc<Image>),
}

impl Executable {
    /// Its runtime's folders.
    pub fn layer(&self) -> &Arc<Layer> {
        match self {
            Self::Program(program) => &program.layer,
            Self::Interpreter(image) => &image.layer,
        }
    }
}

pub trait Programs: Send + Sync {
    /// Waits for set-up if need be. Gives `None` for an unknown name, and any error as a message.
    fn load(&self, name: &str) -> BoxFuture<'static, Result<Option<Executable>, String>>;
}

/// The contents of a file that runs the program with this name.
pub fn stub_for(program: &str) -> String {
    format!("{STUB_MARK}{program}\n")
}

pub(super) struct Launch {
    pub executable: Executable,
    /// For `ps`.
    pub name: String,
    /// Each item ends with a NUL.
    pub arguments: Vec<u8>,
    pub environment: Vec<u8>,
    /// For those two, which the host holds until the guest has started.
    pub charge: Option<Charge>,
}

pub(super) fn joined(items: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Vec<u8> {
    items.into_iter().flat_map(|item| [item.as_ref(), b"\0"].concat()).collect()
}

pub(super) fn items(list: &[u8]) -> impl Iterator<Item = &[u8]> {
    list.split_inclusive(|byte| *byte == 0).filter_map(|item| item.strip_suffix(b"\0"))
}

impl Process {
    pub(super) async fn prepare_launch(
        &mut self,
        folder: Ino,
        path: &str,
        mut arguments: Vec<u8>,
        environment: Vec<u8>,
    ) -> Result<Launch, Errno> {
        let name = path.rsplit('/').next().unwrap_or_default().to_owned();
        let mut path = path.to_owned();
        for _ in 0..=MAX_NESTING {
            let line = self.first_line(folder, &path)?;
            if let Some(program) = line.strip_prefix(STUB_MARK) {
                let executable = self.load(program).await?;
                if matches!(executable, Executable::Interpreter(_)) {
                    str::from_utf8(&arguments).map_err(|_| Errno::Ilseq)?;
                }
                let held = (arguments.len() + environment.len()) as u64;
                let charge = Some(self.member.system.memory.charge(held).ok_or(Errno::Nomem)?);
                return Ok(Launch { executable, name, arguments, environment, charge });
            }
            let blanks = [' ', '\t'];
            let line = line.strip_prefix("#!").ok_or(Errno::Noexec)?.trim_matches(blanks);
            let (interpreter, option) = line.split_once(blanks).unwrap_or((line, ""));
            if interpreter.is_empty() {
                return Err(Errno::Noexec);
            }
            if line.ends_with('\r') {
                self.console.note(&format!(
                    "{path} has Windows line endings; `sed -i 's/\\r$//'` removes them"
                ));
            }
            let leading = [interpreter, option.trim_matches(blanks), &path];
            let leading = leading.into_iter().filter(|word| !word.is_empty()).map(str::as_bytes);
            arguments = joined(leading.chain(items(&arguments).skip(1)));
            path = interpreter.to_owned();
        }
        Err(Errno::Loop)
    }

    fn first_line(&self, folder: Ino, path: &str) -> Result<String, Errno> {
        let mut tree = self.tree();
        let stat = tree.stat(tree.resolve(folder, path, true).map_err(errno)?);
        if stat.file_type != FileType::File || stat.mode & 0o100 == 0 {
            return Err(Errno::Acces);
        }
        let mut start = [0; FIRST_LINE];
        let len = tree.read(stat.ino, 0, &mut start).map_err(errno)?;
        Ok(String::from_utf8_lossy(&start[..len]).split('\n').next().unwrap_or_default().into())
    }

    async fn load(&mut self, program: &str) -> Result<Executable, Errno> {
        let provisions = self.member.system.provisions.as_ref().ok_or(Errno::Noexec)?;
        let loading = provisions.programs.load(program);
        let _excuse = self.family.excuse();
        let loaded = self.member.system.world.wait_outside(loading).await.map_err(|message| {
            self.console.note(&message);
            Errno::Again
        });
        loaded?.ok_or(Errno::Noexec)
    }
}
