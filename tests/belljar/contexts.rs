//! What contexts and sandboxes share, and what they do not.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::net::TcpListener;

use serde_json::{Value, json};

use crate::support::{Server, belljar};

#[test]
fn contexts_have_their_own_variables_and_the_same_files() {
    let server = Server::start();
    let sandbox = server.sandbox();
    let has_x = |context: Value| {
        sandbox.run(json!({ "code": "'x' in globals()", "context": context }))["result"]["text/plain"]
            == "True"
    };
    sandbox.python("x = 1; open('shared', 'w').write('hello')");
    sandbox.run(json!({ "code": "x = 1", "context": null }));
    assert!(has_x("default".into()));
    assert!(!has_x("other".into()) && !has_x(Value::Null));
    assert_eq!(
        sandbox.eval("javascript", "[typeof x, require('fs').readFileSync('shared', 'utf8')]"),
        "[ 'undefined', 'hello' ]"
    );
}

#[test]
fn sandboxes_share_nothing_and_see_nothing_of_the_host() {
    let server =
        Server::spawn(belljar().args(["serve", "--listen", "127.0.0.1:0"]).env("HOST_SECRET", "x"));
    let first = server.sandbox_with(json!({ "env": { "MINE": "é" } }));
    assert_eq!(first.eval("javascript", "process.env.MINE"), "'é'");
    assert_eq!(
        first.eval(
            "python",
            "import math, os; math.pi = 3; open('/tmp/f', 'w').close(); os.environ['MINE']"
        ),
        "'é'"
    );
    first.server.send("DELETE", &first.path, &[], b"");

    let second = server.sandbox();
    let seen = "import math, os; round(math.pi, 2), os.listdir('/tmp'), os.listdir(), {'MINE', 'HOST_SECRET'} & set(os.environ)";
    assert_eq!(second.eval("python", seen), "(3.14, [], [], set())");
    assert_eq!(
        second.eval("python", "os.listdir('/../..')"),
        "['bin', 'dev', 'etc', 'home', 'opt', 'proc', 'tmp', 'usr']"
    );
    assert_eq!(second.python("open('/usr/local/lib/x', 'w')")["error"]["name"], "PermissionError");
    assert_eq!(
        second.python("open(os.__file__.replace('os.py', 'abc.py'), 'ab')")["status"],
        "error"
    );
}

#[test]
fn every_context_draws_its_own_random_numbers() {
    let server = Server::start();
    for (language, code) in [
        ("python", "import random; random.random()"),
        ("python", "import numpy as np; np.random.rand()"),
        ("python", "import numpy as np; np.random.randn()"),
        ("python", "import numpy as np; np.random.default_rng().random()"),
        ("python", "import tempfile; tempfile.mktemp()"),
        ("python", "import uuid; uuid.uuid4()"),
        ("python", "import sympy; sympy.randprime(1, 10**15)"),
        ("javascript", "Math.random()"),
    ] {
        let drawn: HashSet<_> = (0..4).map(|_| server.sandbox().eval(language, code)).collect();
        assert_eq!(drawn.len(), 4, "{code}");
    }
}

#[test]
fn a_busy_context_holds_up_its_own_calls_and_no_others() {
    let server = Server::start();
    let sandbox = server.sandbox();
    let waiting = "import os; open('started', 'w').close()\nwhile not os.path.exists('go'): pass\nfirst = 'done'";
    std::thread::scope(|scope| {
        let first = scope.spawn(|| sandbox.python(waiting));
        sandbox.wait_for_file("started");
        let second = scope.spawn(|| sandbox.eval("python", "first"));
        assert_eq!(sandbox.run(json!({ "code": "1", "context": "other" }))["status"], "ok");
        assert!(!first.is_finished() && !second.is_finished());
        sandbox.put("go", "");
        assert_eq!(second.join().unwrap(), "'done'");
    });
}

#[test]
fn a_throwaway_context_ends_as_a_process_does() {
    let server = Server::start();
    let sandbox = server.sandbox();
    let code = "import atexit, gzip, sys, zipfile
class Last:
    def __del__(self): farewell()
last = Last()
word = 'gone'
def farewell(): print(word)
atexit.register(print, 'bye')
never_closed = open('a.txt', 'w'); never_closed.write('kept')
sys.elsewhere = open('b.txt', 'w'); sys.elsewhere.write('too')
packed = gzip.open('c.gz', 'wt'); packed.write('packed')
archive = zipfile.ZipFile('d.zip', 'w'); archive.writestr('n', 'zipped')";
    assert_eq!(sandbox.run(json!({ "code": code, "context": null }))["stdout"], "bye\ngone\n");
    let read = "import gzip, zipfile; open('a.txt').read(), open('b.txt').read(), gzip.open('c.gz').read(), zipfile.ZipFile('d.zip').read('n')";
    assert_eq!(sandbox.eval("python", read), "('kept', 'too', b'packed', b'zipped')");
}

#[test]
fn a_database_is_locked_between_contexts_and_freed_when_one_dies() {
    let server = Server::start();
    let sandbox = server.sandbox();
    let connect = "import sqlite3; db = sqlite3.connect('db', timeout=0)";
    let other = |code: &str| {
        sandbox.run(json!({ "code": format!("{connect}\n{code}"), "context": "other" }))
    };
    sandbox.eval("python", &format!("{connect}; db.executescript('create table t(n); insert into t values (1); pragma cache_size = 1')"));
    // More than the cache holds, so uncommitted pages reach the file.
    sandbox.eval("python", "db.executemany('insert into t values (?)', [['x' * 999]] * 500)");
    assert_eq!(
        other("db.execute('insert into t values (2)')")["error"]["message"],
        "database is locked"
    );

    assert_eq!(sandbox.python("import os; os.abort()")["context_reset"], true);
    assert_eq!(other("db.execute('select * from t').fetchall()")["result"]["text/plain"], "[(1,)]");
    assert_eq!(sandbox.names(""), ["db"]);
}

#[test]
fn no_guest_reaches_a_port_of_the_host() {
    let (server, listener) = (Server::start(), TcpListener::bind("127.0.0.1:0").unwrap());
    let (sandbox, port) = (server.sandbox(), listener.local_addr().unwrap().port());
    for (language, code) in [
        ("python", format!("import socket; socket.create_connection(('127.0.0.1', {port}))")),
        ("javascript", format!("await fetch('http://127.0.0.1:{port}')")),
        ("bash", format!("echo >/dev/tcp/127.0.0.1/{port}")),
    ] {
        assert_eq!(sandbox.run(json!({ "language": language, "code": code }))["status"], "error");
    }
    listener.set_nonblocking(true).unwrap();
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn errors_name_no_path_of_the_host() {
    let server = Server::start();
    let sandbox = server.sandbox();
    for (language, code) in [
        ("python", "import pandas; pandas.read_csv('missing')"),
        ("javascript", "require('fs').readFileSync('missing')"),
        ("bash", "cat missing"),
    ] {
        let execution = sandbox.run(json!({ "language": language, "code": code })).to_string();
        let words = execution.split(|it: char| !it.is_alphanumeric() && !"/._-".contains(it));
        let mut paths = words.filter(|word| word.starts_with('/'));
        let is_guests = |path: &str| ["/usr/", "/home/user"].iter().any(|it| path.starts_with(it));
        assert!(execution.contains("missing") && paths.all(is_guests), "{execution}");
    }
}
