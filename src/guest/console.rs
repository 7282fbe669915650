//! A call's standard streams, which all the processes that it starts share.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, ReadBuf};
use tokio::sync::mpsc;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::capture::{DisplayCapture, StreamCapture};
use super::{Load, MemoryBudget, MimeBundle};

const INPUT_BLOCK: usize = 1 << 16;

/// What a cell reads as its standard input.
pub type Stdin = Pin<Box<dyn AsyncRead + Send>>;

/// Output as it happens. `limits.output` does not cut it.
#[derive(Debug, Clone)]
pub enum Event {
    /// May end inside a character.
    Stdout(Bytes),
    /// May end inside a character.
    Stderr(Bytes),
    /// A figure, or something passed to `display()`.
    Display(MimeBundle),
}

/// Is shown all of a cell's output as it happens. It is called on the guest's thread, so must not block.
pub trait Observer: Send + Sync {
    /// The bytes may end inside a character.
    fn stdout(&self, bytes: &[u8]);
    /// The bytes may end inside a character.
    fn stderr(&self, bytes: &[u8]);
    /// A figure, or something passed to `display()`.
    fn display(&self, bundle: &MimeBundle);
}

#[derive(Clone, Copy, PartialEq)]
pub enum Stream {
    Input,
    Output,
    Errors,
}

pub struct Streams {
    stdin: Option<Stdin>,
    unread: Bytes,
    /// The start of a block that [`Console::poll_whole_block`] is waiting for.
    arriving: Vec<u8>,
    events: Option<mpsc::Sender<Event>>,
    pub(super) observer: Option<Arc<dyn Observer>>,
    /// Lines of ours that `events` has had no room for.
    unsent_notes: Vec<u8>,
    ended: DropGuard,
    stdout: StreamCapture,
    stderr: StreamCapture,
    pub(super) displays: DisplayCapture,
    held: Option<Held>,
}

/// What the captures take of the node's memory.
struct Held(Arc<MemoryBudget>, Load);

impl Held {
    fn set(&mut self, bytes: usize) {
        // In steps, so that most writes need not tell the node.
        let load = Load { bytes: (bytes >> 16 << 16) as u64, mappings: 0 };
        if load != self.1 {
            self.0.report(std::mem::replace(&mut self.1, load), load);
        }
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.set(0);
    }
}

/// What a call wrote and showed, cut to its limit.
pub struct Output {
    pub stdout: String,
    pub stderr: String,
    pub displays: Vec<MimeBundle>,
    pub truncated: bool,
    /// For a caller that is watching, once it has room.
    pub unsent_notes: Option<Event>,
}

fn line_of_ours(text: &str) -> String {
    format!("belljar: {text}\n")
}

impl Output {
    /// [`Streams::note`] for a call that has ended.
    pub fn note(&mut self, text: &str) {
        let line = line_of_ours(text);
        self.stderr += &line;
        let earlier =
            if let Some(Event::Stderr(notes)) = &self.unsent_notes { &notes[..] } else { &[] };
        self.unsent_notes = Some(Event::Stderr([earlier, line.as_bytes()].concat().into()));
    }
}

impl Streams {
    pub fn new(stdin: Option<Stdin>, events: Option<mpsc::Sender<Event>>, limit: usize) -> Self {
        Self {
            stdin,
            unread: Bytes::new(),
            arriving: Vec::new(),
            events,
            observer: None,
            unsent_notes: Vec::new(),
            ended: CancellationToken::new().drop_guard(),
            stdout: StreamCapture::new(limit),
            stderr: StreamCapture::new(limit),
            displays: DisplayCapture::new(limit),
            held: None,
        }
    }

    pub fn counted_in(self, memory: Arc<MemoryBudget>) -> Self {
        Self { held: Some(Held(memory, Load::default())), ..self }
    }

    pub fn observed_by(self, observer: Option<Arc<dyn Observer>>) -> Self {
        Self { observer, ..self }
    }

    /// For a caller that takes output as events. `limit` is then only for the value and the error.
    pub fn keep_only_values(&mut self, limit: usize) {
        const NOTES: usize = 4096;
        (self.stdout, self.stderr) = (StreamCapture::new(NOTES), StreamCapture::new(NOTES));
        self.displays = DisplayCapture::new(limit);
        self.displays.keeps_displays = false;
    }

    pub(super) fn has_stdin(&self) -> bool {
        self.stdin.is_some()
    }

    /// Where events go, and what says that the call has ended.
    pub(super) fn watcher(&self) -> Option<(mpsc::Sender<Event>, CancellationToken)> {
        Some((self.events.clone()?, self.ended.token().clone()))
    }

    pub(super) fn give_up_on_watcher(&mut self) {
        self.displays.truncated |= self.events.take().is_some_and(|events| !events.is_closed());
    }

