//! Finds the calls that may lead to `fork`.

use std::collections::{HashMap, HashSet};

use wasmparser::Operator;
use wasmtime::Result;

use super::module::{Module, instructions};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(in crate::setup) enum Callee {
    Function(u32),
    /// Any function of this type whose address has been taken.
    OfType(u32),
}

impl Callee {
    pub fn of(operator: &Operator<'_>) -> Option<Self> {
        match *operator {
            Operator::Call { function_index } => Some(Self::Function(function_index)),
            Operator::CallIndirect { type_index, .. } => Some(Self::OfType(type_index)),
            _ => None,
        }
    }
}

pub(super) fn callees_that_may_fork(module: &Module<'_>) -> Result<HashSet<Callee>> {
    let mut callers: HashMap<Callee, Vec<Callee>> = HashMap::new();
    for (function, body) in (module.imports.len() as u32..).zip(&module.bodies) {
        for callee in instructions(body)?.iter().filter_map(|(operator, _)| Callee::of(operator)) {
            callers.entry(callee).or_default().push(Callee::Function(function));
        }
    }
    for &function in module.table.iter().flatten() {
        let through_pointer = Callee::OfType(module.function_types[function as usize]);
        callers.entry(Callee::Function(function)).or_default().push(through_pointer);
    }

    let fork = module.imports.iter().position(|name| *name == "fork");
    Ok(fork.map(|at| reaching(Callee::Function(at as u32), callers)).unwrap_or_default())
}

/// `target`, and all that may lead to it.
pub(in crate::setup) fn reaching(
    target: Callee,
    mut callers: HashMap<Callee, Vec<Callee>>,
) -> HashSet<Callee> {
    let (mut pending, mut found) = (vec![target], HashSet::new());
    while let Some(callee) = pending.pop() {
        if found.insert(callee) {
            pending.extend(callers.remove(&callee).unwrap_or_default());
        }
    }
    found
}
