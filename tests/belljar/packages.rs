//! pip, the shelf and the index. The packages are made here, but for the few from the real index.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};

use serde_json::json;
use tempfile::TempDir;
use zip::write::SimpleFileOptions;

use crate::support::{Sandbox, Server, belljar, eventually, text};

const PURE: &str = "py3-none-any";
const NATIVE: &str = "cp315-cp315-manylinux_2_28_x86_64";

/// Laid out as a shelf is, which is also how an index that is only files is.
pub struct Wheels(TempDir);

impl Wheels {
    pub fn new() -> Self {
        let wheels = Self(tempfile::tempdir().unwrap());
        wheels.add("greeter", "1.0", PURE, &["words<2", "numpy"], "");
        wheels.add("words", "1.5", PURE, &[], "");
        wheels.add("words", "2.0", PURE, &[], "");
        wheels.add("engine", "0.1", PURE, &[], "");
        wheels.add("engine", "3.0", NATIVE, &[], "");
        wheels.add("racer", "1.0", PURE, &["words", "engine"], "");
        wheels
    }

    fn add(&self, name: &str, version: &str, tag: &str, needs: &[&str], code: &str) -> PathBuf {
        let path = self.0.path().join(format!("pip/{name}/{name}-{version}-{tag}.whl"));
        std::fs::create_dir_all(path.with_file_name("")).unwrap();
        let needs: String = needs.iter().map(|need| format!("Requires-Dist: {need}\n")).collect();
        let info = |file| format!("{name}-{version}.dist-info/{file}");
        let files = [
            (
                format!("{name}/__init__.py"),
                format!("__version__ = '{version}'\ndef main(): print(__version__)\n{code}"),
            ),
            (
                info("METADATA"),
                format!("Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}"),
            ),
            (info("WHEEL"), format!("Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n")),
            (info("entry_points.txt"), format!("[console_scripts]\n{name} = {name}:main\n")),
            (info("RECORD"), String::new()),
        ];
        let mut zip = zip::ZipWriter::new(std::fs::File::create(&path).unwrap());
        for (name, contents) in files {
            zip.start_file(name, SimpleFileOptions::default()).unwrap();
            zip.write_all(contents.as_bytes()).unwrap();
        }
        zip.finish().unwrap();
        path
    }

    pub fn folder(&self) -> &str {
        self.0.path().to_str().unwrap()
    }

    fn serve(&self) -> Index {
        let mut index = self.serve_with(&["-u", "-m", "http.server", "--bind", "127.0.0.1", "0"]);
        let port = index.greeting().split(' ').nth(5).unwrap().to_owned();
        index.url = format!("http://operator:secret@127.0.0.1:{port}/pip");
        index
    }

    /// `args` are Python's. The caller fills the address in.
    pub fn serve_with(&self, args: &[&str]) -> Index {
        let mut server = Command::new("python3");
        server.args(args).current_dir(&self.0).stdout(Stdio::piped()).stderr(Stdio::null());
        Index { process: server.spawn().unwrap(), url: String::new() }
    }
}

pub struct Index {
    process: Child,
    pub url: String,
}

