//! Holds a sandbox's processes, together, to its memory limit.
//!
//! Growth is asked for, so it is counted exactly and can be refused. Pages of the image and of
//! the native stack become a process's own just by being written to, so they are measured.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use wasmtime::ResourceLimiter;

use super::engine::WASM_STACK;
use super::system::Member;

/// Kept back from cells, so that running out can be reported and the next cell can free memory.
const RESERVE: u64 = 32 << 20;

/// Processor time between measurements. A guest can write to some tens of megabytes in it.
const MEASURE_EVERY: Duration = Duration::from_millis(20);

pub struct MemoryBudget {
    limit: u64,
    used: AtomicU64,
}

impl MemoryBudget {
    pub fn new(limit: u64) -> Arc<Self> {
        Arc::new(Self { limit, used: AtomicU64::new(0) })
    }

    pub fn limit(&self) -> u64 {
        self.limit
    }

    pub fn used(&self) -> u64 {
        self.used.load(Relaxed)
    }

    /// Counts memory that the host holds for guests, if it fits.
    pub(super) fn charge(self: &Arc<Self>, bytes: u64) -> Option<Charge> {
        let fits = self.used.fetch_add(bytes, Relaxed) + bytes <= self.limit;
        Some(Charge(self.clone(), bytes)).filter(|_| fits)
    }
}

pub(super) struct Charge(Arc<MemoryBudget>, u64);

impl Drop for Charge {
    fn drop(&mut self) {
        self.0.used.fetch_sub(self.1, Relaxed);
    }
}

/// One process's part of the budget.
pub(super) struct MemoryShare {
    budget: Arc<MemoryBudget>,
    /// `grown` and `written` together, for the process table.
    shown: Arc<AtomicU64>,
    /// The total that growth may reach, or `None` while the image is being mapped.
    ceiling: Option<u64>,
    grown: u64,
    /// Growth has been refused since this was last looked at.
    refused: bool,
    written: u64,
    measured_at: Option<Duration>,
    /// Host addresses.
    pub image: Range<usize>,
    stack: Range<usize>,
}

impl MemoryShare {
    pub fn new(member: &Member) -> Self {
        let (image, stack) = (0..0, 0..0);
        Self {
            budget: member.system.memory.clone(),
            shown: member.memory.clone(),
            ceiling: None,
            grown: 0,
            refused: false,
            written: 0,
            measured_at: None,
            image,
            stack,
        }
    }

    /// Lets one call into the guest take all but the reserve, or else half of what is left.
    pub fn release_spare(&mut self) {
        let limit = self.budget.limit;
        let left = limit.saturating_sub(self.budget.used());
        self.ceiling = Some(limit - RESERVE.min(limit / 4).min(left / 2));
    }

    /// It ran out again with the reserve all but spent, so it may not be able to run even a cell
    /// that frees memory.
    pub fn is_stuck(&mut self) -> bool {
        std::mem::take(&mut self.refused) && self.budget.used() + (512 << 10) > self.budget.limit
    }

    /// To be called on the guest's stack, near its top.
    pub fn locate_stack(&mut self) {
        let here = std::ptr::from_ref(&std::hint::black_box(WASM_STACK)).addr();
        self.stack = here.saturating_sub(WASM_STACK)..here;
    }

    /// A forked process gets its stack and data written for it, before it has run long enough to be
    /// measured. Says whether they fit.
    pub fn add_copied(&mut self, bytes: u64) -> bool {
        self.written += bytes;
        self.budget.used.fetch_add(bytes, Relaxed) + bytes <= self.budget.limit
    }

    /// Measures written pages if that is due, and says whether they took the sandbox past its limit.
    pub fn overdrawn(&mut self, cpu_time: Duration) -> bool {
        let ran_long = cpu_time >= self.measured_at.unwrap_or_default() + MEASURE_EVERY;
        if !ran_long && self.measured_at.is_some() {
            return false;
        }
        self.measured_at = Some(cpu_time);
        let before = self.written;
        self.measure(ran_long);
        self.written > before && self.budget.used() > self.budget.limit
    }

    fn measure(&mut self, with_stack: bool) {
        let stack = if with_stack { own_bytes(&self.stack) } else { 0 };
        let before = std::mem::replace(&mut self.written, own_bytes(&self.image) + stack);
        self.budget.used.fetch_add(self.written, Relaxed);
        self.budget.used.fetch_sub(before, Relaxed);
        self.shown.store(self.grown + self.written, Relaxed);
    }
}

impl Drop for MemoryShare {
    fn drop(&mut self) {
        self.budget.used.fetch_sub(self.grown + self.written, Relaxed);
    }
}

impl ResourceLimiter for MemoryShare {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        _maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        let Some(ceiling) = self.ceiling else { return Ok(true) };
        let growth = (desired - current) as u64;
        // Near the limit, a stale measurement would allow growth for which the guest is later killed.
        let is_near = self.budget.used() + growth + RESERVE * 2 > ceiling;
        if is_near && (self.grown + growth) >> 21 != self.grown >> 21 {
            self.measure(true);
        }
        let fits = desired as u64 <= 1 << 32 && self.budget.used() + growth <= ceiling;
        self.refused |= !fits;
        if fits {
            self.grown += growth;
            self.budget.used.fetch_add(growth, Relaxed);
            self.shown.store(self.grown + self.written, Relaxed);
        }
        Ok(fits)
    }

    fn table_growing(&mut self, _: usize, _: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        Ok(self.ceiling.is_none())
    }
}

/// How much of a range this process does not share. Where the kernel will not say, all of it.
fn own_bytes(range: &Range<usize>) -> u64 {
    let mut bytes = 0;
    pagemap::each_own_page(range, |page| bytes += page.len()).map_or(range.len(), |()| bytes) as u64
}

/// The pages of a guest's memory that it may have written to.
pub(super) fn own_pages(memory: &[u8]) -> Vec<Range<usize>> {
    let (start, size) = (memory.as_ptr().addr(), rustix::param::page_size());
    let mut pages = Vec::new();
    let note = |page: Range<usize>| pages.push(page.start - start..page.end - start);
    match pagemap::each_own_page(&(start..start + memory.len()), note) {
        Some(()) => pages,
        None => (0..memory.len()).step_by(size).map(|at| at..at + size).collect(),
    }
}

mod pagemap {
    use std::fs::File;
    use std::ops::Range;
    use std::os::unix::fs::FileExt;
    use std::sync::LazyLock;

    const PRESENT: u64 = 1 << 63;
    const SWAPPED: u64 = 1 << 62;
    const FILE_BACKED: u64 = 1 << 61;

    static PAGEMAP: LazyLock<Option<File>> =
        LazyLock::new(|| File::open("/proc/self/pagemap").ok());

    pub fn each_own_page(range: &Range<usize>, mut visit: impl FnMut(Range<usize>)) -> Option<()> {
        let page = rustix::param::page_size();
        let mut buffer = [[0; 8]; 2048];
        let (mut next, end) = (range.start / page, range.end.div_ceil(page));
        while next < end {
            let entries = &mut buffer[..(end - next).min(2048)];
            PAGEMAP.as_ref()?.read_exact_at(entries.as_flattened_mut(), next as u64 * 8).ok()?;
            for (number, flags) in (next..).zip(entries.iter().map(|it| u64::from_ne_bytes(*it))) {
                if flags & (PRESENT | SWAPPED) != 0 && flags & FILE_BACKED == 0 {
                    visit(number * page..(number + 1) * page);
                }
            }
            next += entries.len();
        }
        Some(())
    }
}
