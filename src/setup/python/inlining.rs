//! Puts small functions in place of the interpreter's calls to them. The module was linked without
//! doing so across files, and a call costs more here than natively: it checks the stack and the epoch.
//!
//! Cranelift can inline too, but only with the whole module in memory at once.

use std::collections::HashMap;

use wasm_encoder::{BlockType, Function, InstructionSink, ValType};
use wasmparser::{BinaryReader, FunctionBody, Operator};
use wasmtime::Result;

use crate::setup::shell::module::{Module, instructions};

/// In bytes. The first is for any function, and the second for one with few callers.
const SMALL: usize = 100;
const MIDDLING: usize = 700;
/// How much code all the copies of a middling function may come to.
const MOST_COPIED: usize = 12_000;
/// Each round reaches one call deeper. With more of any of these, the main loop runs out of registers.
const ROUNDS: usize = 2;

/// Rewrites the functions that are `chosen`.
pub(super) fn apply(wasm: &[u8], chosen: impl Fn(u32) -> bool) -> Result<Vec<u8>> {
    let mut module = Module::parse(wasm)?;
    let first = module.imports.len() as u32;
    let callers: Vec<_> =
        (first..first + module.bodies.len() as u32).filter(|it| chosen(*it)).collect();
    for _ in 0..ROUNDS {
        let mut calls = HashMap::<u32, usize>::new();
        for caller in &callers {
            for (operator, _) in instructions(&module.bodies[(caller - first) as usize])? {
                if let Operator::Call { function_index: callee } = operator
                    && callee >= first
                {
                    *calls.entry(callee).or_default() += 1;
                }
            }
        }
        let mut callees = HashMap::new();
        for (callee, count) in calls {
            let size = module.bodies[(callee - first) as usize].len();
            if size <= SMALL || (size <= MIDDLING && size * count <= MOST_COPIED) {
                callees.extend(Source::of(&module, callee)?.map(|source| (callee, source)));
            }
        }
        for &caller in &callers {
            let Some(source) = Source::of(&module, caller)? else { continue };
            module.bodies[(caller - first) as usize] = source.with_inlined(&callees)?;
        }
    }
    Ok(module.finish())
}

struct Source {
    parameters: usize,
    /// Parameters first.
    locals: Vec<ValType>,
    result: BlockType,
    body: Vec<u8>,
}

impl Source {
    /// None for a function that does what is not provided for here.
    fn of(module: &Module, function: u32) -> Result<Option<Self>> {
        let ty = &module.types[module.function_types[function as usize] as usize];
        let body = module.bodies[function as usize - module.imports.len()].clone();
        let mut locals = ty.params().to_vec();
        for group in FunctionBody::new(BinaryReader::new(&body, 0)).get_locals_reader()? {
            let (count, ty) = group?;
            locals.extend((0..count).map(|_| ty));
        }
        let is_plain = |(operator, _): &(Operator, _)| {
            !matches!(
                operator,
                Operator::TryTable { .. }
                    | Operator::ReturnCall { .. }
                    | Operator::ReturnCallIndirect { .. }
            )
        };
        if ty.results().len() > 1
            || locals.iter().any(wasmparser::ValType::is_reference_type)
            || !instructions(&body)?.iter().all(is_plain)
        {
            return Ok(None);
        }
        let result = ty.results().first().map(|ty| (*ty).try_into()).transpose()?;
        Ok(Some(Self {
            parameters: ty.params().len(),
            locals: locals.into_iter().map(ValType::try_from).collect::<Result<_, _>>()?,
            result: result.map_or(BlockType::Empty, BlockType::Result),
            body,
        }))
    }

    fn with_inlined(self, callees: &HashMap<u32, Self>) -> Result<Vec<u8>> {
        let (mut code, mut locals) = (Vec::new(), self.locals.clone());
        for (operator, bytes) in instructions(&self.body)? {
            match operator {
                Operator::Call { function_index }
                    if let Some(callee) = callees.get(&function_index) =>
                {
                    let places = callee.place_locals(&mut locals, self.locals.len());
                    callee.write_inline(&mut code, &places)?;
                }
                _ => code.extend(bytes),
            }
        }
        let mut function = Function::new_with_locals_types(locals.split_off(self.parameters));
        function.raw(code);
        Ok(function.into_raw_body())
    }

