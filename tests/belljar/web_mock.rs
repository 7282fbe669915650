//! Search providers and web pages on loopback, some of which behave badly.

use std::io::{BufRead, BufReader, Read, Result, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use flate2::Compression;
use flate2::write::GzEncoder;
use parking_lot::Mutex;
use reqwest::Url;
use serde_json::{Value, json};

pub const BRAVE_KEY: &str = "brave-secret";

const PAGE: &str = "<!doctype html><title>Tide\ntables</title><style>p { color: red }</style><nav><a href=/>Home</a></nav>
<main><h1>Tides</h1><p>High water is <b>twice</b> a day: see <a href=\"../moon?a=1&amp;b=2\">the moon</a>.<script>steal()</script></main>";

pub struct Web {
    port: u16,
    /// The head of each, as it came.
    requests: Arc<Mutex<Vec<String>>>,
    hosts: String,
    searxng: String,
}

impl Web {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (port, requests) =
            (listener.local_addr().unwrap().port(), Arc::<Mutex<Vec<_>>>::default());
        let log = requests.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let log = log.clone();
                std::thread::spawn(move || {
                    let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                    let head =
                        lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
                    log.lock().push(head.clone());
                    answer(stream, &head)
                });
            }
        });
        let hosts = ["docs.test", "other.test", "localhost", "127.0.0.1", "[::ffff:127.0.0.1]"];
        let hosts = hosts.map(|host| format!("{host}:{port}")).join(",");
        Self { port, requests, hosts, searxng: format!("http://127.0.0.1:{port}/searxng/") }
    }

    pub fn url(&self, host: &str, path: &str) -> String {
        format!("http://{host}:{}{path}", self.port)
    }

    /// Of the hosts that they allow, only `docs.test` and `other.test` may be on loopback.
    pub fn fetch_flags(&self) -> Vec<&str> {
        let pins = "docs.test=127.0.0.1,other.test=127.0.0.1,unlisted.test=127.0.0.1";
        vec!["--fetch-hosts", &self.hosts, "--fetch-pins", pins]
    }

    pub fn search_flags(&self) -> Vec<&str> {
        vec!["--search-provider", "searxng", "--search-url", &self.searxng]
    }

    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().clone()
    }

    pub fn targets(&self) -> Vec<String> {
        self.requests().iter().map(|head| target(head).into()).collect()
    }
}

fn target(head: &str) -> &str {
    head.split(' ').nth(1).unwrap_or_default()
}

pub fn parameter(target: &str, name: &str) -> String {
    let url = Url::parse(&format!("http://mock{target}")).unwrap();
    url.query_pairs().find(|(key, _)| key == name).unwrap_or_default().1.into()
}

