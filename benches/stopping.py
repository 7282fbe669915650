"""Measures how long after reaching its limit each hostile cell ends, at the default limits.

Prints a Markdown table, and fails if any takes a second or ends with the wrong status.
"""

import sys
import time

from server import Server, serve

TIMEOUT = 1.0
SWALLOW = "while True:\n try:\n  while True: pass\n except KeyboardInterrupt: pass"
# These two reach their limits in their own time, so they note when each last succeeded.
NOTE = "import time; note = open('/tmp/note', 'w'); heap = []; flood = open('flood', 'wb', 0)\n"
NOTE += "while True: note.seek(0); print(f'{time.time():.4f}', file=note, flush=True); "

CELLS = [
    ("`while True: pass`", "python", "while True: pass", "timeout"),
    ("`time.sleep(1000)`", "python", "import time; time.sleep(1000)", "timeout"),
    ("Catastrophic regex", "python", "import re; re.match('(a+)+$', 'a' * 60 + 'b')", "timeout"),
    ("Swallows `KeyboardInterrupt`", "python", SWALLOW, "timeout"),
    ("Print flood", "python", "while True: print('x' * 99)", "timeout"),
    ("Endless recursion", "python", NOTE + "(f := lambda: f())()", "error"),
    ("Memory bomb", "python", NOTE + "heap.append(bytearray(10**6))", "error"),
    ("Disk flood", "python", NOTE + "flood.write(str(time.time_ns()).encode() * 10**5)", "error"),
    ("`while (true) {}`", "javascript", "while (true) {}", "timeout"),
    ("`sleep 1000`", "bash", "sleep 1000", "timeout"),
    ("`cat /dev/zero`", "bash", "cat /dev/zero", "timeout"),
    ("Fork bomb", "bash", "f() { f | f & wait; }; f", "timeout"),
    ("60 spinning jobs", "bash", "for i in {1..60}; do while :; do :; done & done; wait", "timeout"),
]


def lateness(server: Server, language: str, code: str, status: str) -> float:
    sandbox = server.create_sandbox()
    timeout = TIMEOUT if status == "timeout" else 600
    reached = time.time() + timeout
    execution = server.call("POST", f"{sandbox}/run", {"language": language, "code": code, "timeout": timeout})
    ended = time.time()
    if execution["status"] != status:
        raise AssertionError(f"{code} ended with {execution['error']}")
    if status != "timeout":
        reached = float(server.call("POST", f"{sandbox}/run", {"code": "print(open('/tmp/note').read())"})["stdout"])
    server.call("DELETE", sandbox)
    return ended - reached


def main() -> int:
    print("| Cell | Status | Ends this long after its limit, ms |\n|---|---|---|")
    with serve() as server:
        late = []
        for title, language, code, status in CELLS:
            late.append(lateness(server, language, code, status))
            print(f"| {title} | `{status}` | {late[-1] * 1000:.0f} |")
    return 0 if max(late) < 1 else 1


if __name__ == "__main__":
    sys.exit(main())
