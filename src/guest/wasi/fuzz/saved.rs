//! A context is saved after hostile calls, forged, loaded, and then makes more.

use std::io;

use fastrand::Rng;

use super::MOST_BYTES;
use super::sandbox::{Kit, Sandbox};
use crate::guest::memory::MemoryShare;
use crate::guest::{Interpreter, Loading, Segments, executor};
use crate::store::Blob;
use crate::vfs::fuzz::{Tally, campaign, mutate_bytes, save, unless_damaged};
use crate::vfs::{Clock, Quota, SavedTree};

const QUOTA: Quota = Quota { bytes: 1 << 30, files: 1000 };

/// A saved context, and its files.
pub struct Sample {
    pub root: Blob,
    files: SavedTree,
}

impl Sample {
    /// Of the process that makes the calls.
    pub fn of(kit: &Kit, mut sandbox: Sandbox) -> Self {
        sandbox.puppet();
        let mut process = sandbox.puppets.pop().unwrap().store.into_data();
        process.memory = MemoryShare::new(&process.member);
        let starting = Interpreter::new(&sandbox.image, process, 40 << 20);
        let mut interpreter = executor().block_on(starting).unwrap();
        // More blocks than a short list holds, in several parts.
        let memory = interpreter.memory_and_process().0;
        memory.iter_mut().step_by(2_000_000).for_each(|byte| *byte = 1);
        let saved = save(&kit.store, |batch| {
            let files = sandbox.system.tree.lock().freeze().save(None, batch)?;
            Ok(Self { root: interpreter.save(batch)?.root, files })
        });
        saved.unwrap()
    }

    pub fn sandbox(&self, kit: &Kit, is_seeded: bool) -> Sandbox {
        Sandbox::new(kit, self.files.thaw(QUOTA, Clock::Fixed, kit.store.clone()), is_seeded)
    }
}

impl Sandbox {
    pub fn load(&mut self, kit: &Kit, root: &Blob) -> io::Result<()> {
        let segments = Segments::new(kit.store.clone());
        let mut interpreter =
            Loading::new(&self.system, &segments, "").load(root, &self.image, None)?;
        save(&kit.store, |batch| interpreter.save(batch)).unwrap();
        let mut process = interpreter.store.into_data();
        process.memory = MemoryShare::new(&process.member);
        self.adopt(process);
        Ok(())
    }
}

fn fuzz(cases: u64) {
    let kit = Kit::new();
    let sample = |seed| {
        let (mut random, mut sandbox) =
            (Rng::with_seed(seed), Sandbox::new(&kit, kit.tree(QUOTA), true));
        (0..60).for_each(|_| sandbox.step(&mut random, &mut Tally::default()));
        let sample = Sample::of(&kit, sandbox);
        sample.sandbox(&kit, true).load(&kit, &sample.root).expect("it has not been forged");
        sample
    };
    let samples: Vec<_> = (0..cases.isqrt()).map(sample).collect();
    let tally = campaign(cases, MOST_BYTES, move |random, tally| {
        let sample = random.choice(&samples).unwrap();
        let root =
            save(&kit.store, |batch| sample.root.forged(batch, random, mutate_bytes)).unwrap();
        let mut sandbox = sample.sandbox(&kit, random.bool());
        // A forged value may also name one context twice.
        for _ in 0..random.choice([1, 1, 2]).unwrap() {
            if tally.note("load", unless_damaged(sandbox.load(&kit, &root))).is_some() {
                (0..40).for_each(|_| sandbox.step(random, tally));
            }
        }
        sandbox.end();
    });
    tally.assert_both_outcomes(&["load", "fd_read", "fd_write", "fd_readdir", "wait"]);
}

#[test]
fn forged_contexts() {
    fuzz(600);
}

#[test]
#[ignore = "long"]
fn forged_contexts_at_length() {
    fuzz(8000);
}
