//! `belljar run`.

use std::fs;
use std::io::{Read, Write};
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::support::belljar;

/// The exit code, stdout and stderr.
pub fn finish(command: &mut Command) -> (i32, String, String) {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

fn run(args: &[&str]) -> (i32, String, String) {
    finish(belljar().arg("run").args(args))
}

fn names(folder: &Path) -> Vec<String> {
    let mut names: Vec<_> = folder
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

pub fn assert_the_readmes_example_works(belljar: &mut Command) {
    let readme = include_str!("../../README.md");
    let line =
        readme.lines().find_map(|line| line.strip_prefix("cargo run --release -- ")).unwrap();
    let out = tempfile::tempdir().unwrap();
    let (code, stdout, stderr) =
        finish(belljar.args(line.strip_suffix(" out").unwrap().split(' ')).arg(out.path()));
    assert_eq!(code, 0, "{stderr}");
    assert!(stdout.contains("1990") && readme.contains(&stdout), "{stdout}");
    assert_eq!(names(out.path()), ["figure-1.png", "yearly.csv"]);
    assert!(fs::read(out.path().join("figure-1.png")).unwrap().starts_with(b"\x89PNG"));
}

#[test]
fn the_readmes_example_gives_its_table_and_a_chart() {
    assert_the_readmes_example_works(&mut belljar());
}

#[test]
fn the_exit_code_is_the_guests() {
    assert_eq!(run(&["-c", "1 + 1"]), (0, "2\n".into(), String::new()));
    assert_eq!(run(&["-c", "exit(3)"]), (3, String::new(), String::new()));
    assert_eq!(run(&["-c", "exit('why')"]), (1, String::new(), "why\n".into()));
    assert_eq!(
        run(&["-l", "javascript", "-c", "process.exit(4)"]),
        (4, String::new(), String::new())
    );
    assert_eq!(run(&["-c", "while True: pass", "--timeout", "0.2"]).0, 124);
    let (code, _, stderr) = run(&["-c", "1 / 0"]);
    assert!(code == 1 && stderr.ends_with("ZeroDivisionError: division by zero\n"), "{stderr}");
    let (code, stdout, _) = run(&["--json", "-c", "print(1); 1 / 0"]);
    assert_eq!(
        (code, &serde_json::from_str::<serde_json::Value>(&stdout).unwrap()["stdout"]),
        (1, &"1\n".into())
    );
}

#[test]
fn a_script_has_its_name_arguments_and_neighbours() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name).into_os_string().into_string().unwrap();
    fs::create_dir(path("app")).unwrap();
    fs::write(path("app/helper.py"), "word = 'é'").unwrap();
    fs::write(
        path("app/main.py"),
        "\u{feff}import sys, helper\r\nprint(__name__, sys.argv, helper.word)\r\n10**5000",
    )
    .unwrap();
    let printed = run(&[&path("app/main.py"), "--dir", &path(""), "--", "-x", "a b"]).1;
    assert_eq!(printed, "__main__ ['/home/user/app/main.py', '-x', 'a b'] é\n");

    fs::write(
        path("late.js"),
        "#!/usr/bin/env node\nsetTimeout(() => console.log(process.argv.slice(1)), 5)",
    )
    .unwrap();
    assert_eq!(run(&[&path("late.js"), "--", "y"]).1, "[ '/home/user/late.js', 'y' ]\n");

    fs::write(path("wide.py"), b"\xff\xfe1\0").unwrap();
    fs::write(path("notes.txt"), "").unwrap();
    for (file, cause) in
        [("absent.py", "No such file"), ("wide.py", "UTF-8"), ("notes.txt", "--language")]
    {
        let (code, _, stderr) = run(&[&path(file)]);
        assert!(code == 125 && stderr.contains(cause), "{stderr}");
    }
}

#[test]
fn bytes_stream_both_ways_and_a_closed_pipe_ends_the_run() {
    let code = "import sys\nwhile True: sys.stdout.buffer.write(sys.stdin.buffer.read1(9) or b'.')";
    let mut child = belljar()
        .args(["run", "--timeout", "3600", "-c", code])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut stdin, mut stdout) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
    let mut echo = [0; 2];
    stdin.write_all(b"\xff\0").unwrap();
    stdout.read_exact(&mut echo).unwrap();
    assert_eq!(&echo, b"\xff\0");
    drop((stdin, stdout));
    assert_eq!(child.wait().unwrap().code(), Some(141));
}

#[test]
fn waiting_for_input_obeys_the_timeout() {
    let mut child = belljar()
        .args(["run", "--timeout", "0.2", "-c", "input()"])
        .stdin(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let _held_open = child.stdin.take();
    assert_eq!(child.wait().unwrap().code(), Some(124));
}

#[test]
fn nothing_outside_dir_is_read_and_nothing_outside_out_is_written() {
    let root = tempfile::tempdir().unwrap();
    let [dir, out, private] = ["dir", "out", "private"].map(|name| root.path().join(name));
    [&dir, &out, &private].into_iter().try_for_each(fs::create_dir).unwrap();
    fs::write(private.join("secret"), "secret").unwrap();
    fs::write(dir.join("input"), "original").unwrap();
    symlink(private.join("secret"), dir.join("peek")).unwrap();
    symlink("../private/secret", out.join("input")).unwrap();
    symlink("../private", out.join("door")).unwrap();
    let run = |code: &str| {
        finish(belljar().args(["run", "-c", code, "--dir"]).arg(&dir).arg("--out").arg(&out))
    };

    assert!(run("open('peek').read()").2.contains("FileNotFoundError"));
    assert_eq!(run("import os; open('input', 'w').write('new'); os.symlink('/', 'escape')").0, 0);
    assert_eq!(
        run("import os; os.mkdir('door'); open('door/planted', 'w'); open('later', 'w')").0,
        125
    );
    fs::remove_file(out.join("later")).unwrap();

    assert_eq!(
        (names(&out), names(&private)),
        (vec!["door".into(), "input".into()], vec!["secret".to_owned()])
    );
    let read = |path| fs::read_to_string(path).unwrap();
    assert_eq!(
        [out.join("input"), dir.join("input"), private.join("secret")].map(read),
        ["new", "original", "secret"]
    );
}

#[test]
fn a_figure_never_overwrites_a_file_of_the_scripts() {
    let out = tempfile::tempdir().unwrap();
    let code =
        "import matplotlib.pyplot as plt; plt.plot([1]); open('figure-1.png', 'w').write('mine');";
    finish(belljar().args(["run", "-c", code, "--out"]).arg(out.path()));
    assert_eq!(names(out.path()), ["figure-1.png", "figure-2.png"]);
    assert_eq!(fs::read(out.path().join("figure-1.png")).unwrap(), b"mine");
    assert!(run(&["-c", code]).2.contains("--out"));
}
