//! Hostile calls and messages, made by real instances in a real sandbox.

mod arguments;
mod bounds;
mod calls;
mod messages;
mod puppet;
mod sandbox;
mod saved;
mod shell;

use fastrand::Rng;

use self::arguments::Arguments;
use self::calls::{CALLS, Expect};
use self::messages::{REQUESTS, tallied_as};
use self::sandbox::{Kit, Sandbox};
use crate::vfs::fuzz::{Tally, campaign, save};
use crate::vfs::{Quota, SavedTree, TarStream};

/// Written files stay in RAM up to 8 MiB, and all else is small.
const MOST_BYTES: usize = 16 << 20;

impl Sandbox {
    /// One call or one message, by any of its processes.
    fn step(&mut self, random: &mut Rng, tally: &mut Tally) {
        self.choose_process(random);
        match random.u8(..3) {
            0 => self.send_any(random, tally),
            _ => self.call_any(random, tally),
        }
    }
}

fn fuzz(cases: u64) {
    let kit = Kit::new();
    let tally = campaign(cases, MOST_BYTES, move |random, tally| {
        let quota = match random.bool() {
            true => Quota { bytes: 100_000, files: 24 },
            false => Quota { bytes: 1 << 40, files: 1000 },
        };
        let mut sandbox = Sandbox::new(&kit, kit.tree(quota), random.bool());
        if random.u8(..8) == 0 {
            sandbox.crowd();
        }
        (0..200).for_each(|_| sandbox.step(random, tally));

        let tree = sandbox.system.tree.lock();
        tree.audit();
        let used = tree.accounts().1;
        assert!(used.bytes <= quota.bytes && used.files <= quota.files, "{used:?}");
        // Whatever a guest can make must pass the checks that a loaded tree is put to.
        let saved = save(&kit.store, |batch| tree.freeze().save(None, batch)).unwrap();
        let loaded = SavedTree::load(saved.root).unwrap();
        let loaded = loaded.thaw(quota, tree.clock().clone(), kit.store.clone());
        assert_eq!(loaded.accounts().1, used);
        TarStream::of_home(loaded).next_piece().unwrap();
        drop(tree);
        sandbox.end();
    });
    for (name, _, expect) in CALLS {
        let outcomes = [*expect != Expect::Success, *expect != Expect::Failure];
        assert_eq!(tally.outcomes(name), outcomes, "whether {name} failed, and succeeded");
    }
    REQUESTS.iter().for_each(|(name, _)| tally.assert_both_outcomes(&[&tallied_as(name)]));
}

#[test]
fn hostile_calls_and_messages() {
    fuzz(300);
}

#[test]
#[ignore = "long"]
fn hostile_calls_and_messages_at_length() {
    fuzz(5000);
}
