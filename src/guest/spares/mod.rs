//! Keeps a few contexts ready, so that a sandbox's first cell does not wait for page faults.
//!
//! Invariant: a spare is a new instance that has run nothing but its driver's rehearsal, and is handed
//! out once.

mod habit;

use std::iter::once;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{OnceCell, mpsc};
use tokio_util::sync::CancellationToken;
use wasmtime::Result;

pub use self::habit::Habit;
use super::messages::{Ending, Reply};
use super::pagemap::{Touched, touched_pages};
use super::threads::is_any_guest_running;
use super::{
    Capacity, Deadline, Descriptors, End, Image, Interpreter, Streams, System, World, spawn_soon,
    spawn_what_waits,
};
use crate::vfs::Tree;

/// How many are kept at most, and how much of a node's budget it takes to keep each.
const PLAIN: (u64, u64) = (8, 64 << 20);
const FOR_A_HABIT: (u64, u64) = (2, 1 << 30);

/// Nearer to its limit, a sandbox starts a context afresh, which is stopped if it does not fit.
const ROOM_FOR_A_SPARE: u64 = 2 << 20;

/// A cell may name a library without using it, and the pages then count against its limit for nothing.
/// So they also go only to a sandbox that has no other process.
const LEAST_LIMIT_FOR_A_HABIT: u64 = 256 << 20;

const LOOK_AGAIN: Duration = Duration::from_millis(2);
const REHEARSAL_TIMEOUT: Duration = Duration::from_mins(1);

pub struct Spares {
    image: Arc<Image>,
    /// Where they wait.
    wings: Arc<System>,
    /// The plain ones are last.
    racks: Vec<Rack>,
    is_filling: Mutex<bool>,
}

struct Rack {
    habit: Option<&'static Habit>,
    /// By that habit's sample.
    touched: OnceCell<Option<Touched>>,
    most: usize,
    stock: Mutex<Stock>,
}

#[derive(Default)]
struct Stock {
    /// The newest is taken first, since it is likeliest to be in the processor's caches.
    ready: Vec<Interpreter>,
    /// As many are kept as have been asked for after the first, so a single run makes none.
    asked: usize,
}

impl Rack {
    fn new(habit: Option<&'static Habit>, budget: u64) -> Self {
        let (most, budget_for_each) = if habit.is_some() { FOR_A_HABIT } else { PLAIN };
        let most = most.min(budget / budget_for_each) as usize;
        Self { habit, touched: OnceCell::new(), most, stock: Mutex::default() }
    }

    fn take(&self) -> Option<Interpreter> {
        let mut stock = self.stock.lock();
        stock.asked += 1;
        stock.ready.pop()
    }

    fn lacks_any(&self) -> bool {
        let stock = self.stock.lock();
        stock.ready.len() < stock.asked.saturating_sub(1).min(self.most)
    }

    fn is_running_out(&self) -> bool {
        self.habit.is_none() && self.stock.lock().ready.len() < self.most / 2 && self.lacks_any()
    }
}

impl Spares {
    /// The image's driver must know `rehearse`. `tree` is an empty one.
    pub fn new(
        image: Arc<Image>,
        habits: &'static [Habit],
        tree: Tree,
        capacity: Arc<Capacity>,
    ) -> Arc<Self> {
        let wings =
            System::new(tree, World::new(None), u64::MAX, 0, mpsc::unbounded_channel().0, None);
        let rack = |habit| Rack::new(habit, capacity.budget());
        let racks = habits.iter().map(Some).chain(once(None)).map(rack).collect();
        wings.memory.count_towards(capacity);
        Arc::new(Self { image, wings, racks, is_filling: Mutex::new(false) })
    }

    /// As [`Interpreter::start`], for a context whose first cell is `code`.
    pub async fn start(
        self: &Arc<Self>,
        descriptors: Descriptors,
        code: &str,
    ) -> Result<Interpreter> {
        let memory = &descriptors.system().memory;
        let has_room = memory.used() == 0 && memory.limit() >= LEAST_LIMIT_FOR_A_HABIT;
        let suits = |rack: &Rack| rack.habit.is_none_or(|it| has_room && it.is_shown_by(code));
        let fits = memory.used() + ROOM_FOR_A_SPARE <= memory.limit();
        let spare = self.racks.iter().filter(|rack| fits && suits(rack)).find_map(Rack::take);
        if self.next_to_fill().is_some() && !std::mem::replace(&mut *self.is_filling.lock(), true) {
            spawn_soon(self.clone().fill());
            if self.racks.iter().any(Rack::is_running_out) {
                spawn_what_waits();
            }
        }
        match spare {
            Some(spare) => spare.move_to(descriptors),
            None => Interpreter::start(&self.image, descriptors).await,
        }
    }

    fn next_to_fill(&self) -> Option<&Rack> {
        self.racks.iter().rev().find(|rack| rack.lacks_any())
    }

    async fn fill(self: Arc<Self>) {
        loop {
            let rack = {
                let mut is_filling = self.is_filling.lock();
                let Some(rack) = self.next_to_fill() else { return *is_filling = false };
                rack
            };
            // Each page fault interrupts the process's other threads, so both would take twice as long.
            if is_any_guest_running() && !rack.is_running_out() {
                tokio::time::sleep(LOOK_AGAIN).await;
                continue;
            }
            let Some(spare) = self.make_for(rack).await else {
                return *self.is_filling.lock() = false;
            };
            rack.stock.lock().ready.push(spare);
            tokio::task::yield_now().await;
        }
    }

    async fn make_for(&self, rack: &Rack) -> Option<Interpreter> {
        let mut spare = self.rehearsed().await?;
        if let Some(habit) = rack.habit
            && let Some(touched) = rack.touched.get_or_init(|| self.learn(habit)).await
        {
            spare.touch(touched).await;
        }
        Some(spare)
    }

    async fn rehearsed(&self) -> Option<Interpreter> {
        let spare =
            Interpreter::start(&self.image, Descriptors::at_home(&self.wings)).await.ok()?;
        after(spare, Reply::Rehearse).await
    }

    /// The context that runs the sample is not handed out.
    async fn learn(&self, habit: &Habit) -> Option<Touched> {
        let mut learner = after(self.rehearsed().await?, habit.as_cell()).await?;
        touched_pages(&learner.memory_and_process().0[..self.image.memory_len])
    }
}

/// None unless the work went well.
async fn after(mut context: Interpreter, work: Reply) -> Option<Interpreter> {
    let deadline = Deadline::new(REHEARSAL_TIMEOUT, CancellationToken::new());
    let outcome = context.answer(work, deadline, Streams::new(None, None, 64)).await;
    let went_well = matches!(outcome.end, End::Reported(Ending { error: None, .. }));
    (went_well && !outcome.interrupted).then_some(context)
}
