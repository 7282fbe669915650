//! A rewritten module computes what it did before, however often it is suspended on the way.

use wasmtime::{Caller, Config, Engine, Extern, Linker, Module, Store, Val};

use super::casts::loosen_calls;
use super::suspend::make_forkable;

/// `fork` gives 1, 2, 3 and so on.
#[derive(Default)]
struct Host {
    forks: i32,
    suspends: bool,
    is_suspended: bool,
}

fn module(functions: &str) -> Vec<u8> {
    let text = format!(
        "(module (import \"system\" \"fork\" (func $fork (result i32)))
            (memory 1) (global (mut i32) (i32.const 65536)) (tag $jump (param i32)) {functions})"
    );
    wat::parse_str(text).unwrap()
}

fn fork(mut caller: Caller<'_, Host>) -> i32 {
    let host = caller.data_mut();
    host.is_suspended = host.suspends && !host.is_suspended;
    host.forks += i32::from(!host.is_suspended);
    let (forks, suspended) = (host.forks, Val::I32(host.is_suspended.into()));
    if let Some(global) = caller.get_export("suspended").and_then(Extern::into_global) {
        global.set(caller, suspended).unwrap();
    }
    forks
}

/// What `main` returns, and how often it forked.
fn run(wasm: &[u8], suspends: bool) -> wasmtime::Result<(i32, i32)> {
    let engine = Engine::new(Config::new().wasm_exceptions(true))?;
    let mut store = Store::new(&engine, Host { suspends, ..Host::default() });
    let mut linker = Linker::new(&engine);
    linker.func_wrap("system", "fork", fork)?;
    let instance = linker.instantiate(&mut store, &Module::new(&engine, wasm)?)?;
    let main = instance.get_typed_func::<(), i32>(&mut store, "main")?;
    loop {
        let result = main.call(&mut store, ())?;
        if !store.data().is_suspended {
            return Ok((result, store.data().forks));
        }
    }
}

/// An `i32` expression with calls in blocks, loops, handlers and operands.
fn expression(random: &mut fastrand::Rng, depth: u32, callees: usize) -> String {
    let choice = if depth == 0 { random.u8(0..3) } else { random.u8(2..11) };
    let (number, callee) = (random.u8(..), random.usize(..callees.max(1)));
    let mut inner = || expression(random, depth - 1, callees);
    match choice {
        0 => format!("(i32.const {number})"),
        1 => "(local.get $x)".into(),
        2 => "(call $fork)".into(),
        3 => format!("(i32.add (i32.mul {} (i32.const 31)) {})", inner(), inner()),
        4 => format!("(local.tee $x (i32.xor (local.get $x) {}))", inner()),
        5 => format!("(i32.wrap_i64 (i64.sub (i64.extend_i32_u {}) (i64.extend_i32_u {})))", inner(), inner()),
        6 => format!(
            "(block $out (result i32) (block $b (block $a (br_table $a $b (i32.and {} (i32.const 1))))
                (br $out {})) {})",
            inner(),
            inner(),
            inner()
        ),
        7 => format!(
            "(block (result i32) (loop $again (local.set $x {})
                (br_if $again (i32.lt_u (call $fork) (i32.const {})))) (local.get $x))",
            inner(),
            number % 40
        ),
        8 => format!(
            "(block $caught (result i32) (try_table (catch $jump $caught) (throw $jump {})) unreachable)",
            inner()
        ),
        9 if callees > 0 => format!("(call $f{callee} {})", inner()),
        10 if callees > 0 => format!("(call_indirect (param i32) (result i32) {} (i32.const {callee}))", inner()),
        _ => inner(),
    }
}

#[test]
fn random_programs_give_the_same_answer_when_suspended_at_every_fork() {
    let mut total_forks = 0;
    for seed in 0..150 {
        let random = &mut fastrand::Rng::with_seed(seed);
        let mut function = |number| {
            format!(
                "(func $f{number} (param $x i32) (result i32) {})",
                expression(random, 4, number)
            )
        };
        let functions: String = (0..3).map(&mut function).collect();
        let original = module(&format!(
            "(table 3 funcref) (elem (i32.const 0) $f0 $f1 $f2) {functions}
            (func (export \"main\") (result i32) (call $f2 (i32.const 5)))"
        ));
        let expected = run(&original, false).unwrap();
        for input in [loosen_calls(&original).unwrap(), original] {
            let rewritten = make_forkable(&input).unwrap();
            assert_eq!(run(&rewritten, false).unwrap(), expected, "seed {seed}");
            assert_eq!(run(&rewritten, true).unwrap(), expected, "seed {seed}");
        }
        total_forks += expected.1;
    }
    assert!(total_forks > 1000, "{total_forks}");
}

#[test]
fn a_call_through_the_wrong_type_drops_or_makes_up_words() {
    let original = module(
        "(table 2 funcref) (elem (i32.const 0) $sum $nothing)
        (func $sum (param i32 i32) (result i32) (i32.add (local.get 0) (local.get 1)))
        (func $nothing)
        (func (export \"main\") (result i32)
            (call_indirect (param i32 i32 i32) (i32.const 1) (i32.const 2) (i32.const 3) (i32.const 0))
            (i32.add (call_indirect (param i32) (result i32) (i32.const 7) (i32.const 0))
                (call_indirect (param i32) (result i32) (i32.const 9) (i32.const 1))))",
    );
    assert!(run(&original, false).is_err());
    assert_eq!(run(&loosen_calls(&original).unwrap(), false).unwrap(), (7, 0));
}
