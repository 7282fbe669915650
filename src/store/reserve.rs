//! Room that is set aside, since even deleting takes some. Records may draw on it when the disk is
//! full. Until it is whole again, nothing else may be written.

use std::io::{self, Write};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use cap_std::fs::{Dir, OpenOptions};
use parking_lot::Mutex;

use super::is_full;

const NAME: &str = "reserve";
const SIZE: u64 = 4 << 20;
const SLICE: u64 = 128 << 10;

pub(super) struct Reserve {
    /// A temporary store has none.
    folder: Option<Dir>,
    is_whole: Mutex<bool>,
    /// A write has failed for want of room since this was last cleared.
    pub was_full: AtomicBool,
}

impl Reserve {
    pub fn new(folder: Option<Dir>) -> Self {
        Self { folder, is_whole: Mutex::new(false), was_full: AtomicBool::new(false) }
    }

    /// Tries `write` again, a slice at a time, for as long as it lacks room and there is any to give.
    pub fn drawing_on<T>(&self, mut write: impl FnMut() -> io::Result<T>) -> io::Result<T> {
        loop {
            match self.noting(write()) {
                Err(error) if is_full(&error) && self.give_up_slice().is_some() => {}
                written => return written,
            }
        }
    }

    pub fn sparing<T>(&self, write: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        self.noting(self.refill().and_then(|()| write()))
    }

    fn noting<T>(&self, written: io::Result<T>) -> io::Result<T> {
        written.inspect_err(|error| _ = self.was_full.fetch_or(is_full(error), Relaxed))
    }

    fn give_up_slice(&self) -> Option<()> {
        let mut is_whole = self.is_whole.lock();
        *is_whole = false;
        let file = self.folder.as_ref()?.open_with(NAME, OpenOptions::new().write(true)).ok()?;
        let len = file.metadata().ok()?.len();
        file.set_len(len.saturating_sub(SLICE)).ok().filter(|()| len > 0)
    }

    fn refill(&self) -> io::Result<()> {
        let mut is_whole = self.is_whole.lock();
        if let (Some(folder), false) = (&self.folder, *is_whole) {
            let mut file = folder.open_with(NAME, OpenOptions::new().create(true).append(true))?;
            file.write_all(&vec![0; SIZE.saturating_sub(file.metadata()?.len()) as usize])?;
            *is_whole = true;
        }
        Ok(())
    }
}
