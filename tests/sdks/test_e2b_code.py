import base64
import hashlib
import json
import threading

import e2b
import pytest
from e2b_code_interpreter import Sandbox
from harness import eventually, printed

LANGUAGES = {
    "python": ("import os\nx = {}", "print(x)", "print(os.getcwd())", "import os; print(os.environ.get('{}', ''))"),
    "javascript": ("var x = {}", "console.log(x)", "console.log(process.cwd())", "console.log(process.env.{} ?? '')"),
    "typescript": (
        "var x: number = {}",
        "console.log(x)",
        "console.log(process.cwd())",
        "console.log(process.env.{} ?? '')",
    ),
    "bash": ("x={}", "set -u; echo $x", "pwd", "printenv {} || echo"),
}


def test_a_cell_gives_output_a_value_an_error_and_its_count(sandbox):
    execution = sandbox.run_code("import sys\nprint('a', 'b'); print('e', file=sys.stderr); display(1); 'text'")
    assert (execution.logs.stdout, execution.logs.stderr) == (["a b\n"], ["e\n"])
    assert [(it.text, it.is_main_result) for it in execution.results] == [("1", False), ("text", True)]
    failed = sandbox.run_code("print('before')\n1 / 0")
    assert (failed.logs.stdout, failed.execution_count) == (["before\n"], 2)
    assert (failed.error.name, failed.error.value) == ("ZeroDivisionError", "division by zero")
    assert "1 / 0" in failed.error.traceback
    assert sandbox.run_code("null.x", language="JS").error.name == "TypeError"
    assert sandbox.run_code("exit 3", language="bash").error.value == "exit code 3"


def test_output_comes_while_the_cell_runs_even_without_a_line_end(sandbox):
    code = "import os, time\nprint('wait', end='')\nwhile not os.path.exists('go'): time.sleep(0.01)\nprint('ed')"
    seen = []

    def release(message):
        seen.append(message)
        sandbox.files.write("go", "")

    sandbox.run_code(code, on_stdout=release)
    assert [(it.line, type(it.timestamp)) for it in seen] == [("wait", int), ("ed\n", int)]


@pytest.mark.parametrize("language", LANGUAGES)
def test_contexts_are_apart_and_can_be_listed_restarted_and_removed(sandbox, language):
    assign, show, where, _ = LANGUAGES[language]
    context = sandbox.create_code_context(language=language, cwd="later")
    assert sandbox.list_code_contexts()[-1] == context
    assert (context.language, context.cwd) == (language, "/home/user/later")
    assert "/home/user/later: no such file" in sandbox.run_code("", context=context).error.value
    sandbox.files.make_dir("later")

    sandbox.run_code(assign.format(1), language=language)
    sandbox.run_code(assign.format(2), context=context)
    sandbox.pause()
    sandbox.connect()
    assert (
        printed(sandbox.run_code(show, language=language)) + printed(sandbox.run_code(show, context=context))
        == "1\n2\n"
    )
    sandbox.restart_code_context(context)
    after = sandbox.run_code(show, context=context)
    assert (after.error is not None, after.execution_count) == (True, 1)
    sandbox.run_code(assign.format(3), context=context)
    assert printed(sandbox.run_code(where, context=context)) == "/home/user/later\n"

    sandbox.remove_code_context(context)
    assert [it.id for it in sandbox.list_code_contexts()] == list(LANGUAGES)
    for call in (
        sandbox.restart_code_context,
        sandbox.remove_code_context,
        lambda it: sandbox.run_code("", context=it),
    ):
        with pytest.raises(e2b.NotFoundException, match="no context"):
            call(context)


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_cells_variables_are_text_and_last_for_it_alone(server, language):
    sandbox, hostile = Sandbox.create(envs={"OWN": "sandbox's"}), "'\"; $(exit) `x` \\n\né"

    def read(name, **envs):
        return printed(sandbox.run_code(LANGUAGES[language][3].format(name), language=language, envs=envs))[:-1]

    assert (read("OWN", OWN=hostile), read("OWN")) == (hostile, "sandbox's")
    assert (read("NEW", NEW=hostile), read("NEW")) == (hostile, "")
    assert sandbox.run_code("(", language=language, envs={"NEW": "failed"}).error
    assert read("NEW") == ""
    with pytest.raises(e2b.SandboxException, match="cannot be set"):
        read("NEW", **{"A=B": ""})


