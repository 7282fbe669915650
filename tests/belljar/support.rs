//! A server of the test's own, and a plain HTTP client for it.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Once};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::TempDir;
use ureq::http::{HeaderMap, Request};

pub const BINARY: &str = env!("CARGO_BIN_EXE_belljar");
pub const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");

/// The binary, with its runtimes set up.
pub fn belljar() -> Command {
    static SET_UP: Once = Once::new();
    SET_UP.call_once(|| {
        assert!(Command::new(BINARY).args(["setup", "--seeded"]).output().unwrap().status.success())
    });
    let mut command = Command::new(BINARY);
    // Whoever runs the tests may have a shelf of their own.
    let shelf = concat!(env!("CARGO_TARGET_TMPDIR"), "/empty-shelf");
    command.env("BELLJAR_SHELF", shelf).current_dir(REPOSITORY).stdin(Stdio::null());
    command
}

/// Only the patience is timed: a slow machine makes this slow, and never makes it fail early.
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < Duration::from_mins(2), "never happened: {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("not text: {value}"))
}

#[track_caller]
pub fn assert_refused(envelope: &Value, cause: &str) {
    assert!(
        envelope["error"].as_str().is_some_and(|error| error.contains(cause)),
        "{envelope} does not mention {cause}"
    );
}

pub fn noise(seed: u64, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().flatten();
    entries.filter(|entry| entry.file_type().is_file()).map(|entry| entry.into_path()).collect()
}

pub fn bytes_under(folder: &Path) -> u64 {
    files_under(folder).iter().filter_map(|file| file.metadata().ok()).map(|it| it.len()).sum()
}

/// A folder for a store, which servers can take in turn.
#[derive(Clone)]
pub struct Data(Arc<TempDir>);

impl Data {
    pub fn new() -> Self {
        Self(Arc::new(tempfile::tempdir().unwrap()))
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn serve(&self, flags: &[&str]) -> Server {
        self.serve_with(belljar().args(["serve", "--listen", "127.0.0.1:0"]).args(flags))
    }

    pub fn serve_with(&self, command: &mut Command) -> Server {
        let command = command.env("BELLJAR_DATA", self.path());
        let mut process = command.stderr(Stdio::piped()).spawn().unwrap();
        let mut lines =
            BufReader::new(process.stderr.take().unwrap()).lines().map_while(Result::ok);
        let greeting = lines.next().unwrap();
        std::thread::spawn(move || lines.for_each(|line| eprintln!("{line}")));
        Server::greeted(process, &greeting, self)
    }

    /// The exit code of `belljar store ACTION`, and all that it printed.
    pub fn store(&self, action: &str) -> (i32, String) {
        let output = belljar().args(["store", action, "--data"]).arg(self.path()).output().unwrap();
        (
            output.status.code().unwrap(),
            String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
        )
    }
}

pub struct Server {
    pub data: Data,
    pub process: Child,
    pub address: String,
    pub agent: ureq::Agent,
}

pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Reply {
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body)
            .unwrap_or_else(|_| panic!("not JSON: {}", String::from_utf8_lossy(&self.body)))
    }

    #[track_caller]
    pub fn expect(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.json());
        self.json()
    }

    #[track_caller]
    pub fn assert_error(&self, status: u16, code: &str, cause: &str) {
        let error = &self.json()["error"];
        assert_eq!((self.status, &error["code"]), (status, &json!(code)), "{}", self.json());
        assert!(text(&error["message"]).contains(cause), "{error} does not mention {cause}");
    }
}

impl Server {
    pub fn start() -> Self {
        Self::with(&[])
    }

    pub fn with(flags: &[&str]) -> Self {
        Data::new().serve(flags)
    }

    pub fn spawn(command: &mut Command) -> Self {
        Data::new().serve_with(command)
    }

    pub fn greeted(process: Child, greeting: &str, data: &Data) -> Self {
        let rest = greeting.split_once("http://").expect(greeting).1;
        let address = rest.split(['"', '\n']).next().unwrap().to_owned();
        let agent =
            ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().into();
        Self { process, address, agent, data: data.clone() }
    }

    /// With SIGTERM. It must exit cleanly.
    pub fn stop(mut self) -> Data {
        kill_process(Pid::from_child(&self.process), Signal::TERM).unwrap();
        assert!(self.process.wait().unwrap().success());
        self.data.clone()
    }

    pub fn crash(self) -> Data {
        self.data.clone()
    }

    pub fn send(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &[u8]) -> Reply {
        self.try_send(method, path, headers, body).unwrap()
    }

    pub fn try_send(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &[u8],
    ) -> Result<Reply, ureq::Error> {
        let request =
            Request::builder().method(method).uri(format!("http://{}{path}", self.address));
        let request =
            headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let (parts, mut body) = self.agent.run(request.body(body).unwrap())?.into_parts();
        let body = body.with_config().limit(u64::MAX).read_to_vec()?;
        Ok(Reply { status: parts.status.as_u16(), headers: parts.headers, body })
    }

    /// Sends a request, and leaves its reply unread. Dropping the result hangs up.
    pub fn open(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &str,
    ) -> TcpStream {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        let headers: String =
            headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let len = body.len();
        write!(stream, "{method} {path} HTTP/1.1\r\nHost: localhost\r\n{headers}Content-Length: {len}\r\n\r\n{body}").unwrap();
        stream
    }