    /// Gives its locals their numbers in a caller. Those past the caller's `own` serve every copy.
    fn place_locals(&self, locals: &mut Vec<ValType>, own: usize) -> Vec<u32> {
        let mut next = HashMap::new();
        let place = |ty: &ValType| {
            let from = next.entry(*ty).or_insert(own);
            let at = (*from..locals.len()).find(|at| locals[*at] == *ty).unwrap_or(locals.len());
            locals.extend((at == locals.len()).then_some(*ty));
            *from = at + 1;
            at as u32
        };
        self.locals.iter().map(place).collect()
    }

    /// Its own last `end` closes the block that stands for it.
    fn write_inline(&self, code: &mut Vec<u8>, places: &[u32]) -> Result<()> {
        let mut sink = InstructionSink::new(code);
        places[..self.parameters].iter().rev().for_each(|place| _ = sink.local_set(*place));
        for (ty, place) in self.locals.iter().zip(places).skip(self.parameters) {
            match ty {
                ValType::I64 => sink.i64_const(0),
                ValType::F32 => sink.f32_const(0.0.into()),
                ValType::F64 => sink.f64_const(0.0.into()),
                ValType::V128 => sink.v128_const(0),
                ValType::I32 | ValType::Ref(_) => sink.i32_const(0),
            }
            .local_set(*place);
        }
        sink.block(self.result);
        let mut depth = 0_u32;
        for (operator, bytes) in instructions(&self.body)? {
            let mut sink = InstructionSink::new(code);
            match operator {
                Operator::LocalGet { local_index } => {
                    _ = sink.local_get(places[local_index as usize])
                }
                Operator::LocalSet { local_index } => {
                    _ = sink.local_set(places[local_index as usize])
                }
                Operator::LocalTee { local_index } => {
                    _ = sink.local_tee(places[local_index as usize])
                }
                Operator::Return => _ = sink.br(depth),
                _ => code.extend(bytes),
            }
            match operator {
                Operator::Block { .. } | Operator::Loop { .. } | Operator::If { .. } => depth += 1,
                Operator::End => depth = depth.saturating_sub(1),
                _ => {}
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `count` relies on its locals starting at 0, returns from within a loop, and calls itself.
    const MODULE: &str = "(module
        (func $count (param $to i32) (param $by i64) (result i64) (local $done i32) (local $sum i64)
            (loop $next
                (if (i32.eq (local.get $done) (local.get $to)) (then (return (local.get $sum))))
                (local.set $sum (i64.add (local.get $by) (local.get $sum)))
                (br_if $next (i32.lt_u (local.tee $done (i32.add (local.get $done) (i32.const 1))) (i32.const 5))))
            (i64.add (local.get $sum) (call $count (i32.sub (local.get $to) (i32.const 5)) (local.get $by))))
        (func $nothing (param i32) (br_if 0 (local.get 0)) unreachable)
        (func (export \"answer\") (param $own i32) (result i64)
            (call $nothing (i32.const 1))
            (i64.add (call $count (i32.const 3) (call $count (local.get $own) (i64.const 100)))
                (i64.add (call $count (i32.const 2) (i64.const 1)) (i64.extend_i32_u (local.get $own))))))";

    #[test]
    fn inlined_code_computes_the_same_with_fewer_calls() {
        let wasm = apply(&wat::parse_str(MODULE).unwrap(), |function| function == 2).unwrap();
        let body = Module::parse(&wasm).unwrap().bodies.remove(2);
        let calls = |(operator, _): &(Operator, _)| {
            matches!(operator, Operator::Call { function_index: 1 })
        };
        assert!(!instructions(&body).unwrap().iter().any(calls));

        let engine = wasmtime::Engine::default();
        let mut store = wasmtime::Store::new(&engine, ());
        let module = wasmtime::Module::new(&engine, wasm).unwrap();
        let instance = wasmtime::Instance::new(&mut store, &module, &[]).unwrap();
        let answer = instance.get_typed_func::<i32, i64>(&mut store, "answer").unwrap();
        assert_eq!([4, 17].map(|own| answer.call(&mut store, own).unwrap()), [1206, 5119]);
    }
}
