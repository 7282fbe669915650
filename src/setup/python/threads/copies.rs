//! Adds a copy of the interpreter whose call stack can be suspended, for threads to run in. The main
//! thread runs the originals, and so pays nothing for it.
//!
//! Invariant: only `enter_thread` and other copies call a copy. So a thread that reaches `suspend`
//! has nothing but copies on its stack, and one that has gone through a library reaches `switch`.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::Range;

use wasm_encoder::{BlockType, ExportKind, Function, InstructionSink};
use wasmparser::{FuncType, Operator, ValType};
use wasmtime::error::Context;
use wasmtime::{Result, ensure};

use super::{SUSPENDED, TURN_FLAG};
use crate::setup::editor::Editor;
use crate::setup::shell::call_graph::{Callee, reaching};
use crate::setup::shell::module::{Module, instructions};
use crate::setup::shell::suspend::make_suspendable;

/// These are called from everywhere, and hardly ever wait. Leaving them out halves the copy.
const NOT_COPIED: &str = "
    _Py_Dealloc _Py_NewReference _Py_RunGC PyObject_GC_Track PyObject_Malloc PyObject_Calloc
    PyObject_Realloc PyMem_Malloc PyMem_Calloc PyMem_Realloc PyMem_RawMalloc
    PyErr_Format _PyErr_Format PyErr_SetString _PyErr_SetString _PyErr_SetObject PyErr_NoMemory
    PyErr_SetFromErrno PyErr_BadArgument PyErr_FormatUnraisable PyErr_WarnEx _Py_FatalErrorFunc
    _Py_CheckFunctionResult PySys_Audit PyErr_CheckSignals PyErr_SetInterruptEx Py_MakePendingCalls
    original__Py_HandlePending PyEval_RestoreThread PyEval_SaveThread _PyRawMutex_LockSlow
    PyObject_Hash _Py_dict_lookup PyDict_SetItem PyObject_RichCompareBool PyObject_IsTrue
    _PyNumber_Index PyFloat_AsDouble PyObject_GetBuffer _PyArg_UnpackKeywords PyArg_ParseTuple
    Py_BuildValue PyModule_GetState PyUnicode_FromFormat PyUnicode_FromString PyUnicode_AsUTF8AndSize
    PyUnicode_AsUTF8 _PyAST_Compile _PyPegen_run_parser PyAST_obj2mod PyAST_mod2obj init_types type_ready
";

pub fn finish(editor: Editor) -> Result<Vec<u8>> {
    let (entry, switch) = (editor.index("enter_thread")?, editor.index("switch")?);
    let suspend = editor.index("suspend")?;
    // The linker has put CPython and its built-in modules before them, and our functions come after.
    let libraries = editor.index("PyInit__symtable")?..editor.index("call_scheduler")?;
    let left_out = NOT_COPIED.split_whitespace().map(|name| editor.index(name));
    let left_out = left_out.chain([Ok(switch)]).collect::<Result<_>>()?;
    let wasm = editor.finish();
    let mut module = Module::parse(&wasm)?;

    let slots = slots_by_type(&module, &libraries);
    let callers = callers_from(entry, &module, &slots, &libraries, &left_out)?;
    let copied: BTreeSet<_> = reaching(Callee::Function(switch), callers).into_iter().collect();
    ensure!(copied.contains(&Callee::Function(entry)), "no thread could be suspended");
    let copied =
        copied.into_iter().filter(|it| ![switch, entry].map(Callee::Function).contains(it));
    let mut copies: BTreeMap<_, _> = copied.zip(module.function_types.len() as u32..).collect();
    let originals: Vec<_> = copies.keys().copied().collect();
    copies.insert(Callee::Function(switch), suspend);

    let mut rewritten = HashSet::new();
    for original in originals {
        let (ty, body) = match original {
            Callee::Function(function) => {
                rewritten.insert(copies[&original]);
                let body = redirected(body_of(&module, function), &copies)?;
                (module.function_types[function as usize], body)
            }
            Callee::OfType(ty) => dispatcher(&module, ty, &slots[&ty], &copies)?,
        };
        module.function_types.push(ty);
        module.bodies.push(body);
    }
    let slot = entry as usize - module.imports.len();
    module.bodies[slot] = redirected(&module.bodies[slot], &copies)?;
    let globals = [module.add_global(), module.add_global()];
    ensure!(globals == [SUSPENDED, TURN_FLAG], "the module has other globals than it had");
    module.exports.export("turn_flag", ExportKind::Global, TURN_FLAG);

    let wasm = module.finish();
    let mut module = Module::parse(&wasm)?;
    let may_suspend = copies.into_values().map(Callee::Function).collect();
    make_suspendable(&wasm, &mut module, &may_suspend, |it| rewritten.contains(&it), SUSPENDED)?;
    Ok(module.finish())
}