impl Index {
    pub fn greeting(&mut self) -> String {
        BufReader::new(self.process.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap()
    }
}

impl Drop for Index {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[track_caller]
fn refusal(sandbox: &Sandbox, command: &str) -> String {
    let execution = sandbox.bash(command);
    assert_eq!(execution["exit_code"], 1, "{execution}");
    text(&execution["stderr"]).to_owned()
}

#[track_caller]
fn assert_says(message: &str, cause: &str) {
    assert!(message.contains(cause), "{message} does not say {cause}");
}

fn packages(shelf: &Path, args: &[&str]) -> Output {
    belljar().arg("packages").args(args).arg("--shelf").arg(shelf).output().unwrap()
}

#[track_caller]
fn printed(output: Output) -> String {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn pip_installs_from_the_shelf_with_dependencies_into_one_sandbox() {
    let wheels = Wheels::new();
    let server = Server::with(&["--shelf", wheels.folder()]);
    let (sandbox, other) = (server.sandbox(), server.sandbox());
    assert_eq!(sandbox.python("import greeter")["error"]["name"], "ModuleNotFoundError");

    sandbox.put("requirements.txt", "\u{feff}Greeter  # as Notepad saves it\r\npandas\r\n");
    sandbox.output_of("pip install -q -r requirements.txt");
    assert_eq!(sandbox.eval("python", "import greeter, words; words.__version__"), "'1.5'");
    assert_eq!(
        sandbox.output_of("greeter; pip show words | grep Required; pip list | grep -c ^greeter"),
        "1.0\nRequired-by: greeter\n1\n"
    );
    assert_eq!(other.python("import greeter")["error"]["name"], "ModuleNotFoundError");

    sandbox.output_of("python -m pip uninstall -qy greeter");
    assert_says(&refusal(&sandbox, "python -c 'import greeter'"), "No module named 'greeter'");
}

#[test]
fn a_cell_imports_what_it_installed_even_in_place_of_a_loaded_package() {
    let wheels = Wheels::new();
    wheels.add("seaborn", "0.1", PURE, &[], "");
    let server = Server::with(&["--shelf", wheels.folder()]);
    let sandbox = server.sandbox();
    let version = "import seaborn; seaborn.__version__";
    assert_eq!(sandbox.eval("python", &format!("%pip install 'seaborn<0.2'\n{version}")), "'0.1'");
    let fresh = sandbox.run(json!({ "code": version, "context": null }));
    assert_eq!(fresh["result"]["text/plain"], "'0.1'");
    assert_eq!(sandbox.output_of("python -c 'import seaborn; seaborn.main()'"), "0.1\n");
}

#[test]
fn what_is_native_or_absent_is_refused_by_name_and_nothing_is_installed() {
    let wheels = Wheels::new();
    wheels.add("pandas", "99.0", NATIVE, &[], "");
    let server = Server::with(&["--shelf", wheels.folder()]);
    let sandbox = server.sandbox();
    for (wanted, cause) in [
        ("racer", "engine 3.0, which racer needs, has native code"),
        ("words absent", "`belljar packages add absent`"),
        ("pandas==1.0", "is built in"),
        ("--force-reinstall numpy", "numpy is built in"),
        ("torch", "torch has native code"),
        ("http://127.0.0.1:9/words-1.5-py3-none-any.whl", "no network"),
    ] {
        assert_says(&refusal(&sandbox, &format!("pip install {wanted}")), cause);
    }
    assert_eq!(
        sandbox
            .output_of("pip install -qU pip setuptools wheel pandas pdfplumber; find /opt -type f"),
        ""
    );
}

#[test]
fn a_project_installs_into_a_venv_of_its_own() {
    let wheels = Wheels::new();
    let server = Server::with(&["--shelf", wheels.folder()]);
    let sandbox = server.sandbox();
    sandbox.put("pyproject.toml", "[project]\nname='app'\nversion='1'\ndependencies=['words']");
    sandbox.put("src/app/__init__.py", "from words import __version__");
    sandbox.put("tests/test_app.py", "import app\ndef test(): assert app.__version__ == '2.0'");
    let work = "python -m venv .venv && . .venv/bin/activate && pip install -qe . && pytest -q";
    assert_says(&sandbox.output_of(work), "1 passed");
    assert_says(&refusal(&sandbox, "python -c 'import words'"), "No module named 'words'");
}

#[test]
fn sandboxes_that_install_the_same_package_share_its_storage() {
    let wheels = Wheels::new();
    let mut random = fastrand::Rng::with_seed(1);
    let filler: String = std::iter::repeat_with(|| random.alphanumeric()).take(4 << 20).collect();
    wheels.add("large", "1.0", PURE, &[], &format!("FILLER = '{filler}'"));
    let server = Server::with(&["--shelf", wheels.folder()]);
    let sandboxes = [server.sandbox(), server.sandbox(), server.sandbox()];
    for sandbox in &sandboxes {
        sandbox.output_of("pip install -q large");
    }
    sandboxes.iter().for_each(|sandbox| drop(sandbox.checkpoint()));
    // The source and its bytecode, once, and compressed.
    let stored = crate::support::bytes_under(&server.data.path().join("packs"));
    assert!((5 << 20..8 << 20).contains(&stored), "{stored}");
}

#[test]
fn an_index_adds_to_the_shelf_which_comes_first() {
    let (shelved, indexed) = (Wheels(tempfile::tempdir().unwrap()), Wheels::new());
    shelved.add("words", "1.0", PURE, &[], "");
    let index = indexed.serve();
    let server = Server::with(&["--shelf", shelved.folder(), "--pip-index", &index.url]);
    let sandbox = server.sandbox();
    assert_eq!(sandbox.output_of("pip install -q greeter; words"), "1.0\n");
    assert_says(&refusal(&sandbox, "pip install absent"), "nor in its package index");

    let link = format!("<a href='racer-1.0-{PURE}.whl#sha256={}'>", "0".repeat(64));
    std::fs::write(indexed.0.path().join("pip/racer/index.html"), link).unwrap();
    assert_says(&refusal(&sandbox, "pip install racer"), "does not match its hash");

    drop(index);
    let message = refusal(&sandbox, "pip install -v engine");
    assert_says(&message, "the package index could not be reached");
    assert!(!message.contains("secret") && !message.contains("127.0.0.1"), "{message}");
}

#[test]
fn a_guest_cannot_name_a_file_outside_the_shelf() {
    let wheels = Wheels::new();
    std::fs::write(wheels.0.path().join("private"), "private").unwrap();
    let server = Server::with(&["--shelf", wheels.folder()]);
    let code = "from _belljar import host
with open('got', 'wb') as got:
    for name, file in [('..', 'private'), ('words', '../../private')]:
        wanted = {'from': {'installer': 'pip', 'name': name}, 'file': file, 'descriptor': got.fileno()}
        print(host.ask({'fetch_package': wanted}))
print(open('got').read())";
    assert_eq!(
        server.sandbox().python(code)["stdout"],
        ".. is not a package's name\nthat file of words is not on offer\n\n"
    );
}

#[test]
fn adding_shelves_a_package_with_its_dependencies_or_nothing() {
    let (wheels, shelf) = (Wheels::new(), tempfile::tempdir().unwrap());
    let index = wheels.serve();
    let add = |wanted: &str| packages(shelf.path(), &["add", wanted, "--pip-index", &index.url]);
    assert_says(&String::from_utf8_lossy(&add("racer").stderr), "has native code");
    assert_eq!(shelf.path().read_dir().unwrap().count(), 0);

    let own = Wheels(tempfile::tempdir().unwrap());
    let wheel = own.add("private", "0.3", PURE, &["greeter"], "");
    assert_eq!(
        printed(add(wheel.to_str().unwrap())),
        "shelved greeter 1.0\nshelved private 0.3\nshelved words 1.5\n"
    );
    let listing = printed(packages(shelf.path(), &["list"]));
    let place = |name| {
        let row = listing.lines().find(|row| row.split_whitespace().nth(1) == Some(name));
        row.unwrap().rsplit("  ").next().unwrap().trim()
    };
    assert_eq!((place("pytest"), place("private")), ("built in", "shelf"));
}

#[test]
fn real_packages_come_from_the_users_own_index_and_then_need_none() {
    let shelf = tempfile::tempdir().unwrap();
    // The second has no wheel, and is built in the sandbox.
    printed(packages(shelf.path(), &["add", "python-slugify==8.0.4", "docopt==0.6.2"]));
    printed(packages(shelf.path(), &["add", "--npm", "is-odd@3.0.1"]));
    let server = Server::with(&["--shelf", shelf.path().to_str().unwrap()]);
    let sandbox = server.sandbox();
    sandbox.output_of("pip install -q python-slugify docopt && npm install is-odd");
    let code = "import docopt, slugify\nslugify.slugify(docopt.docopt('usage: x NAME', ['Åre 2'])['NAME'])";
    assert_eq!(sandbox.eval("python", code), "'are-2'");
    assert_eq!(sandbox.eval("javascript", "require('is-odd')(3)"), "true");
}

#[test]
fn a_sandbox_that_waits_for_many_pages_leaves_the_index_to_others() {
    const SERVE: &str = "import http.server as h, time
class Handler(h.SimpleHTTPRequestHandler):
    def do_GET(self):
        if 'stuck' in self.path:
            with open('asked', 'a') as asked: asked.write('x')
            time.sleep(600)
        super().do_GET()
server = h.ThreadingHTTPServer(('127.0.0.1', 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()";
    let wheels = Wheels::new();
    let mut index = wheels.serve_with(&["-c", SERVE]);
    let server =
        Server::with(&["--pip-index", &format!("http://127.0.0.1:{}/pip", index.greeting())]);
    let (greedy, asked) = (server.sandbox(), wheels.0.path().join("asked"));
    greedy.bash("for n in {1..6}; do pip install stuck$n &>> log & done");
    eventually("a request", || asked.exists());

    server.sandbox().output_of("pip install words");
    // Each one that has been given up on has made room for another.
    let sent = std::fs::read(asked).unwrap().len();
    let given_up = greedy.output_of("grep -c 'in time' log || :").trim().parse::<usize>().unwrap();
    assert!(sent <= given_up + 1, "{sent} were sent");
}
