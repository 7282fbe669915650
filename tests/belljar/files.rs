//! The file routes.

use std::io::{Cursor, Read, Write};
use std::net::{Shutdown, TcpStream};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::support::{Server, text};

#[test]
fn a_large_binary_file_goes_in_is_changed_and_comes_out() {
    let server = Server::start();
    let sandbox = server.sandbox();
    let mut contents = vec![0; (30 << 20) + 17];
    fastrand::Rng::with_seed(1).fill(&mut contents);
    sandbox.put("deep/er/data.bin", &contents);

    let execution =
        sandbox.python("with open('deep/er/data.bin', 'r+b') as f: f.seek(10**7); f.write(b'new')");
    assert_eq!(
        execution["files"],
        json!([{ "path": "/home/user/deep/er/data.bin", "change": "modified", "size": contents.len() }])
    );
    contents[10_000_000..10_000_003].copy_from_slice(b"new");
    assert!(sandbox.read("deep/er/data.bin").body == contents);
}

#[test]
fn any_name_and_any_encoding_go_in_and_out_whole_and_read_in_pandas() {
    let server = Server::start();
    let sandbox = server.sandbox();
    let names =
        ["a b.csv", "é.csv", "e\u{301}.csv", "销售 #1.csv", "100%25.csv", "50%.csv", "q?+&=.csv"];
    let encodings = ["utf-8", "utf-8-sig", "utf-16", "cp1252", "gbk", "shift_jis", "koi8-r"];
    let bytes: [&[u8]; 7] = [
        b"k\n\xc3\xa9\n",
        b"\xef\xbb\xbfk\r\n\xc3\xa9\r\n",
        b"\xff\xfek\0\n\0\xe9\0",
        b"k\r\n\x80\r\n",
        b"k\n\xcf\xfa\n",
        b"k\r\x93\xfa\r",
        b"k\n\xd6",
    ];
    let values = ["é", "é", "é", "€", "销", "日", "ж"];
    for (((name, encoding), bytes), value) in names.iter().zip(encodings).zip(bytes).zip(values) {
        let path = utf8_percent_encode(name, NON_ALPHANUMERIC).to_string();
        sandbox.put(&path, bytes);
        let code = format!(
            "import pandas, shutil; shutil.copy('{name}', 'copy of {name}')\n\
             pandas.read_csv('{name}', encoding='{encoding}').k.tolist()"
        );
        let execution = sandbox.python(&code);
        assert_eq!(execution["result"]["text/plain"], format!("['{value}']"), "{execution}");
        assert_eq!(execution["files"][0]["path"], format!("/home/user/copy of {name}"));
        assert_eq!(sandbox.read(&format!("copy%20of%20{path}")).body, bytes);
    }
    assert_eq!(sandbox.names(".").len(), 2 * names.len());
}

#[test]
fn folders_are_listed_described_and_removed() {
    let server = Server::start();
    let sandbox = server.sandbox();
    sandbox.python("import os; os.makedirs('d/sub'); open('d/é a', 'w').write('xy'); os.symlink('é a', 'd/link')");
    assert_eq!(sandbox.names("d"), ["link", "sub", "é a"]);
    assert_eq!(
        server.get(&format!("{}/files", sandbox.path)).json()["entries"][0]["type"],
        "directory"
    );
    assert_eq!(sandbox.read("d?limit=2").json()["next"], "sub");
    let last = sandbox.read("d?limit=2&after=sub").json();
    assert_eq!(
        (&last["entries"][0]["path"], &last["next"]),
        (&json!("/home/user/d/é a"), &Value::Null)
    );

    let link = sandbox.read("d/link?stat=true").json();
    assert_eq!((text(&link["type"]), text(&link["target"])), ("symlink", "é a"));
    assert_eq!(sandbox.read("d/link").body, b"xy");
    sandbox.file("DELETE", "d?recursive=false", b"").assert_error(
        400,
        "invalid_request",
        "recursive",
    );
    sandbox.file("PUT", "d/link?overwrite=false", b"").assert_error(
        400,
        "invalid_request",
        "overwrite",
    );
    assert_eq!(sandbox.file("DELETE", "d", b"").status, 204);
    sandbox.read("d").assert_error(404, "not_found", "/home/user/d");
    sandbox.file("DELETE", "", b"").assert_error(400, "invalid_request", "permission denied");
}

