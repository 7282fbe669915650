//! Holds a sandbox's processes, together, to its memory limit.
//!
//! Growth is asked for, so it is counted exactly and can be refused. Pages of the image and of
//! the native stack become a process's own just by being written to, so they are measured.
//!
//! A measurement varies from run to run. So in a seeded sandbox it is kept apart, where no guest can
//! see it, and has a limit of the same size to itself.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use parking_lot::Mutex;

use super::Metering;
use super::capacity::{Capacity, Claim, Load};
use super::cpu::CpuMeter;
use super::engine::WASM_STACK;
use super::pagemap::{own_bytes, own_pages};
use super::system::Member;

/// Kept back from cells, so that running out can be reported and the next cell can free memory.
const RESERVE: u64 = 32 << 20;

/// What a seeded guest is shown in place of a measurement, since no process takes nothing.
const NOMINAL: u64 = 1 << 20;

/// Page faults between measurements. Each may make a page a guest's own.
const MEASURE_AFTER_FAULTS: u64 = 256;

/// And processor time, since a fault may bring a huge page, and not every kernel counts them.
const MEASURE_EVERY: Duration = Duration::from_millis(20);

/// What a process takes of its node beyond its pages, as measured: its mappings, and wasmtime's and
/// the kernel's tables. Those also grow with its image.
const PROCESS: Load = Load { bytes: 192 << 10, mappings: 8 };
const IMAGE_BYTES_FOR_ONE_OF_TABLES: usize = 360;

static NO_NODE: LazyLock<Arc<Capacity>> = LazyLock::new(|| Capacity::new(u64::MAX));

pub struct MemoryBudget {
    limit: u64,
    used: AtomicU64,
    /// In a seeded sandbox, all that is measured.
    apart: Option<AtomicU64>,
    /// The part of `used` that is mapped from saved memory, and has not been written to.
    shared: AtomicU64,
    /// What it takes of its node, and the part of that which its own limit does not cover.
    on_node: Mutex<(Claim, Load)>,
}

impl MemoryBudget {
    pub(super) fn new(limit: u64, metering: Metering) -> Arc<Self> {
        let apart = (metering == Metering::Fuel).then(AtomicU64::default);
        let on_node = Mutex::new((Claim::new(NO_NODE.clone()), Load::default()));
        Arc::new(Self { limit, used: AtomicU64::new(0), apart, shared: AtomicU64::new(0), on_node })
    }

    /// To be called before it has any process. Until then only its own limit holds it.
    pub fn count_towards(&self, capacity: Arc<Capacity>) {
        self.on_node.lock().0 = Claim::new(capacity);
    }

    pub(super) fn capacity(&self) -> Arc<Capacity> {
        self.on_node.lock().0.capacity.clone()
    }

    /// What ending the sandbox's processes would free.
    pub fn load(&self) -> Load {
        self.on_node.lock().0.load()
    }

    /// Tells the node what it now takes, given that its overhead has changed from `old` to `new`.
    pub(super) fn report(&self, old: Load, new: Load) {
        let (claim, overhead) = &mut *self.on_node.lock();
        *overhead = overhead.plus(new).minus(old);
        let apart = self.apart.as_ref().map_or(0, |apart| apart.load(Relaxed));
        let bytes = (self.used() + apart).saturating_sub(self.shared.load(Relaxed));
        claim.set(overhead.plus(Load { bytes, mappings: 0 }));
    }

    fn report_pages(&self) {
        self.report(Load::default(), Load::default());
    }

    /// Where measurements count.
    fn measured(&self) -> &AtomicU64 {
        self.apart.as_ref().unwrap_or(&self.used)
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
        self.report_pages();
        Some(Charge(self.clone(), bytes)).filter(|_| fits)
    }
}

pub(super) struct Charge(Arc<MemoryBudget>, u64);

