//! Answers `host.multiply`: large matrix products, with this processor's widest instructions.
//!
//! Invariant: one call does one tile, so its time and memory are bounded whatever the guest asks for.

use std::ops::Range;

use bytemuck::Pod;
use ndarray::linalg::general_mat_mul;
use ndarray::{Array2, ArrayView2, ArrayViewMut2, LinalgScalar, ShapeBuilder};
use wasmtime::{Caller, Linker, Result};

use super::process::Process;
use super::system_calls::memory_of;

/// Rows, columns and depth. That is a millisecond of work, unless subnormal numbers slow it. With
/// more columns, its buffers would be large enough to be mapped afresh each time.
const TILE: [usize; 3] = [512, 80, 256];

/// Answers, as `wit/guest.wit` numbers them.
const DONE: u32 = 0;
const MORE: u32 = 1;
const DECLINED: u32 = 2;

/// `C = alpha × A × B + beta × C`. Matrices are stored by columns.
struct Product {
    rows: usize,
    columns: usize,
    depth: usize,
    a: Matrix,
    b: Matrix,
    c: Matrix,
    /// The addresses of `alpha` and `beta`.
    factors: [usize; 2],
    part: Part,
}

#[derive(Clone, Copy)]
struct Matrix {
    address: usize,
    /// In items, from one stored column to the next.
    stride: usize,
    is_transposed: bool,
}

/// What of `C` is to be changed.
#[derive(Clone, Copy, PartialEq)]
enum Part {
    Whole,
    Upper,
    Lower,
}

pub(super) fn add_to_linker(linker: &mut Linker<Process>) -> Result<()> {
    linker.func_wrap(
        "host",
        "multiply",
        |mut caller: Caller<'_, Process>, at: u32, step: u32| {
            let (memory, process) = memory_of(&mut caller)?;
            // The last digits depend on the processor.
            let may_differ =
                process.schedule().is_none() && !process.member.system.world.is_fixed();
            let answer = may_differ.then(|| multiply(memory, at as usize, step as usize)).flatten();
            Ok(answer.unwrap_or(DECLINED))
        },
    )?;
    Ok(())
}

fn multiply(memory: &mut [u8], at: usize, step: usize) -> Option<u32> {
    let words: [u32; 15] = bytemuck::pod_read_unaligned(memory.get(at..at + 60)?);
    let [size, rows, columns, depth, part, alpha, beta, rest @ ..] = words.map(|it| it as usize);
    let [a, a_stride, b, b_stride, c, c_stride, a_transposed, b_transposed] = rest;
    let product = Product {
        rows,
        columns,
        depth,
        a: Matrix { address: a, stride: a_stride, is_transposed: a_transposed != 0 },
        b: Matrix { address: b, stride: b_stride, is_transposed: b_transposed != 0 },
        c: Matrix { address: c, stride: c_stride, is_transposed: false },
        factors: [alpha, beta],
        part: *[Part::Whole, Part::Upper, Part::Lower].get(part)?,
    };
    match size {
        4 => product.step::<f32>(memory, step),
        8 => product.step::<f64>(memory, step),
        _ => None,
    }
}

impl Product {
    /// None if any step would fail, so that the guest is never left with half a product.
    fn step<T: Pod + LinalgScalar>(&self, memory: &mut [u8], step: usize) -> Option<u32> {
        let items: &mut [T] = bytemuck::try_cast_slice_mut(memory).ok()?;
        let factor = |at: usize| items.get(index_of::<T>(at)?).copied();
        let (alpha, beta) = (factor(self.factors[0])?, factor(self.factors[1])?);
        let sizes = [self.rows, self.columns, self.depth];
        let [all_rows, all_columns, all_depth] = sizes.map(|size| 0..size);
        self.a.view(items, &all_rows, &all_depth)?;
        self.b.view(items, &all_depth, &all_columns)?;
        self.c.view(items, &all_rows, &all_columns)?;
        // BLAS does not read `A` and `B` then.
        if alpha.is_zero() {
            return None;
        }

        let [down, across, deep] = [0, 1, 2].map(|axis| sizes[axis].div_ceil(TILE[axis]));
        let steps = (down * across).checked_mul(deep).filter(|steps| step < *steps)?;
        let span =
            |axis: usize, tile: usize| tile * TILE[axis]..sizes[axis].min((tile + 1) * TILE[axis]);
        let (rows, columns) = (span(0, step / deep % down), span(1, step / deep / down));
        let depth = span(2, step % deep);
        let beta = if depth.start == 0 { beta } else { T::one() };
        self.tile(items, [&rows, &columns, &depth], alpha, beta)?;
        Some(if step + 1 < steps { MORE } else { DONE })
    }

