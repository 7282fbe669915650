//! What a cell's reply holds, beyond what the cases check.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use crate::support::{Server, text};

#[test]
fn a_frame_comes_as_text_and_html_and_a_figure_as_png() {
    let server = Server::start();
    let execution = server
        .sandbox()
        .python("import pandas as pd\nframe = pd.DataFrame({'<a>': [1, 2]})\nframe.plot()\nframe");
    assert_eq!(execution["result"]["text/plain"], "   <a>\n0    1\n1    2");
    assert!(text(&execution["result"]["text/html"]).contains("<th>&lt;a&gt;</th>"));
    let [figure] = execution["displays"].as_array().unwrap().as_slice() else {
        panic!("{execution}")
    };
    assert!(BASE64_STANDARD.decode(text(&figure["image/png"])).unwrap().starts_with(b"\x89PNG"));
    assert_eq!(execution["files"], json!([]));
}

#[test]
fn each_figure_is_shown_once_with_any_backend() {
    let server = Server::start();
    for (code, displays) in [
        (
            "import matplotlib; matplotlib.use('Agg'); plt.plot([1]); plt.show(); plt.plot([2]); plt.show()",
            2,
        ),
        ("figure, axes = plt.subplots(); display(figure)", 1),
        ("figure, axes = plt.subplots(); display(figure); axes.plot([1]);", 2),
        ("figure, axes = plt.subplots(); figure.show()", 1),
        ("plt.plot([1]); plt.savefig('a.png'); plt.close()", 0),
    ] {
        let execution =
            server.sandbox().python(&format!("import matplotlib.pyplot as plt\n{code}"));
        assert_eq!(execution["displays"].as_array().unwrap().len(), displays, "{code}");
        assert_eq!(
            (&execution["status"], &execution["stderr"]),
            (&json!("ok"), &json!("")),
            "{code}"
        );
    }
}

#[test]
fn displays_keep_their_order_and_json_is_json() {
    let server = Server::start();
    let code = "from IPython.display import JSON, Markdown, display
display(Markdown('**a**'), JSON({'n': float('nan'), 'l': [1]}))
display({'text/csv': 'a,b'}, raw=True)";
    let displays = &server.sandbox().python(code)["displays"];
    assert_eq!(displays[0]["text/markdown"], "**a**");
    assert_eq!(displays[1]["application/json"], json!({ "n": null, "l": [1] }));
    assert_eq!(displays[2], json!({ "text/csv": "a,b" }));
}

#[test]
fn tracebacks_show_only_the_users_lines() {
    let server = Server::start();
    let sandbox = server.sandbox();
    sandbox.put(
        "helper.py",
        "import pandas as pd\ndef load():\n    return pd.DataFrame()['missing']\n",
    );
    let error = &sandbox.python("import helper\nhelper.load()")["error"];
    assert_eq!((text(&error["name"]), text(&error["message"])), ("KeyError", "'missing'"));
    let frames: Vec<_> =
        text(&error["traceback"]).lines().filter(|line| line.starts_with("  File")).collect();
    assert_eq!(
        frames,
        [
            r#"  File "<cell-1>", line 2, in <module>"#,
            r#"  File "/home/user/helper.py", line 3, in load"#
        ]
    );
    assert!(text(&error["traceback"]).contains("    helper.load()\n"));

    let syntax = &sandbox.python("x = 1\nif x print(x)")["error"];
    assert!(
        text(&syntax["traceback"]).starts_with("  File \"<cell-2>\", line 2\n    if x print(x)"),
        "{syntax}"
    );
}

#[test]
fn stdin_belongs_to_one_cell() {
    let server = Server::start();
    let sandbox = server.sandbox();
    let execution = sandbox.run(json!({ "code": "input('name? ')", "stdin": "Zoë\nunread\n" }));
    assert_eq!(
        (&execution["stdout"], &execution["result"]["text/plain"]),
        (&json!("name? "), &json!("'Zoë'"))
    );
    assert_eq!(sandbox.python("input()")["error"]["name"], "EOFError");

    let code = "require('fs').readFileSync(0, 'utf8').length";
    let execution = sandbox
        .run(json!({ "language": "javascript", "code": code, "stdin": "x".repeat(200_000) }));
    assert_eq!(execution["result"]["text/plain"], "200000");
}

#[test]
fn exiting_is_an_error_with_its_own_code() {
    let server = Server::start();
    let execution = server.sandbox().python("import sys; sys.exit(3)");
    assert_eq!((text(&execution["status"]), &execution["exit_code"]), ("error", &json!(3)));
    assert_eq!(
        (&execution["error"]["name"], &execution["context_reset"]),
        (&json!("SystemExit"), &json!(false))
    );
}

#[test]
fn odd_output_and_closed_streams_do_not_spoil_later_cells() {
    let server = Server::start();
    let sandbox = server.sandbox();
    assert_eq!(sandbox.python("import os; os.write(1, b'a\\xffb');")["stdout"], "a\u{fffd}b");
    assert_eq!(sandbox.python("raise ValueError('\\ud800')")["error"]["name"], "ValueError");
    for spoiler in [
        "import sys; sys.stdout.close()",
        "os.close(1)",
        "import json; json.dumps = json.loads = None",
    ] {
        sandbox.python(spoiler);
        assert_eq!(sandbox.python("print('fine')")["stdout"], "fine\n", "{spoiler}");
    }
    let rewrapped =
        "import io; sys.stdout = io.TextIOWrapper(sys.stdout.buffer, encoding='utf-8'); print('é')";
    assert_eq!(sandbox.python(rewrapped)["stdout"], "é\n");
}

#[test]
fn asyncio_run_works_and_a_hopeless_await_is_an_error() {
    let server = Server::start();
    let sandbox = server.sandbox();
    assert_eq!(sandbox.eval("python", "import asyncio\nasyncio.run(asyncio.sleep(0.01, 5))"), "5");
    assert!(
        text(&sandbox.python("await asyncio.Event().wait()")["error"]["message"])
            .contains("deadlock")
    );
    assert_eq!(sandbox.eval("python", "await asyncio.sleep(0, 6)"), "6");
}

#[test]
fn a_rich_form_that_fails_does_not_cost_the_plain_one() {
    let server = Server::start();
    let execution = server
        .sandbox()
        .python("class A:\n def _repr_html_(self): 1 / 0\n def __repr__(self): return 'a'\nA()");
    assert_eq!(execution["result"], json!({ "text/plain": "a" }));
    assert!(text(&execution["stderr"]).contains("_repr_html_ failed"));
}

#[test]
fn what_cannot_be_done_right_is_an_error_that_does_not_mislead() {
    let server = Server::start();
    let sandbox = server.sandbox();
    assert_eq!(
        sandbox.python("import absent")["error"]["traceback"].as_str().unwrap().lines().last(),
        Some("ModuleNotFoundError: No module named 'absent'")
    );
    assert!(text(&sandbox.python("import locale; locale.setlocale(locale.LC_ALL, 'de_DE.UTF-8')")["error"]["message"]).contains("unsupported"));
    sandbox.eval("python", "saved = locale.setlocale(locale.LC_ALL); locale.setlocale(locale.LC_ALL, ''); locale.setlocale(locale.LC_ALL, saved)");
}
