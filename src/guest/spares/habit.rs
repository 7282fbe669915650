//! Takes, ahead of a cell that uses some library, the page faults that such cells have in common.

use std::hint::black_box;

use super::REHEARSAL_TIMEOUT;
use crate::guest::Interpreter;
use crate::guest::messages::{Cell, Reply};
use crate::guest::pagemap::Touched;

const PAGES_PER_TURN: usize = 1024;

/// The pages are learnt from a sample of our own, so that no sandbox's timing tells of another's code.
pub struct Habit {
    /// A cell that has any of these is taken to use the library.
    pub signs: &'static [&'static str],
    pub sample: &'static str,
}

impl Habit {
    pub(super) fn is_shown_by(&self, code: &str) -> bool {
        self.signs.iter().any(|sign| code.contains(sign))
    }

    pub(super) fn as_cell(&self) -> Reply {
        Reply::Cell(Cell {
            code: self.sample.into(),
            is_typescript: false,
            script: None,
            args: Vec::new(),
            fresh: Some(Vec::new()),
            copied: None,
            last: false,
            has_stdin: false,
            timeout: REHEARSAL_TIMEOUT.as_secs_f64(),
            environment: Vec::new(),
            as_data: false,
        })
    }
}

impl Interpreter {
    /// It changes no byte.
    pub(super) async fn touch(&mut self, Touched { written, read }: &Touched) {
        let (memory, process) = self.memory_and_process();
        // These come first, since a page that has been read takes a second and dearer fault.
        for pages in written.chunks(PAGES_PER_TURN) {
            pages.iter().for_each(|&at| memory[at] |= black_box(0));
            tokio::task::yield_now().await;
        }
        black_box(read.iter().fold(0, |bits, &at| bits | memory[at]));
        process.memory.measure(false);
    }
}
