//! Lets old C call a function through a pointer of another type, as processors let it.
//!
//! WebAssembly traps on such a call. So each one goes through a function that looks up the callee's
//! real type, and drops or makes up words to fit.

use std::collections::BTreeMap;

use wasm_encoder::{BlockType, Function, InstructionSink};
use wasmparser::{FuncType, Operator, ValType};
use wasmtime::Result;

use super::module::{Module, instructions};

pub(super) fn loosen_calls(wasm: &[u8]) -> Result<Vec<u8>> {
    let mut module = Module::parse(wasm)?;
    let pointer = module.add_global();
    let mut adapters = BTreeMap::new();
    for body in &mut module.bodies {
        let instructions = instructions(body)?;
        let code_len: usize = instructions.iter().map(|(_, bytes)| bytes.len()).sum();
        let mut rewritten = body[..body.len() - code_len].to_vec();
        for (operator, bytes) in instructions {
            match operator {
                Operator::CallIndirect { type_index, .. }
                    if is_all_words(&module.types[type_index as usize]) =>
                {
                    let adapter = *adapters.entry(type_index).or_insert_with(|| {
                        module.function_types.push(type_index);
                        module.function_types.len() as u32 - 1
                    });
                    InstructionSink::new(&mut rewritten).global_set(pointer).call(adapter);
                }
                _ => rewritten.extend(bytes),
            }
        }
        *body = rewritten;
    }
    let added = &module.function_types[module.imports.len() + module.bodies.len()..];
    let adapters: Vec<_> = added.iter().map(|ty| adapter(&module, *ty, pointer)).collect();
    module.bodies.extend(adapters);
    Ok(module.finish())
}

fn is_all_words(ty: &FuncType) -> bool {
    ty.params().iter().chain(ty.results()).all(|value| *value == ValType::I32)
}

fn adapter(module: &Module<'_>, called_as: u32, pointer: u32) -> Vec<u8> {
    let mut real_types = vec![called_as];
    let mut case_for = |function: &Option<u32>| {
        let ty = function.map(|function| module.function_types[function as usize]);
        let ty = ty.filter(|ty| is_all_words(&module.types[*ty as usize])).unwrap_or(called_as);
        real_types.iter().position(|known| *known == ty).unwrap_or_else(|| {
            real_types.push(ty);
            real_types.len() - 1
        }) as u32
    };
    let cases: Vec<_> = module.table.iter().map(&mut case_for).collect();

    let given = &module.types[called_as as usize];
    let callee = given.params().len() as u32;
    let mut function = Function::new([(1, wasm_encoder::ValType::I32)]);
    let mut code = function.instructions();
    for _ in &real_types {
        code.block(BlockType::Empty);
    }
    code.global_get(pointer).local_tee(callee).br_table(cases, 0);
    for ty in real_types {
        let real = &module.types[ty as usize];
        code.end();
        for position in 0..real.params().len() as u32 {
            if position < callee {
                code.local_get(position)
            } else {
                code.i32_const(0)
            };
        }
        code.local_get(callee).call_indirect(0, ty);
        if real.results().len() < given.results().len() {
            code.i32_const(0);
        }
        code.return_();
    }
    code.end();
    function.into_raw_body()
}
