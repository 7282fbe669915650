//! Pays for the tests of `float_flags.rs`, by giving the commonest loops a vector form.
//!
//! It takes contiguous arrays and scalars, 32 bytes at a time, for as long as no item could raise a
//! flag. The original loop gets what is left.

use wasmtime::Result;

use super::TINY_F64;
use super::float_flags::root_of_largest;
use crate::setup::editor::Editor;

const LARGE: &str = "(V.ge (V.add (V.abs A) (V.abs B)) (local.get $root))";
const STEEP: &str = "(V.ge (V.abs A) (V.mul (V.abs B) (local.get $root)))";

/// Each with its number of inputs, its result, and the lanes that could raise a flag.
const OPERATIONS: [(&str, usize, &str, &str); 6] = [
    ("add", 2, "(V.add A B)", LARGE),
    ("subtract", 2, "(V.sub A B)", LARGE),
    ("multiply", 2, "(V.mul A B)", LARGE),
    ("divide", 2, "(V.div A B)", STEEP),
    ("square", 1, "(V.mul A B)", LARGE),
    ("sqrt", 1, "(V.sqrt A)", "(V.lt A (v128.const i64x2 0 0))"),
];

pub(super) fn apply(editor: &mut Editor) -> Result<()> {
    for (kind, bits) in [("DOUBLE", 64), ("FLOAT", 32)] {
        for (operation, inputs, result, suspects) in OPERATIONS {
            let name = format!("{kind}_{operation}");
            let code = vector_loop(&name, bits, inputs, result, suspects);
            editor.replace(&name, &code.replace("V.", &format!("f{bits}x{}.", 128 / bits)))?;
        }
    }
    Ok(())
}

/// Its frame has the original loop's arrays and count, and then each scalar input spread over 32 bytes.
fn vector_loop(name: &str, bits: u32, inputs: usize, result: &str, suspects: &str) -> String {
    let (size, per_turn) = (bits / 8, 256 / bits);
    let array = |n: usize| format!("(i32.load offset={} (local.get $arrays))", 4 * n);
    let step = |n: usize| format!("(i32.load offset={} (local.get $steps))", 4 * n);
    // `cumsum` reads what it has just written.
    let open = |(name, n): (&str, usize)| {
        let (array, step, spread) = (array(n), step(n), 16 + 32 * n);
        format!(
            "(local.set ${name} {array})
            (br_if $unsuited (i32.lt_u (i32.sub (i32.sub (local.get $out) (local.get ${name})) (i32.const 1)) (i32.const 31)))
            (if {step}
                (then (br_if $unsuited (i32.ne {step} (i32.const {size}))) (local.set ${name}_step (i32.const 32)))
                (else (local.set $a0 (v128.load{bits}_splat (local.get ${name})))
                    (v128.store (local.tee ${name} (i32.add (local.get $frame) (i32.const {spread}))) (local.get $a0))
                    (v128.store offset=16 (local.get ${name}) (local.get $a0))))"
        )
    };
    let opened = [("left", 0), ("right", inputs - 1)].map(open).concat();
    let half = |code: &str, n: u32| {
        code.replace('A', &format!("(local.get $a{n})")).replace('B', &format!("(local.get $b{n})"))
    };
    let advance =
        |name, by: &str| format!("(local.set ${name} (i32.add (local.get ${name}) {by}))");
    let rest = (0..=inputs).map(|n| {
        let start = format!("(i32.add {} (i32.mul (local.get $done) {}))", array(n), step(n));
        format!("(i32.store offset={} (local.get $frame) {start})", 4 * n)
    });
    format!(
        "(param $arrays i32) (param $count i32) (param $steps i32) (param $data i32)
        (local $frame i32) (local $done i32) (local $last i32) (local $out i32) (local $left i32) (local $right i32)
        (local $left_step i32) (local $right_step i32)
        (local $a0 v128) (local $a1 v128) (local $b0 v128) (local $b1 v128) (local $root v128)
        (global.set 0 (local.tee $frame (i32.sub (global.get 0) (i32.const 80))))
        (block $unsuited
            (local.set $last (i32.sub (i32.load (local.get $count)) (i32.const {per_turn})))
            (br_if $unsuited (i32.lt_s (local.get $last) (i32.const 0)))
            (br_if $unsuited (i32.ne {out_step} (i32.const {size})))
            (br_if $unsuited (f64.gt (f64.load (i32.const {TINY_F64})) (f64.const 0)))
            (local.set $out {out})
            (local.set $root (V.splat (f{bits}.const {root})))
            {opened}
            (loop $next
                (local.set $a0 (v128.load (local.get $left))) (local.set $a1 (v128.load offset=16 (local.get $left)))
                (local.set $b0 (v128.load (local.get $right))) (local.set $b1 (v128.load offset=16 (local.get $right)))
                (br_if $unsuited (v128.any_true (v128.or {} {})))
                (v128.store (local.get $out) {}) (v128.store offset=16 (local.get $out) {})
                {advances}
                (br_if $next (i32.le_s (local.get $done) (local.get $last)))))
        {rest}
        (i32.store offset=12 (local.get $frame) (local.tee $last (i32.sub (i32.load (local.get $count)) (local.get $done))))
        (if (local.get $last) (then (call @original_{name}
            (local.get $frame) (i32.add (local.get $frame) (i32.const 12)) (local.get $steps) (local.get $data))))
        (global.set 0 (i32.add (local.get $frame) (i32.const 80)))",
        half(suspects, 0),
        half(suspects, 1),
        half(result, 0),
        half(result, 1),
        out = array(inputs),
        out_step = step(inputs),
        root = root_of_largest(bits),
        rest = rest.collect::<String>(),
        advances = [
            advance("left", "(local.get $left_step)"),
            advance("right", "(local.get $right_step)"),
            advance("out", "(i32.const 32)"),
            advance("done", &format!("(i32.const {per_turn})")),
        ]
        .concat(),
    )
}
