"""Drives the official Python client, as `tests/belljar/mcp.rs` describes."""

import json
import os
import sys

import anyio
from mcp import Client, MCPError, StdioServerParameters, types
from mcp.client.oauth import BearerAuth

config = json.loads(sys.argv[1])
order, seen = {}, {}


async def on_question(_context, params):
    seen["asked"].append(params.message)
    if order["answer"] == "never":
        await anyio.sleep_forever()
    return types.ElicitResult(action=order["answer"], content={} if order["answer"] == "accept" else None)


async def call(client):
    async def on_progress(progress, _total, message):
        seen["progress"].append([progress, message])
        if message == order.get("cancel_at"):
            scope.cancel()

    with anyio.CancelScope() as scope:
        try:
            result = await client.call_tool(order["name"], order["arguments"], progress_callback=on_progress)
        except MCPError as error:
            return {"protocol_error": str(error)}
        return result.model_dump(mode="json", by_alias=True)
    return {"cancelled": True}


async def main():
    global order, seen
    server = config.get("url") or StdioServerParameters(command=config["command"], args=config["args"], env=os.environ)
    auth = BearerAuth(config["key"]) if config.get("key") else None
    async with Client(server, mode=config["mode"], auth=auth, elicitation_callback=on_question) as client:
        tools = [tool.model_dump(mode="json", by_alias=True) for tool in (await client.list_tools()).tools]
        print(json.dumps({"tools": tools, "version": client.protocol_version}), flush=True)
        while line := await anyio.to_thread.run_sync(sys.stdin.readline):
            order, seen = json.loads(line), {"asked": [], "progress": []}
            print(json.dumps(await call(client) | seen), flush=True)


anyio.run(main)
