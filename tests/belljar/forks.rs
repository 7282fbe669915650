//! New sandboxes from checkpoints.

use serde_json::json;

use crate::support::{Server, bytes_under, text};

#[test]
fn forks_share_a_large_context_and_change_it_apart() {
    let server = Server::start();
    let parent = server.sandbox();
    parent.eval("python", "import numpy as np; data = np.random.default_rng(1).integers(0, 1 << 62, 5_000_000); total = int(data.sum())");
    let checkpoint = parent.checkpoint();
    let stored = || bytes_under(&server.data.path().join("packs"));
    let before = stored();

    let forks = [server.fork(&checkpoint), server.fork(&checkpoint)];
    forks[0].eval("python", "data[2_500_000] += 5; open('mine', 'w').close()");
    parent.eval("python", "data[:] = 0");
    let drift = "int(data.sum()) - total";
    assert_eq!([forks[0].eval("python", drift), forks[1].eval("python", drift)], ["5", "0"]);
    assert!(forks[1].names("").is_empty());

    // Pages that a fork has only mapped must reach its own checkpoints, and its workers.
    let grandchild = server.fork(&forks[0].checkpoint());
    let in_worker = format!(
        "import multiprocessing as m\ndef drift(_): return {drift}\nwith m.Pool(1) as pool: found = pool.map(drift, [0])\nfound"
    );
    assert_eq!(grandchild.eval("python", &in_worker), "[5]");
    server.delete(&parent.path);
    assert!(stored() - before < 4 << 20, "the array was stored again");
}

#[test]
fn forks_draw_different_numbers_unless_the_code_set_a_seed() {
    let server = Server::start();
    let draws = |setup: &str, language: &str, draw: &str| {
        let parent = server.sandbox();
        parent.eval(language, setup);
        parent.eval(language, draw);
        let checkpoint = parent.checkpoint();
        let waking = server.fork(&checkpoint);
        // Before its first cell, and so before it has been reseeded.
        waking.pause();
        [parent, waking, server.fork(&checkpoint)].map(|sandbox| sandbox.eval(language, draw))
    };
    let imports = "import os, random, tempfile, uuid, numpy as np\n";
    for (setup, draw) in [
        ("", "random.random()"),
        ("", "np.random.rand()"),
        ("", "uuid.uuid4()"),
        ("", "tempfile.mktemp()"),
        ("random.seed(1); random.seed()", "random.random()"),
        ("np.random.seed(1); np.random.seed(None)", "np.random.rand()"),
        ("own = random.Random()", "own.random()"),
        ("own = np.random.default_rng()", "own.random()"),
        ("own = np.random.default_rng()", "own.spawn(1)[0].random()"),
        ("own = np.random.RandomState()", "own.rand()"),
        ("own = np.random.RandomState()", "own.randn()"),
        ("", "np.random.randn()"),
        ("own = np.random.Generator(np.random.SFC64()); own.random(200_000)", "own.random()"),
        ("own = [np.random.default_rng() for _ in range(300)]", "own[7].random()"),
        ("own = np.random.SeedSequence()", "np.random.default_rng(own.spawn(1)[0]).random()"),
        (
            "import sqlite3; own = sqlite3.connect(':memory:')",
            "own.execute('select random()').fetchone()",
        ),
    ] {
        let [a, b, c] = draws(&format!("{imports}{setup}"), "python", draw);
        assert!(a != b && b != c && a != c, "{setup}; {draw}: {a} {b} {c}");
    }
    for (setup, draw) in [
        ("random.seed(0)", "random.random()"),
        ("random.setstate(random.Random(3).getstate())", "random.random()"),
        ("np.random.seed(seed=0)", "np.random.rand()"),
        ("own = random.Random('text')", "own.random()"),
        ("own = np.random.default_rng(2 ** 100)", "own.random()"),
        ("own = np.random.RandomState(5)", "own.rand()"),
        ("own = np.random.Generator(np.random.PCG64(1).jumped())", "own.random()"),
        ("own = np.random.Generator(np.random.Philox(1).jumped())", "own.random()"),
        (
            "own = np.random.RandomState(); own.set_state(np.random.RandomState(1).get_state())",
            "own.rand()",
        ),
        ("np.random.set_state(np.random.RandomState(1).get_state())", "np.random.rand()"),
        ("np.random.mtrand._rand.seed(1)", "np.random.rand()"),
        (
            "logged = np.random.SeedSequence().entropy; own = np.random.default_rng(logged)",
            "own.random()",
        ),
        ("own = [np.random.MT19937(1).jumped() for _ in range(50)]", "own[9].random_raw()"),
        (
            "class Own(np.random.PCG64):\n    def __init__(self): super().__init__()\nown = Own()",
            "own.random_raw()",
        ),
    ] {
        let [a, b, c] = draws(&format!("{imports}{setup}"), "python", draw);
        assert!(a == b && b == c, "{setup}; {draw}: {a} {b} {c}");
    }
    for draw in ["Math.random()", "crypto.randomUUID()"] {
        let [a, b, c] = draws("", "javascript", draw);
        assert!(a != b && b != c && a != c, "{draw}");
    }
}

