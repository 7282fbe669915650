//! Runs a fuzzer's cases, and fails for one that panics, hangs or allocates too much.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Once;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use fastrand::Rng;
use parking_lot::Mutex;

use super::allocations::{SEED, peak_during};

/// Only the patience is timed: a case takes milliseconds.
const PATIENCE: Duration = Duration::from_mins(1);

thread_local! {
    static PANIC: Cell<Option<Panic>> = const { Cell::new(None) };
}

/// Of the threads that all tests share, so it may be blamed on a case of another fuzzer.
static SHARED_PANIC: Mutex<Option<Panic>> = Mutex::new(None);

/// Where, and what it said.
type Panic = (String, String);

/// How often each target refused its input, and how often it accepted it.
#[derive(Debug, Default)]
pub struct Tally(BTreeMap<String, [u64; 2]>);

impl Tally {
    pub fn count(&mut self, target: &str, is_accepted: bool) {
        self.0.entry(target.into()).or_default()[usize::from(is_accepted)] += 1;
    }

    pub fn note<T>(&mut self, target: &str, accepted: Option<T>) -> Option<T> {
        self.count(target, accepted.is_some());
        accepted
    }

    /// Whether it ever refused, and whether it ever accepted.
    pub fn outcomes(&self, target: &str) -> [bool; 2] {
        self.0.get(target).copied().unwrap_or_default().map(|count| count > 0)
    }

    /// A fuzzer that is always refused at the door, or never, tests little.
    #[track_caller]
    pub fn assert_both_outcomes(&self, targets: &[&str]) {
        for target in targets {
            assert_eq!(self.outcomes(target), [true; 2], "{target} in {self:?}");
        }
    }
}

/// The product catches panics, so they are noted as they happen.
fn note_panics() {
    static HOOKED: Once = Once::new();
    HOOKED.call_once(|| {
        let print = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |info| {
            let place = info.location().map(ToString::to_string).unwrap_or_default();
            let panic = (place, info.payload_as_str().unwrap_or_default().to_owned());
            let name = std::thread::current().name().unwrap_or_default().to_owned();
            if SEED.get().is_some() {
                return PANIC.set(PANIC.take().or(Some(panic)));
            }
            if name.starts_with("belljar-") || name.starts_with("tokio-") {
                SHARED_PANIC.lock().get_or_insert(panic);
            }
            print(info);
        }));
    });
}

/// Each case may hold up to `most_bytes` at once. A failure gives the first seed of each fault.
pub fn campaign(
    cases: u64,
    most_bytes: usize,
    mut case: impl FnMut(&mut Rng, &mut Tally) + Send + 'static,
) -> Tally {
    note_panics();
    let first: u64 = std::env::var("BELLJAR_FUZZ_SEED").map_or(0, |seed| seed.parse().unwrap());
    let (begun, seeds) = channel();
    let running = std::thread::spawn(move || {
        let (mut tally, mut faults) = (Tally::default(), BTreeMap::new());
        for seed in first..first + cases {
            begun.send(seed).unwrap();
            SEED.set(Some(seed));
            let run = AssertUnwindSafe(|| case(&mut Rng::with_seed(seed), &mut tally));
            let (_, peak) = peak_during(|| catch_unwind(run));
            SEED.set(None);
            let excess = (peak > most_bytes).then(|| ("memory".into(), format!("{peak} bytes")));
            if let Some((place, message)) = PANIC.take().or(SHARED_PANIC.lock().take()).or(excess) {
                faults.entry(place).or_insert(format!("seed {seed}: {message:.400}"));
            }
        }
        (tally, faults)
    });
    let mut seed = first;
    loop {
        match seeds.recv_timeout(PATIENCE) {
            Ok(next) => seed = next,
            Err(RecvTimeoutError::Timeout) => panic!("seed {seed} hangs"),
            Err(RecvTimeoutError::Disconnected) => break,
        }
    }
    let (tally, faults) = running.join().unwrap();
    assert!(faults.is_empty(), "{faults:#?}");
    println!("{cases} cases from seed {first}, refused and accepted: {:?}", tally.0);
    tally
}

#[test]
fn a_campaign_gives_the_seed_of_a_panic_that_was_caught_and_of_a_large_allocation() {
    let failure = |case: fn(&mut Rng, &mut Tally)| {
        *catch_unwind(|| campaign(1, 1 << 20, case)).unwrap_err().downcast::<String>().unwrap()
    };
    let caught = failure(|_, _| drop(catch_unwind(|| panic!("swallowed"))));
    assert!(caught.contains("seed ") && caught.contains(": swallowed"), "{caught}");
    let large = failure(|_, _| drop(std::hint::black_box(vec![0_u8; 2 << 20])));
    assert!(large.contains("seed ") && large.contains(": 2097152 bytes"), "{large}");
}