    /// The envelope, with `data` parsed.
    pub fn tool(&self, name: &str, arguments: Value) -> Value {
        let mut envelope = self.post(&format!("/v1/tools/{name}"), arguments).expect(200);
        envelope["data"] = serde_json::from_str(text(&envelope["data"])).unwrap();
        assert_eq!(envelope["successful"], envelope.get("error").is_none());
        envelope
    }

    pub fn delete(&self, path: &str) -> Reply {
        self.send("DELETE", path, &[], b"")
    }

    pub fn get(&self, path: &str) -> Reply {
        self.send("GET", path, &[], b"")
    }

    pub fn post(&self, path: &str, body: Value) -> Reply {
        self.send("POST", path, &[], body.to_string().as_bytes())
    }

    pub fn sandbox(&self) -> Sandbox<'_> {
        self.sandbox_with(json!({}))
    }

    pub fn sandbox_with(&self, options: Value) -> Sandbox<'_> {
        self.find(text(&self.post("/v1/sandboxes", options).expect(201)["id"]))
    }

    pub fn find(&self, id: &str) -> Sandbox<'_> {
        Sandbox { server: self, path: format!("/v1/sandboxes/{id}"), id: id.into() }
    }

    pub fn fork(&self, checkpoint: &Value) -> Sandbox<'_> {
        self.sandbox_with(json!({ "from": checkpoint["id"] }))
    }

    pub fn sandbox_count(&self) -> usize {
        self.get("/v1/sandboxes").json()["sandboxes"].as_array().unwrap().len()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

pub struct Sandbox<'a> {
    pub server: &'a Server,
    pub id: String,
    pub path: String,
}

impl Sandbox<'_> {
    pub fn try_run(&self, request: Value) -> Reply {
        self.server.post(&format!("{}/run", self.path), request)
    }

    pub fn run(&self, request: Value) -> Value {
        let reply = self.try_run(request);
        assert_eq!(reply.status, 200, "{}", reply.json());
        reply.json()
    }

    pub fn python(&self, code: &str) -> Value {
        self.run(json!({ "code": code }))
    }

    pub fn bash(&self, code: &str) -> Value {
        self.run(json!({ "language": "bash", "code": code }))
    }

    /// What a command prints. It must succeed, and print nothing on standard error.
    #[track_caller]
    pub fn output_of(&self, code: &str) -> String {
        let execution = self.bash(code);
        assert_eq!(
            (text(&execution["status"]), text(&execution["stderr"])),
            ("ok", ""),
            "{execution}"
        );
        text(&execution["stdout"]).to_owned()
    }

    /// The plain text of a cell's value. The cell must succeed.
    #[track_caller]
    pub fn eval(&self, language: &str, code: &str) -> String {
        let execution = self.run(json!({ "language": language, "code": code }));
        assert_eq!(execution["status"], "ok", "{execution}");
        execution["result"]["text/plain"].as_str().unwrap_or_default().to_owned()
    }

    pub fn tool(&self, name: &str, mut arguments: Value) -> Value {
        arguments["sandbox_id"] = json!(self.id);
        self.server.tool(name, arguments)
    }

    pub fn begin_turn(&self) -> String {
        text(&self.post("turns", json!({})).expect(201)["id"]).into()
    }

    pub fn info(&self) -> Value {
        self.server.get(&self.path).expect(200)
    }

    pub fn post(&self, action: &str, body: Value) -> Reply {
        self.server.post(&format!("{}/{action}", self.path), body)
    }

    #[track_caller]
    pub fn checkpoint(&self) -> Value {
        self.post("checkpoints", json!({})).expect(201)
    }

    #[track_caller]
    pub fn checkpoint_files(&self) -> Value {
        self.post("checkpoints", json!({ "memory": false })).expect(201)
    }

    #[track_caller]
    pub fn restore(&self, checkpoint: &Value) -> Value {
        self.post("restore", json!({ "checkpoint": checkpoint["id"] })).expect(200)
    }

    #[track_caller]
    pub fn pause(&self) -> Value {
        self.post("pause", json!({})).expect(200)
    }

    pub fn wait_until_saved(&self) {
        eventually("a background save", || self.info()["saved"] == true);
    }

    pub fn file(&self, method: &str, path: &str, body: &[u8]) -> Reply {
        self.server.send(method, &format!("{}/files/{path}", self.path), &[], body)
    }

    pub fn put(&self, path: &str, contents: impl AsRef<[u8]>) {
        let reply = self.file("PUT", path, contents.as_ref());
        assert_eq!(reply.status, 200, "{}", reply.json());
    }

    pub fn read(&self, path: &str) -> Reply {
        self.file("GET", path, b"")
    }

    pub fn names(&self, folder: &str) -> Vec<String> {
        let listing = self.read(folder).json();
        listing["entries"]
            .as_array()
            .unwrap()
            .iter()
            .map(|entry| text(&entry["name"]).to_owned())
            .collect()
    }

    pub fn wait_for_file(&self, path: &str) {
        eventually(path, || self.read(path).status == 200);
    }
}
