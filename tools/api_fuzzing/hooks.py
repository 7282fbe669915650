"""Excuses what the OpenAPI document has no way to say, and notes which operations have succeeded."""

import re
from typing import Any

import schemathesis

# Rules that JSON Schema cannot state. A request that fits the document may be refused for these alone.
UNSTATED = [
    # The operator chooses the ceilings.
    r"limits\.\w+ is \d+; use at most",
    # These depend on what the server holds.
    r"after is not the `next` of an earlier page",
    r"fuel needs a sandbox that was made with a seed",
    r"the checkpoint needs a limits\.",
    r"is a folder|not a folder|names a folder",
    # Lengths are in bytes, and a schema counts characters. A one-off run has a context only with `from`.
    r"(name|context) has \d+ bytes",
    # A path is judged once it has been normalised.
    r"the path .* (is outside /home/user|has a NUL character)",
    r"is not valid base64",
    # Only bash has this rule.
    r"a command cannot hold a NUL",
]


@schemathesis.hook
def filter_failure(
    context: schemathesis.HookContext,
    failure: AssertionError,
    case: schemathesis.Case[Any],
    response: schemathesis.Response,
) -> bool:
    match type(failure).__name__, response.status_code:
        case "RejectedPositiveData", 400:
            return not any(re.search(rule, response.json()["error"]["message"], re.DOTALL) for rule in UNSTATED)
        case "AcceptedNegativeData", 200:
            # In server-sent events, an empty id stands for none.
            return response.request.headers.get("Last-Event-ID") != ""
    return True


@schemathesis.hook
def after_call(
    context: schemathesis.HookContext, case: schemathesis.Case[Any], response: schemathesis.Response
) -> None:
    if response.status_code < 300:
        with open("succeeded", "a") as labels:
            print(case.operation.label, file=labels)
