//! Passes a process's output to all who are listening, and keeps the last of it while nobody is.

use std::collections::VecDeque;

use bytes::BytesMut;
use parking_lot::Mutex;
use tokio::sync::mpsc;

use crate::guest::Event;
use crate::sandbox::{Execution, Status};

const UNHEARD: usize = 256 << 10;
/// What keeping a piece costs beside its bytes.
const OVERHEAD: usize = 64;
/// Writes that follow each other are joined until they come to this.
const PIECE: usize = 32 << 10;
/// How many pieces a listener may fall behind before the process waits.
const LEEWAY: usize = 4;

#[derive(Clone)]
pub(crate) enum Heard {
    /// What a listener has missed comes as one batch.
    Output(Vec<Piece>),
    End(Ending),
}

#[derive(Clone)]
pub(crate) struct Piece {
    pub is_stderr: bool,
    pub bytes: BytesMut,
}

#[derive(Clone)]
pub(crate) enum Ending {
    Exited(u8),
    /// By a signal or a fault, which this names.
    Killed(String),
    TimedOut(String),
    /// The host ended it, for this reason.
    Cut(String),
    SandboxEnded,
}

#[derive(Default)]
pub(super) struct Audience(Mutex<State>);

#[derive(Default)]
struct State {
    listeners: Vec<mpsc::Sender<Heard>>,
    unheard: VecDeque<Piece>,
    weight: usize,
    dropped: usize,
    ending: Option<Ending>,
}

impl Ending {
    pub(super) fn of(Execution { status, exit_code, error, .. }: Execution) -> Self {
        match (status, error) {
            (Status::Timeout, Some(error)) => Self::TimedOut(error.message),
            (_, Some(error)) if error.name != "CommandFailed" => Self::Killed(error.message),
            _ => Self::Exited(exit_code),
        }
    }
}

impl Audience {
    pub fn with_listener() -> (Self, mpsc::Receiver<Heard>) {
        let audience = Self::default();
        let heard = audience.join();
        (audience, heard)
    }

    pub fn join(&self) -> mpsc::Receiver<Heard> {
        let ((listener, heard), mut state) = (mpsc::channel(LEEWAY), self.0.lock());
        let missed = state.take_unheard();
        let missed = (!missed.is_empty()).then_some(Heard::Output(missed));
        for message in missed.into_iter().chain(state.ending.clone().map(Heard::End)) {
            let _ = listener.try_send(message);
        }
        state.listeners.retain(|listener| !listener.is_closed());
        if state.ending.is_none() {
            state.listeners.push(listener);
        }
        heard
    }

    pub fn unheard(&self) -> usize {
        self.0.lock().weight
    }

    pub fn trim(&self, most: usize) {
        self.0.lock().trim(most);
    }

    /// Until the process has no more to say.
    pub async fn relay(&self, output: &mut mpsc::Receiver<Event>) {
        let mut events = Vec::new();
        while output.recv_many(&mut events, output.max_capacity()).await > 0 {
            for piece in joined(events.drain(..)) {
                self.tell(piece).await;
            }
        }
    }

    async fn tell(&self, piece: Piece) {
        loop {
            let listeners = {
                let mut state = self.0.lock();
                state.listeners.retain(|listener| !listener.is_closed());
                if state.listeners.is_empty() {
                    return state.keep(piece);
                }
                state.listeners.clone()
            };
            let mut was_heard = false;
            for listener in listeners {
                was_heard |= listener.send(Heard::Output(vec![piece.clone()])).await.is_ok();
            }
            if was_heard {
                return;
            }
        }
    }

    pub async fn end(&self, ending: Ending) {
        let listeners = {
            let mut state = self.0.lock();
            state.ending = Some(ending.clone());
            std::mem::take(&mut state.listeners)
        };
        let end = async |listener: mpsc::Sender<_>| listener.send(Heard::End(ending.clone())).await;
        futures_util::future::join_all(listeners.into_iter().map(end)).await;
    }
}

impl State {
    fn keep(&mut self, piece: Piece) {
        self.weight += OVERHEAD + piece.bytes.len();
        self.unheard.push_back(piece);
        self.trim(UNHEARD);
    }

    fn trim(&mut self, most: usize) {
        while self.weight > most
            && let Some(oldest) = self.unheard.pop_front()
        {
            self.weight -= OVERHEAD + oldest.bytes.len();
            self.dropped += oldest.bytes.len();
        }
    }

    fn take_unheard(&mut self) -> Vec<Piece> {
        let dropped = std::mem::take(&mut self.dropped);
        let note =
            format!("belljar: {dropped} bytes of output were lost while nobody was connected\n");
        let note = (dropped > 0).then(|| Piece { is_stderr: true, bytes: note.as_bytes().into() });
        self.weight = 0;
        note.into_iter().chain(std::mem::take(&mut self.unheard)).collect()
    }
}

fn joined(events: impl Iterator<Item = Event>) -> Vec<Piece> {
    let mut pieces: Vec<Piece> = Vec::new();
    for event in events {
        let (is_stderr, bytes) = match event {
            Event::Stdout(bytes) => (false, bytes),
            Event::Stderr(bytes) => (true, bytes),
            Event::Display(_) => continue,
        };
        match pieces.last_mut() {
            Some(last) if last.is_stderr == is_stderr && last.bytes.len() < PIECE => {
                last.bytes.extend_from_slice(&bytes);
            }
            _ => pieces.push(Piece { is_stderr, bytes: bytes[..].into() }),
        }
    }
    pieces
}