def test_a_bash_context_keeps_what_a_shell_would(server):
    sandbox = Sandbox.create(envs={"GONE": "1", "not-a-name": "passed"})

    def bash(code):
        return sandbox.run_code(code, language="bash")

    setup = r"""
        text=$'two\nlines \xff é'; list=(a 'b c'); declare -A map; declare -i count=2; export SHOWN=yes; unset GONE
        shopt -s extglob
        greet() { case $1 in @(a|b)) cat <<END
declare -- UID="$1"
END
        esac; }; alias hello='echo hi'; umask 027; cd /tmp; set -o pipefail; trap 'echo bye' EXIT"""
    assert printed(bash(setup)) == "bye\n"
    check = """map[key]=v; count+=3; printf %s "$text" | wc -c
        echo "${list[1]}" ${!map[@]} $count ${GONE-gone} $PWD $OLDPWD
        printenv SHOWN not-a-name; greet a; hello; umask; false | true; echo $? $LINENO
        compgen -e | grep -c belljar || :"""
    expected = '14\nb c key 5 gone /tmp /home/user\nyes\npassed\ndeclare -- UID="a"\nhi\n0027\n1 3\n0\n'
    assert printed(bash(check)) == expected

    assert bash("set -e; count=7; false; count=8").error.value == "exit code 1"
    assert printed(bash("set +e; echo $count")) == "7\n"
    for cell, cause in [
        ("exec true", "killed or replaced"),
        ("die() { local count=1; exit; }; die", "inside a function"),
        ("big=$(yes | head -c 5M)", "over 4 MiB"),
    ]:
        assert cause in "".join(bash(f"count=9; {cell}").logs.stderr)
        assert printed(bash("echo $count")) == "7\n"


@pytest.mark.parametrize(
    ("first", "envs", "then", "expected"),
    [
        ("A=(1 2 3)", {"A": "new"}, "echo ${A[@]}", "1 2 3"),
        (":", {"K": "secret"}, "echo ${K-unset}", "unset"),
        ("set -eu; IFS=$'\\n'; set -- a 'echo b'", {}, 'echo $# "$2"', "2 echo b"),
        ("set +Bh", {}, "echo $- {a,b}", "c {a,b}"),
        ("unset OLDPWD", {}, "echo ${OLDPWD-unset}", "unset"),
        ("export A=1; declare -n R=A", {"R": "z"}, "echo $A $R", "1 1"),
        ("set -x", {}, "echo $-", "hxBc"),
        ("pushd /tmp; pushd /opt", {}, "dirs; cd -", "/opt /tmp ~\n/tmp"),
        ("set -- a 'b c'", {}, "echo $# $2", "2 b c"),
        ("shopt -s extglob\nf() { case a in @(a)) echo f; esac; }; shopt -u extglob", {}, "shopt -s extglob; f", "f"),
        ("my-f() { echo f; }; set -o posix", {}, "set +o posix; my-f", "f"),
        ("x=1; set -T; trap 'echo x=2' DEBUG", {}, "echo $x", "1"),
        ("cd() { echo no; }; shift() { :; }; builtin cd /tmp", {}, "echo $PWD $#", "/tmp 0"),
    ],
)
def test_a_bash_context_comes_whole_through_another_cell(sandbox, first, envs, then, expected):
    sandbox.run_code(first, language="bash")
    sandbox.run_code("readonly K", language="bash", envs=envs)
    assert printed(sandbox.run_code(then, language="bash")) == f"{expected}\n"


@pytest.mark.parametrize(
    ("language", "loop"),
    [("python", "while True: pass"), ("javascript", "for (;;);"), ("bash", "while :; do :; done")],
)
def test_hanging_up_or_restarting_interrupts_a_cell(sandbox, language, loop):
    assign, show, _, _ = LANGUAGES[language]
    sandbox.run_code(assign.format(1), language=language)

    def hang_up(_):
        raise InterruptedError

    with pytest.raises(InterruptedError):
        sandbox.run_code(f"{show}\n{loop}", language=language, on_stdout=hang_up)
    with pytest.raises(e2b.TimeoutException):
        sandbox.run_code(loop, language=language, timeout=0.5)
    assert printed(sandbox.run_code(show, language=language)) == "1\n"

    stuck = sandbox.run_code(
        f"{show}\n{loop}", language=language, on_stdout=lambda _: sandbox.restart_code_context(language)
    )
    assert stuck.error.name == "ContextRestarted"


def test_a_context_that_was_lost_says_so(sandbox):
    sandbox.run_code("x = 1")
    died = sandbox.run_code("import os; os.abort()")
    assert (died.error is not None, "its variables are gone" in died.logs.stderr[-1]) == (True, True)
    assert sandbox.run_code("x").error.name == "NameError"


