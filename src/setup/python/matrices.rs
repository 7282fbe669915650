//! Hands OpenBLAS's large real matrix products to the host, which has wider instructions.

use wasmtime::Result;

use crate::setup::editor::Editor;

/// With fewer multiplications than this, the module's own code is as quick.
const LEAST_WORK: u32 = 1 << 15;

/// Fields of OpenBLAS's `blas_arg_t`.
const A: u32 = 0;
const B: u32 = 4;
const C: u32 = 8;
const ALPHA: u32 = 16;
const BETA: u32 = 20;
const M: u32 = 24;
const N: u32 = 28;
const K: u32 = 32;
const LDA: u32 = 36;
const LDB: u32 = 40;
const LDC: u32 = 44;

/// The import that `host.multiply` takes the place of, since adding one would move every index.
const SPARE_IMPORT: &str = "__imported_wasi_snapshot_preview1_sock_shutdown";
const ENOTSOCK: u32 = 57;

pub(super) fn apply(editor: &mut Editor) -> Result<()> {
    let refusal = format!("drop drop i32.const {ENOTSOCK}");
    editor.edit("__wasi_sock_shutdown", &format!("[Call {SPARE_IMPORT}]"), &refusal)?;
    editor.reimport(SPARE_IMPORT, "host", "multiply")?;

    let (field, number) = (
        |offset: u32| format!("(i32.load offset={offset} (local.get 0))"),
        |value: u32| format!("(i32.const {value})"),
    );
    for (kind, size) in [('s', 4), ('d', 8)] {
        let record = |[rows, b, ldb]: [u32; 3], part: u32, flips: [bool; 2]| {
            let mut words = vec![number(size), field(rows), field(N), field(K), number(part)];
            words.extend([ALPHA, BETA, A, LDA, b, ldb, C, LDC].map(field));
            words.extend(flips.map(|flip| number(flip.into())));
            words
        };
        for (a, b) in [('n', 'n'), ('n', 't'), ('t', 'n'), ('t', 't')] {
            let words = record([M, B, LDB], 0, [a == 't', b == 't']);
            offer(editor, &format!("{kind}gemm_{a}{b}"), &words)?;
        }
        // These multiply a matrix by its own transpose.
        for (triangle, part, a) in [('U', 1, 'N'), ('U', 1, 'T'), ('L', 2, 'N'), ('L', 2, 'T')] {
            let words = record([N, A, LDA], part, [a == 'T', a == 'N']);
            offer(editor, &format!("{kind}syrk_{triangle}{a}"), &words)?;
        }
    }
    Ok(())
}

/// `words` give the record that `wit/guest.wit` describes. A driver that is given ranges of rows or
/// columns, or no `alpha` or `beta`, keeps its work.
fn offer(editor: &mut Editor, driver: &str, words: &[String]) -> Result<()> {
    let store = |(at, word)| format!("(i32.store offset={} (local.get $record) {word})", 4 * at);
    let [rows, columns, depth] = [1, 2, 3].map(|at| format!("(f32.convert_i32_u {})", words[at]));
    let code = format!(
        "(param i32 i32 i32 i32 i32 i32) (result i32) (local $record i32) (local $step i32) (local $answer i32)
        (block $own
            (br_if $own (i32.or (local.get 1) (local.get 2)))
            (br_if $own (i32.or (i32.eqz {alpha}) (i32.eqz {beta})))
            (br_if $own (f32.lt (f32.mul (f32.mul {rows} {columns}) {depth}) (f32.const {LEAST_WORK})))
            (local.set $record (i32.sub (global.get 0) (i32.const 64)))
            {stores}
            (loop $next
                (local.set $answer (call @{SPARE_IMPORT} (local.get $record) (local.get $step)))
                (local.set $step (i32.add (local.get $step) (i32.const 1)))
                (br_if $next (i32.eq (local.get $answer) (i32.const 1))))
            (br_if $own (local.get $answer))
            (return (i32.const 0)))
        (call @original_{driver} (local.get 0) (local.get 1) (local.get 2) (local.get 3) (local.get 4) (local.get 5))",
        alpha = words[5],
        beta = words[6],
        stores = words.iter().enumerate().map(store).collect::<String>(),
    );
    editor.replace(driver, &code)
}
