//! The threads that run guests, how sandboxes share them, and the tick that ends each turn.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::task::Poll;
use std::thread::Thread;
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use parking_lot::{Mutex, MutexGuard};
use tokio::runtime::Handle;

use super::Metering;

/// How long a guest runs before it checks its deadline and lets others run.
pub(super) const TIME_SLICE: Duration = Duration::from_millis(5);

/// For one turn, which may have been long only because the whole process was held up.
const MOST_OWED: Duration = Duration::from_millis(200);

/// Guests have threads of their own, so that busy ones never stall the API.
pub fn executor() -> &'static tokio::runtime::Runtime {
    static EXECUTOR: LazyLock<tokio::runtime::Runtime> = LazyLock::new(|| {
        tokio::runtime::Builder::new_multi_thread()
            .thread_name("belljar-guest")
            .enable_time()
            // A task runs for a whole time slice, so look for timers and new work after each.
            .event_interval(1)
            .global_queue_interval(1)
            .build()
            .expect("the guests' threads start")
    });
    &EXECUTOR
}

/// Makes a sandbox's task sit out a turn for each time slice that it has taken beyond its one, as it
/// does with several busy processes. While no other is waiting, that costs nothing.
pub async fn in_fair_turns<T>(work: impl Future<Output = T>) -> T {
    let (mut work, mut owed) = (pin!(work), Duration::ZERO);
    poll_fn(|context| {
        if let Some(rest) = owed.checked_sub(TIME_SLICE) {
            owed = rest;
            context.waker().wake_by_ref();
            return Poll::Pending;
        }
        let started = Instant::now();
        let poll = work.as_mut().poll(context);
        owed += started.elapsed().saturating_sub(TIME_SLICE).min(MOST_OWED);
        poll
    })
    .await
}

static WAITING: Mutex<Vec<BoxFuture<'static, ()>>> = Mutex::new(Vec::new());

/// Spawns `task` at the next tick, or at [`spawn_what_waits`]. Waking a thread for it now would take
/// a good part of the time that a new sandbox's first cell does.
pub fn spawn_soon(task: impl Future<Output = ()> + Send + 'static) {
    WAITING.lock().push(Box::pin(task));
    keep_ticking();
}

pub fn spawn_what_waits() {
    let tasks = std::mem::take(&mut *WAITING.lock());
    tasks.into_iter().for_each(|task| drop(executor().spawn(task)));
}

fn keep_ticking() {
    HAS_RUN.store(true, Ordering::SeqCst);
    TICKER.unpark();
}

static RUNNING: AtomicUsize = AtomicUsize::new(0);

/// Set by each run, and cleared by each tick.
static HAS_RUN: AtomicBool = AtomicBool::new(false);

/// How many ticks go on after the last run, since waking their thread would hold the next one up.
const IDLE_TICKS: u32 = 20;

static TICKER: LazyLock<Thread> = LazyLock::new(|| {
    let tick = || {
        let mut idle_ticks = 0;
        loop {
            let is_busy = HAS_RUN.swap(false, Ordering::SeqCst) || is_any_guest_running();
            idle_ticks = if is_busy { 0 } else { idle_ticks + 1 };
            // An `unpark` since the last time ends this at once.
            if idle_ticks > IDLE_TICKS {
                std::thread::park();
            }
            std::thread::sleep(TIME_SLICE);
            Metering::Off.engine().increment_epoch();
            spawn_what_waits();
            // This wakes another of its threads, which sees to its sockets meanwhile.
            if let Some(Lender(Some(runtime))) = &*LENDER.lock() {
                runtime.spawn(async {});
            }
        }
    };
    let builder = std::thread::Builder::new().name("belljar-tick".into());
    builder.spawn(tick).expect("the ticking thread starts").thread().clone()
});

pub(super) fn is_any_guest_running() -> bool {
    RUNNING.load(Ordering::SeqCst) > 0
}

/// The runtime, if any, whose thread [`on_this_thread`] has.
struct Lender(Option<Handle>);

static LENDER: Mutex<Option<Lender>> = Mutex::new(None);

/// Runs a guest's `turn` here, but only while no other is running, so that guests never have more
/// than one of a caller's threads. It must not panic.
pub fn on_this_thread<T>(turn: impl FnOnce() -> T) -> Option<T> {
    let mut lender = LENDER.lock();
    if lender.is_some() || is_any_guest_running() {
        return None;
    }
    *lender = Some(Lender(Handle::try_current().ok()));
    let _timers = executor().enter();
    let result = MutexGuard::unlocked(&mut lender, turn);
    *lender = None;
    Some(result)
}

/// Epochs advance only while one of these exists and just after, so a server whose guests all wait sleeps too.
pub(super) struct Ticking(());

impl Ticking {
    pub async fn during<T>(work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        poll_fn(|context| {
            if RUNNING.fetch_add(1, Ordering::SeqCst) == 0 {
                keep_ticking();
            }
            let _ticking = Self(());
            work.as_mut().poll(context)
        })
        .await
    }
}

impl Drop for Ticking {
    fn drop(&mut self) {
        RUNNING.fetch_sub(1, Ordering::SeqCst);
    }
}