    fn tile<T: Pod + LinalgScalar>(
        &self,
        items: &mut [T],
        [rows, columns, depth]: [&Range<usize>; 3],
        alpha: T,
        beta: T,
    ) -> Option<()> {
        let is_wanted = |row: usize, column: usize| match self.part {
            Part::Whole => true,
            Part::Upper => row <= column,
            Part::Lower => row >= column,
        };
        let corners = [(rows.start, columns.end - 1), (rows.end - 1, columns.start)];
        let wanted = corners.into_iter().filter(|&(row, column)| is_wanted(row, column)).count();
        if wanted == 0 {
            return Some(());
        }
        let (a, b) = (self.a.extent::<T>(rows, depth)?, self.b.extent::<T>(depth, columns)?);
        let c = self.c.extent::<T>(rows, columns)?;
        let is_apart = |other: &Range<usize>| other.end <= c.start || c.end <= other.start;
        let shape = (rows.len(), columns.len()).strides((1, self.c.stride));

        if wanted == 2 && is_apart(&a) && is_apart(&b) {
            let (before, rest) = items.split_at_mut(c.start);
            let (own, after) = rest.split_at_mut(c.len());
            let side = |it: Range<usize>| match it.start.checked_sub(c.end) {
                Some(start) => &after[start..][..it.len()],
                None => &before[it],
            };
            let (a, b) =
                (self.a.over(side(a), rows, depth)?, self.b.over(side(b), depth, columns)?);
            general_mat_mul(alpha, &a, &b, beta, &mut ArrayViewMut2::from_shape(shape, own).ok()?);
            return Some(());
        }
        // LAPACK multiplies blocks of one matrix, whose columns lie among each other's.
        let mut result = Array2::zeros((rows.len(), columns.len()).f());
        result.assign(&self.c.view(items, rows, columns)?);
        let (a, b) = (self.a.view(items, rows, depth)?, self.b.view(items, depth, columns)?);
        general_mat_mul(alpha, &a, &b, beta, &mut result);
        for (column, made) in columns.clone().zip(result.columns()) {
            let stored = &mut items[c.start + (column - columns.start) * self.c.stride..];
            for ((row, item), made) in rows.clone().zip(stored).zip(made) {
                if is_wanted(row, column) {
                    *item = *made;
                }
            }
        }
        Some(())
    }
}

fn index_of<T>(address: usize) -> Option<usize> {
    address.is_multiple_of(size_of::<T>()).then(|| address / size_of::<T>())
}

impl Matrix {
    fn strides(self) -> (usize, usize) {
        if self.is_transposed { (self.stride, 1) } else { (1, self.stride) }
    }

    /// From a block's first item to its last. None if it is empty, or its columns overlap.
    fn extent<T>(self, rows: &Range<usize>, columns: &Range<usize>) -> Option<Range<usize>> {
        let (down, across) = self.strides();
        let at = |row: usize, column: usize| {
            (row * down).checked_add(column * across)?.checked_add(index_of::<T>(self.address)?)
        };
        let last = at(rows.clone().last()?, columns.clone().last()?)?;
        let height = if self.is_transposed { columns.end } else { rows.end };
        (height <= self.stride).then_some(at(rows.start, columns.start)?..last.checked_add(1)?)
    }

    fn view<'a, T>(
        self,
        items: &'a [T],
        rows: &Range<usize>,
        columns: &Range<usize>,
    ) -> Option<ArrayView2<'a, T>> {
        self.over(items.get(self.extent::<T>(rows, columns)?)?, rows, columns)
    }

    fn over<'a, T>(
        self,
        extent: &'a [T],
        rows: &Range<usize>,
        columns: &Range<usize>,
    ) -> Option<ArrayView2<'a, T>> {
        ArrayView2::from_shape((rows.len(), columns.len()).strides(self.strides()), extent).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hostile_product_is_declined_or_stays_within_its_result() {
        let (mut random, mut done) = (fastrand::Rng::with_seed(1), 0);
        let mut items = vec![0.0_f64; 8192];
        for _ in 0..20_000 {
            let mut address = || random.u32(16..7000) * 8;
            let [alpha, beta, a, b, c] = [(); 5].map(|()| address());
            let [rows, columns, depth] = [(); 3].map(|()| random.u32(1..12));
            let (part, flip) = (random.u32(..3), random.u32(..2));
            let mut words =
                [8, rows, columns, depth, part, alpha, beta, a, 12, b, 12, c, 12, flip, 0];
            for _ in 0..random.u8(..3) {
                let hostile = [0, 1, 3, 513, 65_528, 65_536, 1 << 31, u32::MAX - 7, u32::MAX];
                words[random.usize(..15)] = hostile[random.usize(..hostile.len())];
            }
            items.fill(3.0);
            let memory: &mut [u8] = bytemuck::cast_slice_mut(&mut items);
            memory[..60].copy_from_slice(bytemuck::cast_slice(&words));
            let before = memory.to_vec();

            let answer = multiply(memory, 0, random.usize(..2));

            let [rows, columns, start, stride] = [1, 2, 11, 12].map(|at| words[at] as usize);
            let (start, len) = match answer {
                Some(_) => (start, ((columns - 1) * stride + rows) * 8),
                None => (0, 0),
            };
            assert!(memory[..start] == before[..start], "{words:?}");
            assert!(memory[start + len..] == before[start + len..], "{words:?}");
            done += usize::from(answer.is_some());
        }
        assert!(done > 2000, "only {done} were carried out");
    }
}
