//! The server's end.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Lines, Write};
use std::path::{Path, PathBuf};
use std::process::{ChildStdin, ChildStdout, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::{Condvar, Mutex, MutexGuard};
use wasmtime::error::Context;
use wasmtime::{Error, Result};

use super::{Reply, Request, Saved};
use crate::cli::logs;
use crate::guest::Metering;
use crate::setup::{Runtime, SetupHelper};
use crate::store::{Blob, Parcel};

const GONE: &str = "the process that sets runtimes up has ended; restart belljar";
const UNPACKING: &str = "unpacking";

struct Client {
    requests: Mutex<ChildStdin>,
    next_id: AtomicU64,
    inbox: Mutex<Inbox>,
    inbox_changed: Condvar,
    data: PathBuf,
}

struct Inbox {
    /// None while a caller is reading.
    replies: Option<Lines<BufReader<ChildStdout>>>,
    unclaimed: HashMap<u64, Reply>,
}

impl SetupHelper {
    /// Starts `binary`, which is a `belljar` of this version, to build into `cache`. It ends with
    /// the last clone of this. Saved runtimes pass through `data`, which is a folder.
    ///
    /// # Errors
    /// If it cannot be started.
    pub fn start(binary: &Path, cache: &Path, data: &Path) -> io::Result<Self> {
        let mut command = Command::new(binary);
        command.args(["setup-helper", "--log-format", logs::format().name(), "--cache"]).arg(cache);
        let process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let (requests, replies) = process.stdin.zip(process.stdout).expect("both are piped");
        let replies = Some(BufReader::new(replies).lines());
        let client = Client {
            requests: requests.into(),
            next_id: 0.into(),
            inbox: Inbox { replies, unclaimed: HashMap::new() }.into(),
            inbox_changed: Condvar::new(),
            data: data.into(),
        };
        Ok(Self(Arc::new(move |runtime, metering, saved| client.build(runtime, metering, saved))))
    }
}

impl Client {
    fn build(&self, runtime: Runtime, metering: Metering, saved: Option<&Blob>) -> Result<()> {
        let (id, seeded) = (self.next_id.fetch_add(1, Relaxed), metering == Metering::Fuel);
        let request = Request { id, runtime: runtime.name().into(), seeded, saved: None };
        match saved {
            Some(saved) => self.send_with(request, saved)?,
            None => self.send(&request, Vec::new())?,
        }
        self.reply_to(id)?.failure.map_or(Ok(()), |failure| Err(Error::msg(failure)))
    }

    fn send_with(&self, request: Request, saved: &Blob) -> Result<()> {
        let (mut listed, mut files) = (Vec::new(), Vec::new());
        for (name, file) in self.unpack(saved)? {
            listed.push((name, file.metadata()?.len()));
            files.push(file);
        }
        let saved = Some(Saved { hash: saved.hash().to_string(), files: listed });
        self.send(&Request { saved, ..request }, files)
    }

    /// The files are open and have no names left, so their room comes back however this ends.
    fn unpack(&self, saved: &Blob) -> io::Result<Vec<(String, File)>> {
        let (lock, folder) = (File::open(&self.data)?, self.data.join(UNPACKING));
        lock.lock()?;
        let _ = fs::remove_dir_all(&folder);
        fs::create_dir(&folder)?;
        let open = |entry: io::Result<fs::DirEntry>| {
            let entry = entry?;
            Ok((entry.file_name().to_string_lossy().into_owned(), File::open(entry.path())?))
        };
        let files =
            Parcel::unpack(saved, &folder).and_then(|()| folder.read_dir()?.map(open).collect());
        fs::remove_dir_all(&folder).and(files)
    }

    fn send(&self, request: &Request, files: Vec<File>) -> Result<()> {
        let mut requests = self.requests.lock();
        writeln!(requests, "{}", serde_json::to_string(request)?).context(GONE)?;
        for mut file in files {
            io::copy(&mut file, &mut *requests).context(GONE)?;
        }
        Ok(())
    }

    /// Callers take turns to read for all, since no thread may start before the server is confined.
    fn reply_to(&self, id: u64) -> Result<Reply> {
        let mut inbox = self.inbox.lock();
        loop {
            if let Some(reply) = inbox.unclaimed.remove(&id) {
                return Ok(reply);
            }
            let Some(mut replies) = inbox.replies.take() else {
                self.inbox_changed.wait(&mut inbox);
                continue;
            };
            let line = MutexGuard::unlocked(&mut inbox, || replies.next());
            inbox.replies = Some(replies);
            self.inbox_changed.notify_all();
            let reply: Reply = serde_json::from_str(&line.context(GONE)??)?;
            inbox.unclaimed.insert(reply.id, reply);
        }
    }
}
