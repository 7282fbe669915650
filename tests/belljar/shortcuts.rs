//! What is done only for speed must change no answer.

use serde_json::json;

use crate::support::{Server, eventually, text};

#[test]
fn a_context_that_was_kept_ready_is_as_new_as_any() {
    let server = Server::start();
    let code = "import numpy, os, random, sqlite3, sys
print([name for name in globals() if name[0] != '_'], os.getpid(), os.environ['OWN'], sys._getframe().f_code.co_filename)
print(random.random(), numpy.random.random(), *sqlite3.connect('').execute('select random()').fetchone())
left = numpy.ones(99); os.environ['LEFT']";
    let mut numbers = std::collections::HashSet::new();
    let mut firsts = Vec::new();
    for round in 0..30 {
        let sandbox = server.sandbox_with(json!({ "env": { "OWN": "own" } }));
        let execution = sandbox.python(code);
        assert_eq!(execution["error"]["name"], "KeyError");
        let (first, drawn) = text(&execution["stdout"]).split_once('\n').unwrap();
        assert!(drawn.split_whitespace().all(|it| numbers.insert(it.to_owned())), "{drawn}");
        firsts.push(first.to_owned());
        sandbox.eval("python", "os.environ['LEFT'] = 'behind'");
        if round % 10 == 9 {
            sandbox.pause();
            assert_eq!(sandbox.eval("python", "int(left.sum())"), "99");
        }
    }
    // The first of all was started afresh.
    assert!(firsts.iter().all(|it| *it == firsts[0]), "{firsts:?}");
}

#[test]
fn a_context_that_was_kept_ready_for_a_library_has_run_none_of_it() {
    for library in ["pandas", "matplotlib"] {
        let server = Server::with(&["--memory-budget", "2GiB"]);
        let code = format!(
            "import {library}, random
print([name for name in globals() if name[0] != '_']); random.random()"
        );
        let mut numbers = std::collections::HashSet::new();
        let mut size_within = |limit: u64| {
            let sandbox = server.sandbox_with(json!({ "limits": { "memory": limit } }));
            let execution = sandbox.python(&code);
            assert_eq!(text(&execution["stdout"]), format!("['{library}', 'random']\n"));
            assert!(numbers.insert(execution["result"].to_string()));
            execution["usage"]["memory_bytes"].as_u64().unwrap()
        };
        let touched = size_within(1 << 30) + (1 << 20);
        let in_use = server.sandbox();
        let before = in_use.python("1")["usage"]["memory_bytes"].as_u64().unwrap();
        eventually("one whose pages have been touched", || {
            assert!(size_within(16 << 20) < touched);
            let second = in_use.run(json!({ "code": code, "context": "second" }));
            assert!(
                second["usage"]["memory_bytes"].as_u64().unwrap() < touched + before,
                "{second}"
            );
            server.delete(&format!("{}/contexts/second", in_use.path));
            size_within(1 << 30) > touched
        });
    }
}

#[test]
fn one_line_that_looks_like_an_expression_is_run_as_what_it_is() {
    let server = Server::start();
    let sandbox = server.sandbox();
    sandbox.eval("python", "import asyncio; table = {}");
    for (code, value) in [
        ("table['a']=1", ""),
        ("table['a']+=1\n", ""),
        ("table.get('a');", ""),
        ("table.get('a') # comment", "2"),
        ("table['b']: int", ""),
        ("table['a'], 3", "(2, 3)"),
        ("pass", ""),
        ("str(await asyncio.sleep(0, 4))", "'4'"),
        ("str(own := 5)", "'5'"),
        ("own", "5"),
    ] {
        assert_eq!(sandbox.eval("python", code), value, "{code}");
    }
    assert_eq!(sandbox.python("print(1")["error"]["name"], "SyntaxError");
    let traceback = &sandbox.python("table['c']")["error"]["traceback"];
    assert!(text(traceback).contains("    table['c']\n"), "{traceback}");
}

/// Small whole numbers make every sum exact, and `einsum` does not use BLAS.
const PRODUCTS: &str = "
import itertools, numpy as np
from scipy.linalg import blas
draw = lambda *shape: np.random.default_rng(shape).integers(-9, 9, shape).astype(kind)
wrong = []
for kind, (rows, depth, columns) in itertools.product('fd', [(33, 35, 37), (520, 1030, 9), (7, 40, 1100)]):
    gemm, syrk = blas.get_blas_funcs(['gemm', 'syrk'], dtype=np.dtype(kind))
    a, b, c, square = draw(rows, depth), draw(depth, columns), draw(rows, columns), draw(rows, rows)
    product, gram = np.einsum('ij,jk', a, b), np.einsum('ij,kj', a, a)
    shared = np.full((rows + depth, depth + columns), np.nan, kind)
    shared[:rows, :depth], shared[rows:, depth:] = a, b
    pairs = [(np.array(a, order=x) @ np.array(b, order=y), product) for x in 'CF' for y in 'CF'] + [
        (gemm(2, a, b, 3, c), 2 * product + 3 * c),
        (np.matmul(shared[:rows, :depth], shared[rows:, depth:], out=shared[:rows, depth:]), product),
        (a @ a.T, gram),
        (syrk(2, a, 3, square), np.triu(2 * gram + 3 * square) + np.tril(square, -1)),
        (syrk(2, a.T, 3, square, trans=1, lower=1), np.tril(2 * gram + 3 * square) + np.triu(square, 1)),
    ]
    wrong += [(kind, rows, at) for at, pair in enumerate(pairs) if not np.array_equal(*pair)]
matrix = draw(200, 200)
wrong, np.allclose(np.matmul(*np.linalg.qr(matrix)), matrix)";

#[test]
fn matrix_products_are_right_in_every_layout() {
    let server = Server::start();
    assert_eq!(server.sandbox().eval("python", PRODUCTS), "([], True)");
}

#[test]
fn a_huge_product_stops_at_its_timeout() {
    let server = Server::start();
    let sandbox = server.sandbox();
    sandbox.eval("python", "import numpy as np; matrix = np.ones((7000, 7000), 'f')");
    let execution = sandbox.run(json!({ "code": "while True: matrix @ matrix", "timeout": 0.05 }));
    assert_eq!(
        (&execution["status"], &execution["context_reset"]),
        (&json!("timeout"), &json!(true))
    );
}

#[test]
fn a_seeded_guest_multiplies_for_itself_since_processors_round_differently() {
    let server = Server::start();
    let sandbox = server.sandbox_with(json!({ "seed": 1 }));
    sandbox.eval("python", "import numpy as np; matrix = np.ones((300, 300))");
    let fuel = sandbox.python("matrix @ matrix;")["usage"]["fuel"].as_u64().unwrap();
    assert!(fuel > 300 * 300 * 300 / 2, "{fuel}");
}
