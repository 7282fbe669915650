//! Keeps a few contexts ready, so that a sandbox's first cell does not wait for page faults.
//!
//! Invariant: a spare is a new instance that has run nothing but its driver's rehearsal, and is handed
//! out once.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use wasmtime::Result;

use super::engine::is_any_guest_running;
use super::messages::{Ending, Reply};
use super::{
    Capacity, Deadline, Descriptors, End, Image, Interpreter, Streams, System, World, spawn_soon,
    spawn_what_waits,
};
use crate::vfs::Tree;

const READY: usize = 8;
const LOOK_AGAIN: Duration = Duration::from_millis(2);
const REHEARSAL_TIMEOUT: Duration = Duration::from_mins(1);

pub struct Spares {
    image: Arc<Image>,
    /// Where they wait.
    wings: Arc<System>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    ready: VecDeque<Interpreter>,
    /// As many are kept as have been asked for after the first, so a single run makes none.
    asked: usize,
    is_filling: bool,
}

impl Spares {
    /// The image's driver must know `rehearse`. `tree` is an empty one.
    pub fn new(image: Arc<Image>, tree: Tree, capacity: Arc<Capacity>) -> Arc<Self> {
        let wings =
            System::new(tree, World::new(None), u64::MAX, 0, mpsc::unbounded_channel().0, None);
        wings.memory.count_towards(capacity);
        Arc::new(Self { image, wings, state: Mutex::default() })
    }

    /// As [`Interpreter::start`].
    pub async fn start(self: &Arc<Self>, descriptors: Descriptors) -> Result<Interpreter> {
        let spare = {
            let mut state = self.state.lock();
            state.asked += 1;
            // The newest is likeliest to be in the processor's caches.
            let spare = state.ready.pop_back();
            if self.lacks_any(&state) && !std::mem::replace(&mut state.is_filling, true) {
                spawn_soon(self.clone().fill());
                if state.ready.len() < READY / 2 {
                    spawn_what_waits();
                }
            }
            spare
        };
        match spare {
            Some(spare) => spare.move_to(descriptors),
            None => Interpreter::start(&self.image, descriptors).await,
        }
    }

    fn lacks_any(&self, state: &State) -> bool {
        let memory = &self.wings.memory;
        state.ready.len() + 1 < state.asked.min(READY + 1)
            && memory.load().bytes < memory.capacity().budget() / 64
    }

    async fn fill(self: Arc<Self>) {
        loop {
            // Each page fault interrupts the process's other threads, so both would take twice as long.
            while is_any_guest_running() && self.state.lock().ready.len() >= READY / 2 {
                tokio::time::sleep(LOOK_AGAIN).await;
            }
            let spare = self.rehearsed().await;
            {
                let mut state = self.state.lock();
                let has_failed = spare.is_none();
                state.ready.extend(spare);
                state.is_filling = !has_failed && self.lacks_any(&state);
                if !state.is_filling {
                    return;
                }
            }
            tokio::task::yield_now().await;
        }
    }

    async fn rehearsed(&self) -> Option<Interpreter> {
        let mut spare =
            Interpreter::start(&self.image, Descriptors::at_home(&self.wings)).await.ok()?;
        let deadline = Deadline::new(REHEARSAL_TIMEOUT, CancellationToken::new());
        let outcome = spare.answer(Reply::Rehearse, deadline, Streams::new(None, None, 64)).await;
        let went_well = matches!(outcome.end, End::Reported(Ending { error: None, .. }));
        (went_well && !outcome.interrupted).then_some(spare)
    }
}