    /// Keeps the bytes, and gives the event for them if the caller is watching.
    pub(super) fn write(&mut self, stream: Stream, bytes: &[u8]) -> Option<Event> {
        let (capture, event): (_, fn(Bytes) -> Event) = match stream {
            Stream::Errors => (&mut self.stderr, Event::Stderr),
            _ => (&mut self.stdout, Event::Stdout),
        };
        capture.push(bytes);
        match &self.observer {
            Some(observer) if stream == Stream::Errors => observer.stderr(bytes),
            Some(observer) => observer.stdout(bytes),
            None => {}
        }
        self.events.as_ref().map(|_| event(Bytes::copy_from_slice(bytes)))
    }

    /// Adds a line of ours to standard error. A caller that has no room for it gets it later.
    pub fn note(&mut self, text: &str) {
        let line = line_of_ours(text);
        self.stderr.push(line.as_bytes());
        self.observer.as_ref().inspect(|observer| observer.stderr(line.as_bytes()));
        let Some(events) = &self.events else { return };
        // Any more are left out, and then `truncated` is set however slow the caller is.
        if self.unsent_notes.len() <= self.stderr.limit {
            self.unsent_notes.extend(line.bytes());
        }
        if let Ok(room) = events.try_reserve() {
            room.send(Event::Stderr(std::mem::take(&mut self.unsent_notes).into()));
        }
    }

    pub(super) fn take_unsent_notes(&mut self) -> Option<Event> {
        let notes = std::mem::take(&mut self.unsent_notes);
        (self.events.is_some() && !notes.is_empty()).then(|| Event::Stderr(notes.into()))
    }

    /// Gives how much input can be read now, which is 0 only at its end.
    fn poll_input(&mut self, context: &mut Context<'_>) -> Poll<std::io::Result<usize>> {
        if self.unread.is_empty() {
            ready!(self.poll_arrival(context))?;
            self.unread = std::mem::take(&mut self.arriving).into();
        }
        Poll::Ready(Ok(self.unread.len()))
    }

    fn poll_whole_block(&mut self, context: &mut Context<'_>) -> Poll<std::io::Result<()>> {
        if self.unread.is_empty() {
            while self.arriving.len() < INPUT_BLOCK && ready!(self.poll_arrival(context))? > 0 {}
            self.stdin.take_if(|_| self.arriving.len() < INPUT_BLOCK);
            self.unread = std::mem::take(&mut self.arriving).into();
        }
        Poll::Ready(Ok(()))
    }

    /// Gives how much more has arrived.
    fn poll_arrival(&mut self, context: &mut Context<'_>) -> Poll<std::io::Result<usize>> {
        let Some(stdin) = &mut self.stdin else { return Poll::Ready(Ok(0)) };
        let mut buffer = vec![0; INPUT_BLOCK - self.arriving.len()];
        let mut filled = ReadBuf::new(&mut buffer);
        ready!(stdin.as_mut().poll_read(context, &mut filled))?;
        self.arriving.extend(filled.filled());
        Poll::Ready(Ok(filled.filled().len()))
    }
}

/// Between calls there is no input, and output is dropped.
#[derive(Clone, Default)]
pub struct Console(Arc<Mutex<Option<Streams>>>);

impl Console {
    pub fn attach(&self, streams: Streams) {
        *self.0.lock() = Some(streams);
    }

    pub fn detach(&self) -> Output {
        let mut streams = self.0.lock().take().expect("a call attaches its streams first");
        let unsent_notes = streams.take_unsent_notes();
        let Streams { stdout, stderr, displays, .. } = streams;
        Output {
            truncated: stdout.truncated() || stderr.truncated() || displays.truncated,
            stdout: stdout.into_text(),
            stderr: stderr.into_text(),
            displays: displays.into_bundles(),
            unsent_notes,
        }
    }

    pub fn with<T>(&self, action: impl FnOnce(&mut Streams) -> T) -> Option<T> {
        let mut streams = self.0.lock();
        let streams = streams.as_mut()?;
        let result = action(streams);
        let bytes = streams.stdout.weight() + streams.stderr.weight() + streams.displays.weight;
        streams.held.iter_mut().for_each(|held| held.set(bytes));
        Some(result)
    }

    pub fn note(&self, text: &str) {
        self.with(|streams| streams.note(text));
    }

    pub fn poll_input(&self, context: &mut Context<'_>) -> Poll<std::io::Result<usize>> {
        self.with(|streams| streams.poll_input(context)).unwrap_or(Poll::Ready(Ok(0)))
    }

    /// Ready when there is unread input, which comes only in whole blocks, or at its end.
    pub fn poll_whole_block(&self, context: &mut Context<'_>) -> Poll<std::io::Result<()>> {
        self.with(|streams| streams.poll_whole_block(context)).unwrap_or(Poll::Ready(Ok(())))
    }

    /// Takes what input has arrived, without waiting.
    pub fn read(&self, buffer: &mut [u8]) -> usize {
        let take = |streams: &mut Streams| {
            let len = buffer.len().min(streams.unread.len());
            buffer[..len].copy_from_slice(&streams.unread.split_to(len));
            len
        };
        self.with(take).unwrap_or(0)
    }
}