/// Table slots and the functions in them, by type.
type Slots = HashMap<u32, Vec<(i32, u32)>>;

/// Only CPython's own functions, of the types that Python objects are called through.
fn slots_by_type(module: &Module, libraries: &Range<u32>) -> Slots {
    let mut slots = Slots::new();
    for (slot, function) in (0..).zip(&module.table) {
        let Some(function) = function.filter(|it| !libraries.contains(it)) else { continue };
        let ty = module.function_types[function as usize];
        if (1..=5).any(|count| module.types[ty as usize] == of_pointers(count)) {
            slots.entry(ty).or_default().push((slot, function));
        }
    }
    slots
}

fn of_pointers(count: usize) -> FuncType {
    FuncType::new(vec![ValType::I32; count], [ValType::I32])
}

/// An imported function has none.
fn body_of<'a>(module: &'a Module, function: u32) -> &'a [u8] {
    (function as usize).checked_sub(module.imports.len()).map_or(&[], |slot| &module.bodies[slot])
}

/// The callers of everything that `entry` leads to through functions that can be copied.
fn callers_from(
    entry: u32,
    module: &Module,
    slots: &Slots,
    libraries: &Range<u32>,
    left_out: &HashSet<u32>,
) -> Result<HashMap<Callee, Vec<Callee>>> {
    let mut callers: HashMap<Callee, Vec<Callee>> = HashMap::new();
    let mut pending = vec![Callee::Function(entry)];
    while let Some(caller) = pending.pop() {
        let callees: Vec<_> = match caller {
            Callee::OfType(ty) => {
                slots.get(&ty).into_iter().flatten().map(|it| Callee::Function(it.1)).collect()
            }
            Callee::Function(it) if left_out.contains(&it) || body_of(module, it).is_empty() => {
                continue;
            }
            Callee::Function(function) => {
                let code = instructions(body_of(module, function))?;
                if code.iter().any(|(operator, _)| matches!(operator, Operator::If { .. })) {
                    continue;
                }
                let callees = code.iter().filter_map(|(operator, _)| Callee::of(operator));
                callees
                    .filter(|it| {
                        !libraries.contains(&function) || matches!(it, Callee::Function(_))
                    })
                    .collect()
            }
        };
        for callee in callees {
            pending.extend((!callers.contains_key(&callee)).then_some(callee));
            callers.entry(callee).or_default().push(caller);
        }
    }
    Ok(callers)
}

fn redirected(body: &[u8], copies: &BTreeMap<Callee, u32>) -> Result<Vec<u8>> {
    let code = instructions(body)?;
    let locals = body.len() - code.iter().map(|(_, bytes)| bytes.len()).sum::<usize>();
    let mut copy = body[..locals].to_vec();
    for (operator, bytes) in code {
        match Callee::of(&operator).and_then(|callee| copies.get(&callee)) {
            Some(function) => _ = InstructionSink::new(&mut copy).call(*function),
            None => copy.extend(bytes),
        }
    }
    Ok(copy)
}

/// Stands for `call_indirect`, since a second table would cost every instance time and memory. It
/// keeps nothing across its call, so it is resumed just by being called again.
fn dispatcher(
    module: &Module,
    ty: u32,
    slots: &[(i32, u32)],
    copies: &BTreeMap<Callee, u32>,
) -> Result<(u32, Vec<u8>)> {
    let count = module.types[ty as usize].params().len();
    let own_type = module.types.iter().position(|it| *it == of_pointers(count + 1));
    let copy = |&(slot, function): &_| Some((slot, *copies.get(&Callee::Function(function))?));
    let mut function = Function::new([]);
    let mut code = function.instructions();
    search(&mut code, count as u32, &slots.iter().filter_map(copy).collect::<Vec<_>>());
    (0..=count as u32).for_each(|local| _ = code.local_get(local));
    code.call_indirect(0, ty).end();
    Ok((own_type.context("no type suits a dispatcher")? as u32, function.into_raw_body()))
}

/// Returns from the function in the slot that the local `wanted` holds, if that is one of `slots`.
fn search(code: &mut InstructionSink, wanted: u32, slots: &[(i32, u32)]) {
    if let [(slot, function)] = slots {
        code.local_get(wanted).i32_const(*slot).i32_eq().if_(BlockType::Empty);
        (0..wanted).for_each(|local| _ = code.local_get(local));
        code.call(*function).return_().end();
    } else {
        let (lower, upper) = slots.split_at(slots.len() / 2);
        code.local_get(wanted).i32_const(upper[0].0).i32_lt_u().if_(BlockType::Empty);
        search(code, wanted, lower);
        code.else_();
        search(code, wanted, upper);
        code.end();
    }
}