#[test]
fn a_fork_inherits_env_and_limits_unless_it_is_given_others() {
    let server = Server::start();
    let options = json!({ "env": { "A": "1", "B": "2" }, "limits": { "disk": 5000 }, "metadata": { "m": "n" } });
    let parent = server.sandbox_with(options);
    parent.put("f", [1; 3000]);
    parent.eval("python", "import os; os.environ['A'] = 'set by code'");
    parent.eval("javascript", "1");
    let from = &parent.checkpoint()["id"];

    let fork =
        server.sandbox_with(json!({ "from": from, "env": { "B": "3" }, "limits": { "files": 9 } }));
    let info = fork.info();
    assert_eq!(
        (&info["limits"]["disk"], &info["limits"]["files"], &info["metadata"]),
        (&json!(5000), &json!(9), &json!({}))
    );
    assert_eq!(fork.eval("python", "os.environ['A'], os.environ['B']"), "('set by code', '3')");
    assert_eq!(fork.eval("javascript", "Number(process.env.B)"), "3");
    assert_eq!(fork.output_of("echo $A $B"), "1 3\n");
    fork.file("PUT", "g", &[1; 3000]).assert_error(413, "too_large", "limits.disk");

    for (limits, cause) in [
        (json!({ "disk": 2999 }), "limits.disk of at least 3000"),
        (json!({ "processes": 1 }), "limits.processes"),
    ] {
        server.post("/v1/sandboxes", json!({ "from": from, "limits": limits })).assert_error(
            400,
            "invalid_request",
            cause,
        );
        let small = server.sandbox_with(json!({ "limits": limits }));
        small.put("own", "");
        small.post("restore", json!({ "checkpoint": from })).assert_error(
            400,
            "invalid_request",
            cause,
        );
        assert_eq!(small.names(""), ["own"]);
    }
    crate::support::eventually("the refused forks are gone", || server.sandbox_count() == 4);
}

#[test]
fn a_throwaway_run_can_start_from_a_checkpoint() {
    let server = Server::start();
    let parent = server.sandbox();
    parent.eval("python", "seen = []");
    let request =
        json!({ "from": parent.checkpoint()["id"], "code": "seen.append(1); print(seen)" });
    for _ in 0..2 {
        assert_eq!(text(&server.post("/v1/run", request.clone()).expect(200)["stdout"]), "[1]\n");
    }
}

#[test]
fn forks_that_are_saved_and_loaded_again_still_share_one_layout() {
    let server = Server::start();
    let parent = server.sandbox();
    parent.eval("python", "import numpy as np; data = np.arange(5_000_000); rows = [{'n': n} for n in range(100_000)]");
    let checkpoint = parent.checkpoint();
    let laid_out = bytes_under(&server.data.path().join("scratch"));
    for number in 0..3 {
        let fork = server.fork(&checkpoint);
        fork.eval(
            "python",
            &format!("data[9] = {number}; data[20_000:30_000] = 0; rows[5]['n'] = {number}"),
        );
        fork.pause();
        let changed = "int(data[9]), rows[5]['n'], int((data != np.arange(5_000_000)).sum())";
        assert_eq!(fork.eval("python", changed), format!("({number}, {number}, 10001)"));
    }
    assert!(bytes_under(&server.data.path().join("scratch")) <= laid_out + (16 << 20));
}

#[test]
fn a_pool_gets_new_workers_in_a_fork() {
    let server = Server::start();
    let parent = server.sandbox();
    parent.eval(
        "python",
        "import multiprocessing; pool = multiprocessing.Pool(2); pool.map(abs, [-1])",
    );
    let checkpoint = parent.checkpoint();
    assert_eq!(server.fork(&checkpoint).eval("python", "pool.map(abs, [-2, -3])"), "[2, 3]");
    assert_eq!(server.fork(&checkpoint).eval("python", "pool.terminate(); pool.join(); 1"), "1");
}
