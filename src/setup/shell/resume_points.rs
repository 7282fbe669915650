//! Where a function may be suspended, and what it has on the operand stack there.
//!
//! A site is a call that may fork, and sites are numbered from 1. A point is a site, or a block with
//! a site inside it: resuming goes from point to point, inwards.

use std::collections::{HashMap, HashSet};

use wasm_encoder::ValType;
use wasmparser::{FuncValidator, FunctionBody, Operator, ValidatorResources};
use wasmtime::error::Context;
use wasmtime::{Result, ensure};

use super::call_graph::Callee;

#[derive(Default)]
pub(super) struct Points {
    /// The parameters too.
    pub locals: Vec<ValType>,
    /// By the position of their instruction.
    pub at: HashMap<usize, Point>,
    /// The positions of those that are in no block.
    pub outermost: Vec<usize>,
}

pub(super) struct Point {
    /// The operands of the enclosing block, lowest first, each with its height on the whole stack.
    pub operands: Vec<(u32, ValType)>,
    /// The site that it is, or the last one inside it.
    pub last_site: i32,
    /// For a block, the positions of the points directly inside.
    pub inner: Vec<usize>,
}

struct OpenBlock {
    position: usize,
    /// `None` in code that cannot be reached.
    operands: Option<Vec<(u32, ValType)>>,
    is_branch: bool,
    inner: Vec<usize>,
}

pub(super) fn find(
    mut validator: FuncValidator<ValidatorResources>,
    body: &FunctionBody<'_>,
    may_fork: &HashSet<Callee>,
) -> Result<Points> {
    validator.read_locals(&mut body.get_binary_reader())?;
    let locals = (0..validator.len_locals()).map(|local| encoded(validator.get_local_type(local)));
    let mut points = Points { locals: locals.collect::<Result<_>>()?, ..Points::default() };
    let (mut open, mut sites) = (Vec::<OpenBlock>::new(), 0);

    for (position, read) in body.get_operators_reader()?.into_iter_with_offsets().enumerate() {
        let (operator, offset) = read?;
        let is_reached = open.last().is_none_or(|block| block.operands.is_some());
        let operands = || operands(&validator, is_reached);
        let found = match &operator {
            Operator::Block { .. }
            | Operator::Loop { .. }
            | Operator::TryTable { .. }
            | Operator::If { .. } => {
                let is_branch = matches!(operator, Operator::If { .. });
                open.push(OpenBlock {
                    position,
                    operands: operands()?,
                    is_branch,
                    inner: Vec::new(),
                });
                None
            }
            Operator::End => match open.pop().filter(|block| !block.inner.is_empty()) {
                Some(OpenBlock { position, operands, is_branch, inner }) => {
                    ensure!(
                        !is_branch,
                        "it may fork inside an `if`, which the compiler does not emit"
                    );
                    operands.map(|operands| (position, Point { operands, last_site: sites, inner }))
                }
                None => None,
            },
            _ if Callee::of(&operator).is_some_and(|callee| may_fork.contains(&callee)) => {
                sites += 1;
                operands()?.map(|operands| {
                    (position, Point { operands, last_site: sites, inner: Vec::new() })
                })
            }
            _ => None,
        };
        if let Some((position, point)) = found {
            open.last_mut().map_or(&mut points.outermost, |block| &mut block.inner).push(position);
            points.at.insert(position, point);
        }
        validator.op(offset, &operator)?;
    }
    Ok(points)
}

fn operands(
    validator: &FuncValidator<ValidatorResources>,
    is_reached: bool,
) -> Result<Option<Vec<(u32, ValType)>>> {
    let frame = validator.get_control_frame(0).filter(|frame| is_reached && !frame.unreachable);
    let top = validator.operand_stack_height();
    let typed = |height| {
        Ok((height, encoded(validator.get_operand_type((top - 1 - height) as usize).flatten())?))
    };
    frame.map(|frame| (frame.height as u32..top).map(typed).collect()).transpose()
}

fn encoded(ty: Option<wasmparser::ValType>) -> Result<ValType> {
    Ok(ty.context("a value has no type")?.try_into()?)
}
