"""Checks that the OpenAPI document is valid, and that real replies fit its schemas."""

from jsonschema import validate
from openapi_spec_validator import validate as validate_document
from server import serve

with serve() as server:
    document = server.call("GET", "/openapi.json")
    validate_document(document)
    sandbox = server.create_sandbox()
    cell = {"code": "open('f', 'w').close(); display({'application/json': [1]}, raw=True); 1"}
    replies = [
        ("Sandbox", server.call("GET", sandbox)),
        ("SandboxList", server.call("GET", "/v1/sandboxes")),
        ("Execution", server.call("POST", f"{sandbox}/run", cell)),
        ("Execution", server.call("POST", "/v1/run", {"code": "open('f', 'w').close(); 1 / 0"})),
        ("Description", server.call("GET", f"{sandbox}/files")),
        ("Entry", server.call("GET", f"{sandbox}/files/f?stat=true")),
        ("Checkpoint", server.call("POST", f"{sandbox}/checkpoints")),
        ("CheckpointList", server.call("GET", "/v1/checkpoints")),
        ("Artifact", server.call("POST", f"{sandbox}/artifacts", {"path": "f"})),
        ("ArtifactList", server.call("GET", "/v1/artifacts")),
        ("Turn", server.call("POST", f"{sandbox}/turns")),
        ("Account", server.call("GET", "/v1/account")),
        ("ApprovalList", server.call("GET", "/v1/approvals")),
        ("Sandbox", server.call("POST", f"{sandbox}/pause")),
        ("Execution", server.call("POST", "/v1/run", {"code": "1", "seed": 1, "fuel": 1})),
        ("Envelope", server.call("POST", "/v1/tools/CODEINTERPRETER_EXECUTE_CODE", {})),
    ]
for schema, reply in replies:
    validate(reply, {"$ref": f"#/components/schemas/{schema}", "components": document["components"]})
print(f"The OpenAPI document is valid, and fits {len(replies)} replies")
