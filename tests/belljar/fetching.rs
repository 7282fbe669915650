//! `web_fetch`: what it reaches, what it makes of a page, and its approvals.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::support::{Sandbox, Server, assert_refused, belljar, eventually, text};
use crate::web_mock::Web;

fn unasking(web: &Web, more: &[&str]) -> Server {
    Server::with(&[&web.fetch_flags(), &["--fetch-mode", "auto"][..], more].concat())
}

fn fetch(sandbox: &Sandbox, url: &str) -> Value {
    sandbox.tool("web_fetch", json!({ "url": url }))
}

fn encoded(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

#[test]
fn a_page_comes_back_as_markdown_and_other_text_as_it_is() {
    let web = Web::start();
    let server = unasking(&web, &[]);
    let (sandbox, at) = (server.sandbox(), |path| web.url("docs.test", path));
    let content = format!(
        "# Tides\n\nHigh water is **twice** a day: see [the moon]({}).",
        at("/moon?a=1&b=2")
    );
    for (path, end) in [("/page#top", "/page"), ("/moved", "/page"), ("/compressed", "/compressed")]
    {
        assert_eq!(
            fetch(&sandbox, &at(path))["data"],
            json!({ "url": at(end), "title": "Tide tables", "content": content })
        );
    }
    for (path, content) in [
        ("/header-charset", "café"),
        ("/meta-charset", "кафе"),
        ("/no-charset", "é caf\u{fffd}"),
        ("/data", r#"{"a": "<b>"}"#),
    ] {
        assert_eq!(fetch(&sandbox, &at(path))["data"]["content"], content);
    }

    let (mut whole, mut offset) = (String::new(), json!(0));
    while !offset.is_null() {
        let part =
            &sandbox.tool("web_fetch", json!({ "url": at("/long"), "offset": offset }))["data"];
        assert!(text(&part["content"]).len() <= 32_000 && text(&part["content"]).ends_with('\n'));
        whole += text(&part["content"]);
        offset = part["next_offset"].clone();
    }
    assert_eq!(whole, (0..9000).map(|n| format!("é line {n}\n")).collect::<String>());
}

#[test]
fn html_as_people_write_it_keeps_its_structure() {
    let web = Web::start();
    let server = unasking(&web, &[]);
    let sandbox = server.sandbox();
    for (html, markdown) in [
        (
            "<P>one<p>two<BR>three</p> <div>four</div>five &lt;b&gt;&nbsp;<i></i>six",
            "one\n\ntwo\nthree\n\nfour\nfive <b> six",
        ),
        (
            "<ul><li>a<ol start=9><li>b<li>c</ol><li><b>d </b>e</ul>f",
            "- a\n  9. b\n  10. c\n- **d** e\n\nf",
        ),
        ("<blockquote><p>a<p>b</blockquote>c", "> a\n>\n> b\n\nc"),
        (
            "<pre>\nif a:\n    <b>b</b>('```')\n\nc</pre>use <code>x  &amp; y</code>.",
            "````\nif a:\n    b('```')\n\nc\n````\n\nuse `x & y`.",
        ),
        (
            "<table><tr><th>a<th>b<th>c<tr><td rowspan=2>1<td colspan=2><p>x|y<p>z<tr><td><td>3</table>end",
            "| a | b | c |\n| --- | --- | --- |\n| 1 | x\\|y z | |\n| | | 3 |\n\nend",
        ),
        (
            "<base href=//a.test/b/><a href=c><h2>T</h2>d</a> <a href=javascript:x>e</a> <a href=#f>f</a>",
            "## [T](http://a.test/b/c)\n\n[d](http://a.test/b/c) e f",
        ),
        (
            "<img src=//a.test/i.png alt='A cat'><img src=x> m<sup>2</sup> <del>5</del>",
            "![A cat](http://a.test/i.png) m^(2) ~~5~~",
        ),
        (
            "<p hidden>a<p>b<svg><title>c</title><path/></svg><script>'</p>d'</script><template><p>e</template><!-- f -->g",
            "bg",
        ),
        ("<main></main>all of it", "all of it"),
        ("<table><tr><td><td><main aria-hidden=true><h1>Title</h1></main></table>", "# Title"),
        (
            "<table><tr><th>a<th>b<tr><td><pre>c</pre><td>d</table>",
            "| a | b |\n| --- | --- |\n| `c` | d |",
        ),
        ("<code>a <math><mi>x</mi><annotation>y</annotation></math> b</code>", "`a x b`"),
        (
            "<table><tr><td><td><h1>T</h1><pre>a\n  b|c</pre><td>d</table>",
            "# T\n\n```\na\n  b|c\n```\n\nd",
        ),
        (
            "<table><tr><td>a<td><table><tr><td>b<td/></table><td>c</table>",
            "| a\n\n| b | |\n| --- | --- |\n\nc",
        ),
        ("2<sup>n - 1</sup> log<sub>2</sub>8", "2^(n - 1) log_(2)8"),
        (
            "<math><mfrac><mn>1</mn><mn>2</mn></mfrac></math> <math alttext=x^2><mi>x</mi></math>",
            "$frac(1 2 )$ $x^2$",
        ),
        (
            "<math><semantics><mn>1</mn><annotation>\\pi</annotation></semantics></math><i aria-hidden=true>1</i>",
            "$\\pi$",
        ),
        (
            "<pre><code class=language-js><a data-nosnippet>1</a>a;</code><code class=language-js>b;</code><button>copy</pre>",
            "```\na;\nb;\n```",
        ),
        (
            "a<svg><title/><style/></svg><script src=x />f('<nav>')</script>b<p style='DISPLAY: none'>c</p><dialog>d</dialog>",
            "ab",
        ),
    ] {
        let url = web.url("docs.test", &format!("/echo?html={}", encoded(html)));
        assert_eq!(fetch(&sandbox, &url)["data"]["content"], markdown, "{html}");
    }
    // A parser that builds a tree takes hours over some of these.
    for html in [
        "<div>",
        "<b a=1><p>",
        "<ul><li>",
        "<table><td>",
        "<blockquote>",
        "<td colspan=999 rowspan=999>",
    ] {
        let url = web.url(
            "docs.test",
            &format!("/repeat?times={}&html={}", 5_000_000 / html.len(), encoded(html)),
        );
        assert_eq!(fetch(&sandbox, &url)["successful"], true, "{html}");
    }
    let (start, blank_line) = (encoded(&("<blockquote>".repeat(99) + "<pre>x")), encoded("\n"));
    let url =
        web.url("docs.test", &format!("/repeat?start={start}&times=5000000&html={blank_line}"));
    assert_refused(&fetch(&sandbox, &url), "more than 8388608 bytes");
}

#[test]
fn a_server_that_misbehaves_is_given_up_on() {
    let web = Web::start();
    let server = unasking(&web, &["--web-timeout", "3"]);
    let sandbox = server.sandbox();
    for (path, cause) in [
        ("/error", "answered 500"),
        ("/missing", "answered 404"),
        ("/silent", "more than 3 s"),
        ("/drip", "more than 3 s"),
        ("/bomb", "more than 5242880 bytes"),
        ("/large", "more than 5242880 bytes"),
        ("/empty-blocks", "more than 5242880 bytes"),
        ("/half-compressed", "cannot be decompressed"),
        ("/brotli", "encoding br"),
        ("/cut-off", "broke off"),
        ("/loop", "5 redirects"),
        ("/document", "application/pdf"),
    ] {
        assert_refused(&fetch(&sandbox, &web.url("docs.test", path)), cause);
    }
}

#[test]
fn only_allowed_public_hosts_are_reached_even_by_redirects_or_a_proxy() {
    let (web, proxy) = (Web::start(), Web::start());
    let mut command = belljar();
    command
        .args(["serve", "--listen", "127.0.0.1:0", "--fetch-mode", "auto"])
        .args(web.fetch_flags());
    let server = Server::spawn(
        command.envs(["http_proxy", "ALL_PROXY"].map(|name| (name, proxy.url("127.0.0.1", "")))),
    );
    let sandbox = server.sandbox();
    let refusals = [
        (web.url("unlisted.test", "/page"), "not an allowed host. Those are docs.test"),
        (proxy.url("docs.test", "/page"), "not an allowed host"),
        (web.url("docs.test@unlisted.test", "/page"), "user name"),
        (web.url("localhost", "/page"), "not at a public address"),
        (web.url("127.0.0.1", "/page"), "not at a public address"),
        (web.url("0x7f.1", "/page"), "not at a public address"),
        (web.url("[::ffff:127.0.0.1]", "/page"), "not at a public address"),
        ("file:///etc/passwd".into(), "not a web address"),
    ];
    for (url, cause) in &refusals {
        assert_refused(&fetch(&sandbox, url), cause);
        assert_refused(
            &fetch(&sandbox, &web.url("docs.test", &format!("/redirect?to={}", encoded(url)))),
            cause,
        );
    }
    assert!(web.targets().iter().all(|target| target.starts_with("/redirect")));
    assert_eq!((web.requests().len(), proxy.requests().len()), (refusals.len(), 0));
}

fn next_approval(server: &Server) -> Value {
    let first = || server.get("/v1/approvals").json()["approvals"][0].clone();
    eventually("a question", || !first().is_null());
    first()
}

fn answer(server: &Server, approval: &Value, approve: bool) -> u16 {
    server
        .post(&format!("/v1/approvals/{}", text(&approval["id"])), json!({ "approve": approve }))
        .status
}

#[test]
fn a_fetch_waits_for_a_yes_and_asks_again_for_another_host() {
    let web = Web::start();
    let server = Server::with(&web.fetch_flags());
    let (sandbox, elsewhere) =
        (server.sandbox_with(json!({ "keep_alive": 3600 })), web.url("other.test", "/moved"));
    let url = web.url("docs.test", &format!("/redirect?to={}", encoded(&elsewhere)));
    for (answers, requests) in [(&[false][..], 0), (&[true, false], 1), (&[true, true], 4)] {
        let fetched = std::thread::scope(|scope| {
            let fetching = scope.spawn(|| fetch(&sandbox, &url));
            for (approve, asked_for) in answers.iter().zip([&url, &elsewhere]) {
                let approval = next_approval(&server);
                assert_eq!(
                    (text(&approval["url"]), text(&approval["sandbox_id"])),
                    (&**asked_for, &*sandbox.id)
                );
                assert_eq!(
                    [*approve, !approve].map(|approve| answer(&server, &approval, approve)),
                    [204, 404]
                );
            }
            fetching.join().unwrap()
        });
        match answers.last() {
            Some(true) => assert_eq!(fetched["data"]["title"], "Tide tables"),
            _ => assert_refused(&fetched, "did not approve"),
        }
        assert_eq!(web.requests().len(), requests);
    }

    let request = json!({ "sandbox_id": sandbox.id, "url": url }).to_string();
    let caller = server.open("POST", "/v1/tools/web_fetch", &[], &request);
    let approval = next_approval(&server);
    drop(caller);
    eventually("its withdrawal", || server.get("/v1/approvals").json()["approvals"] == json!([]));
    assert_eq!((answer(&server, &approval, true), web.requests().len()), (404, 4));
}

#[test]
fn deleting_a_sandbox_withdraws_its_fetch() {
    let web = Web::start();
    let server = Server::with(&web.fetch_flags());
    let sandbox = server.sandbox();
    std::thread::scope(|scope| {
        let fetching = scope.spawn(|| fetch(&sandbox, &web.url("docs.test", "/page")));
        let approval = next_approval(&server);
        server.delete(&sandbox.path);
        assert_refused(&fetching.join().unwrap(), "no sandbox");
        assert_eq!((answer(&server, &approval, true), web.requests().len()), (404, 0));
    });
}

#[test]
fn no_answer_means_no() {
    let web = Web::start();
    let server = Server::with(&[web.fetch_flags(), vec!["--approval-timeout", "1"]].concat());
    let sandbox = server.sandbox();
    assert_refused(
        &fetch(&sandbox, &web.url("docs.test", "/page")),
        "nobody approved it within 1 s",
    );
    assert_eq!(
        sandbox.watch(None).until("approval_ended").pop().unwrap().data["outcome"],
        "expired"
    );
    assert_eq!(web.requests().len(), 0);
}
