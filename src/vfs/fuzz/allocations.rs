//! Measures what one thread allocates. Only the unit tests have this allocator.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::io::Write;

/// A request for more ends the tests at once, before the kernel would end something else.
const ABSURD: usize = 2 << 30;

thread_local! {
    static HELD: Cell<isize> = const { Cell::new(0) };
    static PEAK: Cell<isize> = const { Cell::new(0) };
    pub(super) static SEED: Cell<Option<u64>> = const { Cell::new(None) };
}

/// Also gives the most bytes that `work` held at once.
pub fn peak_during<T>(work: impl FnOnce() -> T) -> (T, usize) {
    let (before, outer) = (HELD.get(), PEAK.replace(HELD.get()));
    let result = work();
    let peak = PEAK.replace(PEAK.get().max(outer));
    (result, peak.abs_diff(before))
}

fn count(freed: usize, taken: usize) {
    if let Some(seed) = SEED.get().filter(|_| taken > ABSURD) {
        let _ = writeln!(std::io::stderr(), "seed {seed} asked for {taken} bytes");
        std::process::abort();
    }
    HELD.set(HELD.get() - freed.cast_signed() + taken.cast_signed());
    PEAK.set(PEAK.get().max(HELD.get()));
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: each call goes unchanged to the system's allocator, and counting allocates nothing.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(0, layout.size());
        // SAFETY: our caller has promised what this needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count(0, layout.size());
        // SAFETY: as above.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        count(layout.size(), size);
        // SAFETY: as above.
        unsafe { System.realloc(pointer, layout, size) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        count(layout.size(), 0);
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}
