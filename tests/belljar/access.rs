//! Who may call the server.

use crate::support::{Server, belljar};

#[test]
fn without_keys_only_local_programs_may_call() {
    let server = Server::start();
    let create = |name, value: &str| server.send("POST", "/v1/sandboxes", &[(name, value)], b"");
    for host in ["rebound.example", "localhost.example:7700", "127.0.0.1.example", "0.0.0.0"] {
        create("Host", host).assert_error(403, "forbidden", "Host");
    }
    for origin in ["https://page.example", "null", "http://localhost:1"] {
        let refused = create("Origin", origin);
        refused.assert_error(403, "forbidden", "Origin");
        assert!(!refused.headers.contains_key("access-control-allow-origin"));
    }
    assert_eq!(server.sandbox_count(), 0);

    for host in ["localhost", "LOCALHOST:7700", "[::1]:7700", "127.0.0.2"] {
        assert_eq!(create("Host", host).status, 201, "{host}");
    }
    assert_eq!(create("Origin", &format!("http://{}", server.address)).status, 201);
}

#[test]
fn with_keys_every_call_needs_one_but_probes() {
    let server = Server::with(&["--api-keys", "first, second"]);
    let list = |headers: &[(&str, &str)]| server.send("GET", "/v1/sandboxes", headers, b"");
    for headers in [
        &[][..],
        &[("X-API-Key", "")],
        &[("X-API-Key", "firs")],
        &[("Authorization", "Basic first")],
    ] {
        list(headers).assert_error(401, "unauthorized", "API key");
    }
    assert_eq!(server.get("/v1/tools").status, 401);
    assert_eq!(list(&[("Authorization", "Bearer first")]).status, 200);
    assert_eq!(list(&[("X-API-Key", "second"), ("Host", "sandbox.example")]).status, 200);
    assert_eq!(server.get("/healthz").status, 200);
}

#[test]
fn an_open_address_or_an_empty_key_is_refused() {
    for (flags, cause) in
        [(["--listen", "0.0.0.0:0"], "without API keys"), (["--api-keys", "a,,b"], "is empty")]
    {
        let output = belljar().arg("serve").args(flags).output().unwrap();
        assert_eq!(output.status.code(), Some(125));
        assert!(String::from_utf8_lossy(&output.stderr).contains(cause));
    }
}

#[test]
fn a_flag_beats_a_variable_which_beats_the_file() {
    let folder = tempfile::tempdir().unwrap();
    let config = folder.path().join("belljar.toml");
    std::fs::write(
        &config,
        "\u{feff}listen = '127.0.0.1:0'\r\napi_keys = ['file']\r\nmax-sandboxes = 9\r\n",
    )
    .unwrap();
    for (variable, flags, key) in [
        (None, &[][..], "file"),
        (Some("env"), &[], "env"),
        (Some("env"), &["--api-keys", "flag"], "flag"),
    ] {
        let mut command = belljar();
        command
            .arg("serve")
            .arg("--config")
            .arg(&config)
            .args(flags)
            .envs(variable.map(|key| ("BELLJAR_API_KEYS", key)));
        let server = Server::spawn(&mut command);
        let accepted =
            |key: &&str| server.send("GET", "/v1/tools", &[("X-API-Key", key)], b"").status == 200;
        assert_eq!(["file", "env", "flag"].into_iter().filter(accepted).collect::<Vec<_>>(), [key]);
    }

    for (text, cause) in [
        ("lisen = 'x'", "no setting named lisen"),
        ("\napi_keys = ['hunter2", "line 2"),
        ("max_memory = 'lots'", "lots"),
    ] {
        std::fs::write(&config, text).unwrap();
        let stderr = belljar().arg("serve").env("BELLJAR_CONFIG", &config).output().unwrap().stderr;
        let stderr = String::from_utf8_lossy(&stderr);
        assert!(
            stderr.contains(cause) && !stderr.contains("hunter2") && !stderr.contains("panic"),
            "{stderr}"
        );
    }
}
