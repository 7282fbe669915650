import asyncio
import subprocess
from pathlib import Path

import e2b
import pytest
from e2b_code_interpreter import AsyncSandbox


def test_npms_sdk(server):
    # The SDK leaves a minute's timer running after a refusal.
    subprocess.run(["node", "--test", "--test-force-exit", Path(__file__).parents[1] / "clients/e2b.mjs"], check=True)


def test_pythons_async_sdk(server):
    asyncio.run(drive_async_sdk())


async def drive_async_sdk():
    async with await AsyncSandbox.create(envs={"A": "1"}) as sandbox:
        lines = []
        execution = await sandbox.run_code("x = 41; print('é€🙂\u2028'); {'n': float('nan')}", on_stdout=lines.append)
        assert ([it.line for it in lines], execution.results[0].json) == (["é€🙂\u2028\n"], {"n": None})

        # Each waits for the other's file, so they must run at once.
        wait = "touch {}; until [ -e {} ]; do sleep 0.01; done; echo $A"
        context = await sandbox.create_code_context(language="bash")
        cell, command = await asyncio.gather(
            sandbox.run_code(wait.format("a", "b"), context=context), sandbox.commands.run(wait.format("b", "a"))
        )
        assert (cell.logs.stdout, command.stdout) == (["1\n"], "1\n")

        started = asyncio.Event()
        stuck = asyncio.create_task(sandbox.run_code("print()\nwhile True: pass", on_stdout=lambda _: started.set()))
        await started.wait()
        stuck.cancel()
        assert (await sandbox.run_code("x + 1")).text == "42"

        events = asyncio.Queue()
        watcher = await sandbox.files.watch_dir("/tmp", events.put_nowait, recursive=True)
        await sandbox.files.write("/tmp/d/f", bytes(range(256)), gzip=True)
        assert [(await events.get()).name for _ in range(2)] == ["d", "d/f"]
        await watcher.stop()

        reader = await sandbox.commands.run("cat", background=True, stdin=True)
        await reader.disconnect()
        again = await sandbox.commands.connect(reader.pid)
        await again.send_stdin("in")
        await again.close_stdin()
        assert (await again.wait()).stdout == "in"

        assert await sandbox.pause()
        (fork,) = await (await AsyncSandbox.connect(sandbox.sandbox_id)).fork()
        assert await fork.files.read("/tmp/d/f", format="bytes") == bytes(range(256))
    with pytest.raises(e2b.SandboxNotFoundException):
        await sandbox.get_info()
