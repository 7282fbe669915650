//! A shell writes its own state, so that is untrusted too.

use std::collections::BTreeMap;

use bytes::Bytes;

use super::sandbox::{Kit, Sandbox};
use crate::guest::console::Console;
use crate::guest::files::Kind;
use crate::guest::shell_state::StateReader;
use crate::guest::{Descriptors, ShellState};
use crate::vfs::Quota;
use crate::vfs::fuzz::{campaign, mutate_bytes};

const WRITTEN: &[u8] = b"declare -x A=$'b'\ndeclare -a OWN=()\ndeclare -r UID=0\n\0cd /tmp\n\0";

fn fuzz(cases: u64) {
    let kit = Kit::new();
    let tally = campaign(cases, 4 << 20, move |random, tally| {
        let sandbox = Sandbox::new(&kit, kit.tree(Quota::default()), false);
        let variables = |name: &str| BTreeMap::from([(name.to_owned(), "'\n\\".to_owned())]);
        // A new shell's, or one from the store.
        let mut saved = Vec::new();
        if random.bool() {
            saved.extend(WRITTEN);
            mutate_bytes(&mut saved, random);
        }
        let mut state = ShellState(saved.into());
        for _ in 0..4 {
            let before = Bytes::clone(&state.0);
            let (mut cell, arguments) =
                state.begin_cell("code".into(), &mut variables("A"), variables("OWN"));
            // A NUL would split one, and the next would then be run as code.
            assert!(!arguments.concat().contains(&0));

            let mut open = Descriptors::at_home(&sandbox.system);
            let reader = StateReader::new(&sandbox.system, &mut open, &mut cell);
            let Kind::Pipe(end) = &open.get(open.numbers().next().unwrap()).unwrap().kind else {
                panic!("it has no pipe")
            };
            let mut written = WRITTEN.to_vec();
            mutate_bytes(&mut written, random);
            end.write(&written);
            StateReader::finish(reader, &Console::default());

            state = cell.state;
            tally.count("keep", state.0 != before);
            assert!(state.0.len() <= before.len() + written.len() + 100);
            state.export(&variables("B"));
        }
        sandbox.end();
    });
    tally.assert_both_outcomes(&["keep"]);
}

#[test]
fn forged_shell_states() {
    fuzz(1500);
}

#[test]
#[ignore = "long"]
fn forged_shell_states_at_length() {
    fuzz(20_000);
}
