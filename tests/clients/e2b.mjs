// Drives npm's E2B SDK against the server that the environment names.

import assert from 'node:assert/strict';
import { createRequire } from 'node:module';
import { test } from 'node:test';

const e2b = createRequire(import.meta.url)('@e2b/code-interpreter');
const { Sandbox } = e2b;

test('cells run in each language, with their own variables', async () => {
  const sandbox = await Sandbox.create({ envs: { A: '1' } });
  const lines = [];
  const python = await sandbox.runCode('import pandas as pd; print("a"); pd.DataFrame({"n": [1, None]})', {
    onStdout: ({ line }) => lines.push(line),
  });
  assert.deepEqual([lines, python.results[0].data, python.executionCount], [['a\n'], { n: [1, null] }, 1]);
  const chart = await sandbox.runCode('import matplotlib.pyplot as plt; plt.bar(["a"], [2]);');
  assert.deepEqual(chart.results[0].chart.elements, [{ label: 'a', group: 'Group 0', value: 2 }]);

  const context = await sandbox.createCodeContext({ language: 'ts', cwd: '/tmp' });
  await sandbox.runCode('const n: number = 41', { context });
  const typed = await sandbox.runCode('n + 1 + process.env.A + process.env.B', { context, envs: { B: '2' } });
  assert.equal(typed.text, '4212');
  assert.deepEqual((await sandbox.listCodeContexts()).at(-1), context);
  await sandbox.restartCodeContext(context);
  assert.equal((await sandbox.runCode('n', { context })).error.name, 'ReferenceError');
  await sandbox.removeCodeContext(context);
  assert.deepEqual((await sandbox.runCode('echo $A', { language: 'bash' })).logs.stdout, ['1\n']);
});

test('a hundred megabytes of characters that straddle chunks arrive whole', async () => {
  const sandbox = await Sandbox.create();
  const { logs } = await sandbox.runCode('for _ in range(10_000): print("é€🙂" * 1111)', { timeoutMs: 600_000 });
  assert.ok(logs.stdout.join('') === `${'é€🙂'.repeat(1111)}\n`.repeat(10_000));
});

test('a timeout interrupts the cell and keeps its variables, and a kill is reported', async () => {
  const sandbox = await Sandbox.create();
  await sandbox.runCode('x = 1');
  await assert.rejects(sandbox.runCode('while True: pass', { timeoutMs: 500 }), e2b.TimeoutError);
  assert.equal((await sandbox.runCode('x')).text, '1');
  const command = await sandbox.commands.run('sleep 1000', { background: true });
  const commandEnded = assert.rejects(command.wait(), e2b.TimeoutError);
  await assert.rejects(sandbox.runCode('print()\nwhile True: pass', { onStdout: () => sandbox.kill() }), /killed/);
  await commandEnded;
});

test('files are written, read, listed and watched', async () => {
  const { files } = await Sandbox.create();
  const bytes = Uint8Array.from({ length: 3_000_000 }, (_, index) => (index * 7919) % 256);
  await files.makeDir('d');
  const seen = [];
  let done;
  const removed = new Promise((resolve) => (done = resolve));
  const watcher = await files.watchDir('d', ({ type, name }) => (type === 'remove' ? done() : seen.push(`${type} ${name}`)));
  await files.write([{ path: 'd/é a', data: 'text' }, { path: '/tmp/b', data: bytes.buffer }]);
  await files.write('/tmp/c', new Blob([bytes]).stream(), { gzip: true });
  for (const path of ['/tmp/b', '/tmp/c']) assert.ok(Buffer.compare(await files.read(path, { format: 'bytes' }), bytes) === 0);
  await files.rename('d/é a', 'd/e');
  assert.deepEqual((await files.list('d')).map(({ path, size, type }) => [path, size, type]), [['/home/user/d/e', 4, 'file']]);
  await files.remove('d/e');
  await removed;
  await watcher.stop();
  assert.deepEqual(seen, ['create é a', 'chmod é a', 'write é a', 'rename é a', 'create e']);
  await assert.rejects(files.read('d/e'), e2b.FileNotFoundError);
});

test('commands take input, and can be listed, rejoined and killed', async () => {
  const { commands } = await Sandbox.create();
  await assert.rejects(commands.run('echo e >&2; exit 3'), { exitCode: 3, stderr: 'e\n' });
  await assert.rejects(commands.run('sleep 1000', { timeoutMs: 300 }), e2b.TimeoutError);
  const reader = await commands.run('cat', { background: true, stdin: true });
  await reader.disconnect();
  assert.ok((await commands.list()).some(({ pid }) => pid === reader.pid));
  const again = await commands.connect(reader.pid);
  await commands.sendStdin(reader.pid, 'é');
  await commands.closeStdin(reader.pid);
  assert.equal((await again.wait()).stdout, 'é');
  const sleeper = await commands.run('sleep 1000', { background: true });
  assert.deepEqual([await sleeper.kill(), await sleeper.kill()], [true, false]);
});

test('sandboxes are listed, paused, snapshotted and forked', async () => {
  const metadata = { 'a &b': `${Math.random()}%é` };
  const sandbox = await Sandbox.create({ metadata, timeoutMs: 1_000_000 });
  await sandbox.runCode('x = 1');
  await sandbox.setTimeout(2_000_000);
  assert.ok((await sandbox.getInfo()).endAt > Date.now() + 1_000_000);
  assert.deepEqual([await sandbox.pause(), await sandbox.isRunning()], [true, false]);
  const listed = await Sandbox.list({ query: { metadata, state: ['running', 'paused'] } }).nextItems();
  assert.deepEqual(listed.map(({ sandboxId, state }) => [sandboxId, state]), [[sandbox.sandboxId, 'paused']]);
  const resumed = await Sandbox.connect(sandbox.sandboxId);
  const { snapshotId } = await resumed.createSnapshot();
  for (const copy of [await Sandbox.create(snapshotId), ...(await resumed.fork())]) {
    assert.equal((await copy.runCode('x')).text, '1');
  }
  assert.deepEqual([await Sandbox.deleteSnapshot(snapshotId), await sandbox.kill()], [true, true]);
});

test('refusals reach the caller with their reasons', async () => {
  const sandbox = await Sandbox.create();
  const refused = (kind, reason) => (error) => error instanceof kind && reason.test(error.message);
  await assert.rejects(Sandbox.create('custom'), refused(e2b.SandboxError, /no custom templates/));
  await assert.rejects(Sandbox.create({ apiKey: 'e2b_00' }), e2b.AuthenticationError);
  await assert.rejects(sandbox.runCode('1', { language: 'r' }), refused(e2b.SandboxError, /it runs python/));
  await assert.rejects(sandbox.runCode('1', { envs: { 'é=\r\n': '' } }), refused(e2b.SandboxError, /cannot be set/));
  await assert.rejects(sandbox.pty.create({ cols: 80, rows: 24, onData() {} }), refused(e2b.SandboxError, /no pseudo-terminals/));
});