impl Drop for Charge {
    fn drop(&mut self) {
        self.0.used.fetch_sub(self.1, Relaxed);
        self.0.report_pages();
    }
}

/// One process's part of the budget.
pub(super) struct MemoryShare {
    budget: Arc<MemoryBudget>,
    /// What it counts against the limit, for the process table.
    shown: Arc<AtomicU64>,
    /// The total that growth may reach, or `None` while the image is being mapped.
    ceiling: Option<u64>,
    grown: u64,
    /// Growth has been refused since this was last looked at.
    refused: bool,
    written: u64,
    /// By its processor time and its page faults.
    measured_at: Option<(Duration, u64)>,
    /// The size of its linear memory. Any other that grows is the engine's heap of exceptions.
    linear: usize,
    /// In a seeded sandbox, the size of that heap, which a context loses when it is saved.
    exceptions: u64,
    /// Host addresses.
    image: Range<usize>,
    stack: Range<usize>,
    /// The guest addresses that are mapped from saved memory, and their part of the budget's `shared`.
    pub mapped: Vec<Range<usize>>,
    shared: u64,
    overhead: Load,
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
            linear: 0,
            exceptions: 0,
            image,
            stack,
            mapped: Vec::new(),
            shared: 0,
            overhead: Load::default(),
        }
    }

    /// All of the memory that it starts with, which costs only as it is written to.
    pub fn set_image(&mut self, addresses: Range<usize>) {
        (self.linear, self.image) = (addresses.len(), addresses);
        self.show();
    }

    /// For an instance that moves here from another sandbox.
    pub fn take_over(&mut self, old: &Self) {
        (self.linear, self.image, self.stack) = (old.linear, old.image.clone(), old.stack.clone());
        self.measured_at = Some((Duration::ZERO, 0));
        replace_part(self.budget.measured(), &mut self.written, old.written);
        self.grow(old.grown);
        self.show();
    }

    pub fn image_len(&self) -> usize {
        self.image.len()
    }

    /// Counts all past the first `image_len` bytes as growth, as it was when it was saved.
    pub fn count_as_grown(&mut self, image_len: usize) {
        let growth = self.image.len() - image_len;
        self.image.end -= growth;
        self.grow(growth as u64);
        self.measure(false);
        self.measured_at = Some((Duration::ZERO, 0));
    }

    /// A superset of the pages that differ from the image, in no order.
    pub fn pages_unlike_image(&self, memory: &[u8]) -> Vec<Range<usize>> {
        let mut pages = own_pages(memory);
        let size = rustix::param::page_size();
        pages.extend(
            self.mapped.iter().flat_map(|it| it.clone().step_by(size).map(|at| at..at + size)),
        );
        pages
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

    pub fn was_refused_at_once(&self) -> bool {
        self.refused && self.grown == 0
    }

    /// To be called on the guest's stack, near its top.
    pub fn locate_stack(&mut self) {
        let here = std::ptr::from_ref(&std::hint::black_box(WASM_STACK)).addr();
        self.stack = here.saturating_sub(WASM_STACK)..here;
    }

    /// A forked process gets its stack and data written for it, before it has run long enough to be
    /// measured. Says whether they fit.
    pub fn add_copied(&mut self, bytes: u64) -> bool {
        *(if self.budget.apart.is_some() { &mut self.grown } else { &mut self.written }) += bytes;
        let fits = self.budget.used.fetch_add(bytes, Relaxed) + bytes <= self.budget.limit;
        self.show();
        fits
    }

    /// Measures written pages if that is due, and says whether they took the sandbox past its limit.
    pub fn overdrawn(&mut self, cpu: &CpuMeter) -> bool {
        let (cpu_time, faults) = (cpu.total(), cpu.faults());
        let is_recent = |(then, faults_then)| {
            cpu_time < then + MEASURE_EVERY && faults < faults_then + MEASURE_AFTER_FAULTS
        };
        if self.measured_at.is_some_and(is_recent) {
            return false;
        }
        self.measured_at = Some((cpu_time, faults));
        let before = self.written;
        self.measure(cpu_time >= MEASURE_EVERY || faults >= 8 * MEASURE_AFTER_FAULTS);
        self.written > before && self.budget.measured().load(Relaxed) > self.budget.limit
    }

    /// Until its image has been mapped, it is only the host that grows it.
    pub fn is_limited(&self) -> bool {
        self.ceiling.is_some()
    }

    /// Whether the sandbox's limit lets one of its memories go from the one size to the other.
    pub fn may_grow(&mut self, current: usize, desired: usize) -> bool {
        let growth = (desired - current) as u64;
        // Near the limit, a stale measurement would allow growth for which the guest is later killed.
        let is_near = self.budget.used() + growth + RESERVE * 2 > self.ceiling.unwrap_or(u64::MAX);
        if is_near && (self.grown + growth) >> 21 != self.grown >> 21 {
            self.measure(true);
        }
        self.fits(current, desired)
    }

    pub fn grow_if_it_may(&mut self, current: usize, desired: usize) -> bool {
        let (growth, fits) = ((desired - current) as u64, self.fits(current, desired));
        if fits && self.is_kept_apart(current) {
            self.exceptions += growth;
            self.measure(false);
        } else if fits {
            self.linear = if current == self.linear { desired } else { self.linear };
            self.grow(growth);
            self.show();
        }
        fits
    }

    fn fits(&mut self, current: usize, desired: usize) -> bool {
        let growth = (desired - current) as u64;
        if self.is_kept_apart(current) {
            return self.budget.measured().load(Relaxed) + growth <= self.budget.limit;
        }
        let is_within = |ceiling| self.budget.used() + growth <= ceiling;
        let fits = desired as u64 <= 1 << 32 && self.ceiling.is_none_or(is_within);
        self.refused |= !fits;
        fits
    }

    fn is_kept_apart(&self, size_of_memory: usize) -> bool {
        self.budget.apart.is_some() && size_of_memory != self.linear
    }

    pub fn measure(&mut self, with_stack: bool) {
        let stack = if with_stack { own_bytes(&self.stack) } else { 0 };
        let written = own_bytes(&self.image) + stack + self.exceptions;
        replace_part(self.budget.measured(), &mut self.written, written);
        let past_image = self.mapped.iter().map(|range| {
            (self.image.start + range.start).max(self.image.end)..self.image.start + range.end
        });
        let unwritten =
            |range: Range<usize>| (range.len() as u64).saturating_sub(own_bytes(&range));
        replace_part(&self.budget.shared, &mut self.shared, past_image.map(unwritten).sum());
        self.show();
    }

    fn grow(&mut self, bytes: u64) {
        self.grown += bytes;
        self.budget.used.fetch_add(bytes, Relaxed);
    }

    fn show(&mut self) {
        let bytes = (self.image.len() / IMAGE_BYTES_FOR_ONE_OF_TABLES) as u64;
        let overhead = PROCESS.plus(Load { bytes, mappings: 2 * self.mapped.len() as u64 });
        self.budget.report(std::mem::replace(&mut self.overhead, overhead), overhead);
        let written = if self.budget.apart.is_some() { NOMINAL } else { self.written };
        self.shown.store(self.grown + written, Relaxed);
    }
}

fn replace_part(total: &AtomicU64, part: &mut u64, new: u64) {
    total.fetch_add(new, Relaxed);
    total.fetch_sub(std::mem::replace(part, new), Relaxed);
}

impl Drop for MemoryShare {
    fn drop(&mut self) {
        replace_part(&self.budget.used, &mut self.grown, 0);
        replace_part(self.budget.measured(), &mut self.written, 0);
        replace_part(&self.budget.shared, &mut self.shared, 0);
        self.budget.report(self.overhead, Load::default());
    }
}