/// A search for a word that begins with a slash is answered as that path is.
fn answer(mut stream: TcpStream, head: &str) -> Result<()> {
    let (target, query) = (target(head), parameter(target(head), "q"));
    let path =
        if query.starts_with('/') { &query } else { target.split('?').next().unwrap_or_default() };
    let mut reply = |status: &str, headers: &str, body: &[u8]| {
        write!(stream, "HTTP/1.1 {status}\r\nConnection: close\r\n{headers}\r\n\r\n")?;
        stream.write_all(body).map(|()| stream.try_clone().unwrap())
    };
    let (html, text, json) =
        ("Content-Type: text/html", "Content-Type: text/plain", "Content-Type: application/json");
    let gzip = format!("{html}\r\nContent-Encoding: gzip");
    let has_key = head.to_lowercase().contains(&format!("x-subscription-token: {BRAVE_KEY}"));
    match path {
        "/searxng/search" if parameter(target, "format") == "json" => {
            let reply_body = json!({ "query": query, "results": results("content"), "unresponsive_engines": [["one", "timeout"]] });
            reply("200 OK", json, reply_body.to_string().as_bytes())
        }
        "/res/v1/web/search" if has_key => {
            let reply_body = json!({ "type": "search", "web": { "type": "search", "results": results("description") } });
            reply("200 OK", json, reply_body.to_string().as_bytes())
        }
        "/res/v1/web/search" => reply("422 Unprocessable Entity", json, br#"{"type": "ErrorResponse"}"#),
        "/nothing" => reply("200 OK", json, br#"{"type": "search", "results": [], "unresponsive_engines": []}"#),
        "/engines-down" => reply("200 OK", json, br#"{"results": [], "unresponsive_engines": [["one", "CAPTCHA"]]}"#),
        "/forbidden" => reply("403 Forbidden", html, b""),
        "/error" => reply("500 Internal Server Error", html, b"oops"),
        "/page" => reply("200 OK", html, PAGE.as_bytes()),
        "/echo" => reply("200 OK", html, parameter(target, "html").as_bytes()),
        "/repeat" => {
            let times = parameter(target, "times").parse().unwrap();
            reply("200 OK", html, (parameter(target, "start") + &parameter(target, "html").repeat(times) + "end").as_bytes())
        }
        "/long" => reply("200 OK", text, (0..9000).map(|n| format!("é line {n}\n")).collect::<String>().as_bytes()),
        "/header-charset" => reply("200 OK", "Content-Type: TEXT/HTML ; charset = \"macintosh\"", b"caf\x8e"),
        "/meta-charset" => reply("200 OK", html, b"<meta http-equiv=Content-Type content='text/html; charset=windows-1251'>\xea\xe0\xf4\xe5"),
        "/no-charset" => reply("200 OK", text, b"\xc3\xa9 caf\xe9"),
        "/data" => reply("200 OK", "Content-Type: application/geo+json", br#"{"a": "<b>"}"#),
        "/document" => reply("200 OK", "Content-Type: application/pdf", b"%PDF"),
        "/moved" => reply("302 Found", "Location: /page", b""),
        "/redirect" => reply("307 Temporary Redirect", &format!("Location: {}", parameter(target, "to")), b""),
        "/loop" => reply("301 Moved Permanently", "Location: loop", b""),
        "/cut-off" => reply("200 OK", &format!("{html}\r\nContent-Length: 100"), b"only this"),
        "/brotli" => reply("200 OK", &format!("{html}\r\nContent-Encoding: br"), b"?"),
        "/compressed" => {
            let mut encoder = GzEncoder::new(reply("200 OK", &gzip, b"")?, Compression::best());
            encoder.write_all(PAGE.as_bytes()).and_then(|()| encoder.finish())
        }
        "/large" => {
            let mut encoder = GzEncoder::new(reply("200 OK", &gzip, b"")?, Compression::best());
            encoder.write_all(&vec![b' '; (5 << 20) + 1]).and_then(|()| encoder.finish())
        }
        "/half-compressed" => {
            let mut encoder = GzEncoder::new(Vec::new(), Compression::best());
            encoder.write_all(PAGE.as_bytes())?;
            reply("200 OK", &gzip, &encoder.finish()?[..100])
        }
        // These go on until the client hangs up.
        "/empty-blocks" => {
            let mut stream = reply("200 OK", &gzip, &[0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 3])?;
            loop {
                stream.write_all(&[0, 0, 0, 0xff, 0xff].repeat(1 << 16))?;
            }
        }
        "/bomb" => {
            let mut encoder = GzEncoder::new(reply("200 OK", &gzip, b"")?, Compression::best());
            loop {
                encoder.write_all(&[b' '; 1 << 16])?;
            }
        }
        "/drip" => {
            let mut stream = reply("200 OK", text, b"")?;
            loop {
                stream.write_all(b".")?;
                std::thread::sleep(Duration::from_millis(50));
            }
        }
        "/silent" => return stream.read(&mut [0]).map(drop),
        _ => reply("404 Not Found", html, b""),
    }
    .map(drop)
}

fn results(snippet_field: &str) -> Value {
    let result = |number| match number {
        0 => {
            json!({ "title": "Tides", "url": "https://docs.test/tides", snippet_field: "It&#x27;s a Vec<u8>\n  of tides" })
        }
        1 => json!({ "title": "A script", "url": "javascript:alert(1)" }),
        2 => json!({ "title": "No snippet", "url": "https://docs.test/2", snippet_field: null }),
        _ => {
            json!({ "title": "é".repeat(9000), "url": format!("https://docs.test/{number}"), snippet_field: "word ".repeat(9000) })
        }
    };
    (0..30).map(result).collect()
}