def test_a_pause_waits_for_no_cell_for_ever(sandbox):
    started = threading.Event()
    code = "import os, time\nprint()\nwhile not os.path.exists('go'): time.sleep(0.01)"
    cell = threading.Thread(target=sandbox.run_code, args=[code], kwargs={"on_stdout": lambda _: started.set()})
    cell.start()
    eventually(started.is_set)
    with pytest.raises(e2b.exceptions.ServiceBusyException, match="while a call is running"):
        sandbox.pause(retries=0)
    sandbox.files.write("go", "")
    cell.join()


def test_characters_that_are_split_between_writes_arrive_whole(sandbox):
    text = "é€🙂\u2028\x85\x1c\x00"
    code = f"import os, time\nfor byte in {text.encode()!r}: os.write(1, bytes([byte])); time.sleep(0.07)\n"
    assert printed(sandbox.run_code(code + "os.write(1, b'\\xff\\xe2\\x82');")) == text + "\ufffd\ufffd"
    assert sandbox.run_code("print('€' * 500_000); '🙂' * 500_000").text == "🙂" * 500_000


def test_a_hundred_megabytes_of_output_arrive_whole(sandbox):
    lines, expected = (f"{n:08} é {'x' * 987}\n" for n in range(100_000)), hashlib.sha256()
    for line in lines:
        expected.update(line.encode())
    output = printed(sandbox.run_code("for n in range(100_000): print(f'{n:08} é', 'x' * 987)")).encode()
    assert (len(output), hashlib.sha256(output).digest()) == (100_000_000, expected.digest())


def test_values_come_in_each_of_their_forms(sandbox):
    forms = {"text/markdown": "m", "text/latex": "l", "image/svg+xml": "<svg/>", "application/x-mine+json": [1]}
    (shown,) = sandbox.run_code(f"display({forms}, raw=True)").results
    assert (shown.markdown, shown.latex, shown.svg, shown.extra) == (
        "m",
        "l",
        "<svg/>",
        {"application/x-mine+json": [1]},
    )
    saved = sandbox.run_code("from PIL import Image\nImage.new('RGB', (2, 2)).save('a.png')").results
    assert [base64.b64decode(it.png)[:4] for it in saved] == [b"\x89PNG"]
    assert sandbox.run_code("Image.new('F', (2, 2)).save('a.tiff')").error is None


def test_tables_and_dicts_come_as_data_with_null_for_nan(sandbox):
    sandbox.run_code("import datetime, numpy as np, pandas as pd")
    columns = "{'n': [1.5, np.nan, -np.inf], 7: pd.to_datetime(['2020-01-02', None, None]), 's': ['é', None, '']}"
    (table,) = sandbox.run_code(f"pd.DataFrame({columns})").results
    assert table.data == {"n": [1.5, None, None], "7": ["2020-01-02T00:00:00", None, None], "s": ["é", None, ""]}
    assert "<table" in table.html

    value = "{'a': [float('nan'), np.float32(2), np.arange(2), 2**70], 1: (datetime.date(2020, 1, 2), np.True_)}"
    execution = sandbox.run_code(value)
    assert execution.results[0].json == {"a": [None, 2.0, [0, 1], 2**70], "1": ["2020-01-02", True]}
    json.loads(execution.to_json(), parse_constant=pytest.fail)
    assert sandbox.run_code("float('nan')").text == "nan"
    for unfit in ("[object()]", "{(1, 2): 3}", "loop = []; loop.append(loop); loop"):
        execution = sandbox.run_code(unfit)
        assert (execution.results[0].formats(), execution.logs.stderr) == (["text"], [])

    twice = sandbox.run_code("pd.DataFrame([[1, 2]], columns=['a', 'a'])")
    assert (twice.results[0].data, "the same name" in twice.logs.stderr[0]) == (None, True)
    large = sandbox.run_code("pd.DataFrame(np.zeros((600_000, 2)))")
    assert (large.results[0].formats(), "too large" in large.logs.stderr[0]) == (["text", "html"], True)


def test_other_callers_share_the_default_context_and_get_no_data_forms(server, sandbox):
    sandbox.run_code("x = [1]", envs={"A": "1"})
    request = {"code": "import os; x + [os.environ.get('A')]"}
    execution = server.http.post(f"/v1/sandboxes/{sandbox.sandbox_id}/run", json=request).json()
    assert execution["result"] == {"text/plain": "[1, None]"}