#[test]
fn no_path_or_link_reaches_the_host() {
    let server = Server::start();
    let sandbox = server.sandbox();
    for path in [
        "../etc/passwd",
        "/home/user/../etc/passwd",
        "%2E%2E%2F%2E%2E%2Fetc%2Fpasswd",
        "/etc/passwd",
    ] {
        for method in ["GET", "PUT", "DELETE"] {
            sandbox.file(method, path, b"").assert_error(
                400,
                "invalid_request",
                "outside /home/user",
            );
        }
    }
    sandbox
        .python("import os; os.symlink('/etc/hosts', 'host'); os.symlink('/dev/zero', 'endless')");
    assert_eq!((sandbox.read("host").status, sandbox.read("endless").status), (404, 400));
    assert_eq!(sandbox.file("PUT", "endless", b"x").status, 400);
}

#[test]
fn a_failed_upload_leaves_the_old_file_and_no_folders() {
    let server = Server::start();
    let sandbox = server.sandbox_with(json!({ "limits": { "disk": 1 << 20, "files": 3 } }));
    sandbox.put("a", "old");
    sandbox.file("PUT", "a", &vec![0; 2 << 20]).assert_error(413, "too_large", "limits.disk");
    sandbox.file("PUT", "x/y/z", b"").assert_error(413, "too_large", "limits.files");
    sandbox.file("PUT", &format!("x/{}", "n".repeat(300)), b"").assert_error(
        400,
        "invalid_request",
        "255",
    );
    sandbox.file("PUT", "x/", b"").assert_error(400, "invalid_request", "folder");

    let unknown_length = ureq::SendBody::from_owned_reader(Cursor::new(vec![0; 2 << 20]));
    let reply = server
        .agent
        .put(format!("http://{}{}/files/x/y", server.address, sandbox.path))
        .send(unknown_length);
    assert_eq!(reply.unwrap().status(), 413);

    let mut broken = TcpStream::connect(&server.address).unwrap();
    write!(
        broken,
        "PUT {}/files/a HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\nhalf",
        sandbox.path
    )
    .unwrap();
    broken.shutdown(Shutdown::Write).unwrap();
    broken.read_to_end(&mut Vec::new()).unwrap();

    assert_eq!(
        (sandbox.names(""), sandbox.read("a").body),
        (vec!["a".to_owned()], b"old".to_vec())
    );
    crate::support::eventually("the quota is free", || {
        sandbox.file("PUT", "b", &vec![0; (1 << 20) - 3]).status == 200
    });
}

#[test]
fn a_download_cannot_run_in_a_browser_or_inject_a_header() {
    let server = Server::start();
    let sandbox = server.sandbox();
    sandbox.python("open('a\"\\r\\nX-Evil: é.html', 'w').write('<script>')");
    let headers = sandbox.read("a%22%0D%0AX-Evil:%20%C3%A9.html").headers;
    assert_eq!(
        headers["content-disposition"],
        "attachment; filename=\"a___X-Evil: _.html\"; filename*=UTF-8''a%22%0D%0AX-Evil%3A%20%C3%A9.html"
    );
    assert_eq!(headers["content-type"], "text/html");
    assert_eq!(headers["x-content-type-options"], "nosniff");
    assert!(headers["content-security-policy"].to_str().unwrap().starts_with("sandbox"));
}

#[test]
fn a_tree_too_deep_to_list_is_flagged_and_can_be_removed() {
    let server = Server::start();
    let sandbox = server.sandbox();
    let code = "import os
name = 'n' * 200
os.mkdir(name)
for _ in range(20_000):
    os.mkdir('outer'); open('outer/f', 'w').close(); os.rename(name, f'outer/{name}'); os.rename('outer', name)";
    let execution = sandbox.python(code);
    assert_eq!((text(&execution["status"]), &execution["truncated"]), ("ok", &json!(true)));
    assert_eq!(sandbox.file("DELETE", &"n".repeat(200), b"").status, 204);
}
