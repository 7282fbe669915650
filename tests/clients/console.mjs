// Uses the console in Chromium: node console.mjs SCENE URL PAGE [KEY]. PAGE is one that the server may fetch.

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';

import { client, launch } from './browser.mjs';

const [scene, url, pageUrl, key] = process.argv.slice(2);
const api = client(url, key);
const browser = await launch();
const page = await browser.newPage({ viewport: { width: 1400, height: 900 } });
page.setDefaultTimeout(120_000);
const faults = [];
page.on('pageerror', (error) => faults.push(error.message));
page.on('dialog', (dialog) => faults.push(`a script opened a dialog: ${dialog.message()}`) && dialog.dismiss());
page.on('response', (response) => /^(data|blob):/.test(response.url()) || response.url().startsWith(url) || faults.push(`loaded ${response.url()}`));

const button = (name) => page.getByRole('button', { name, exact: true });
const lastCall = () => page.locator('.call').last();
const confirm = (verb) => page.getByRole('dialog').getByRole('button', { name: verb }).click();

async function watchNewSandbox(options = {}) {
  const { id } = await api('POST', 'sandboxes', options);
  await page.goto(`${url}/#${id}`);
  const tool = async (name, args) => {
    const { data, error } = await api('POST', `tools/${name}`, { sandbox_id: id, ...args });
    return { error, ...JSON.parse(data) };
  };
  return { id, tool };
}

async function typeCell(code) {
  await page.getByLabel('Code').waitFor();
  await page.keyboard.press('c');
  await page.keyboard.insertText(code);
  await page.keyboard.press('Control+Enter');
  await page.keyboard.press('Escape');
}

async function downloaded(link) {
  const [download] = await Promise.all([page.waitForEvent('download'), link.click()]);
  return [download.suggestedFilename(), readFileSync(await download.path(), 'utf8')];
}

const scenes = {
  async watching() {
    const { id, tool } = await watchNewSandbox();
    await api('POST', `sandboxes/${id}/turns`);
    await page.locator('#time-left').getByText(/^(10:00|[6-9]:\d\d) left$/).waitFor();

    // It cannot end until the test lets it.
    const running = tool('python_context', { code: 'import os, time\nprint("step", 1)\nwhile not os.path.exists("go"): time.sleep(0.02)' });
    const call = page.locator('.turn.active .call').first();
    await call.locator('.stdout').getByText('step 1').waitFor();
    assert.equal(await call.getAttribute('data-status'), 'running');
    await api('PUT', `sandboxes/${id}/files/go`, 'kept');
    await running;
    await call.and(page.locator('[data-status=ok]')).waitFor();

    await tool('python_context', { code: 'import pandas as pd\nframe = pd.DataFrame({"total": [3, 41]})\nframe.plot(figsize=(4, 3))\nframe' });
    const chart = lastCall().locator('img');
    assert.ok(await chart.evaluate((image) => image.decode().then(() => image.naturalWidth > 200)));
    await lastCall().frameLocator('iframe').getByRole('cell', { name: '41' }).waitFor();
    assert.ok((await lastCall().locator('iframe').boundingBox()).height > 40);

    await tool('checkpoint', { action: 'create', name: 'good', memory: true });
    await lastCall().getByText('create good').waitFor();
    await page.waitForFunction((list) => list.scrollTop > 0 && list.scrollHeight - list.scrollTop - list.clientHeight < 2, await page.$('#timeline'));
    await tool('python_context', { code: 'del frame; os.remove("go"); 1 / 0' });
    await lastCall().locator('.failure').getByText('ZeroDivisionError').waitFor();
    await page.keyboard.press('2');
    await button('Restore good').click();
    await confirm('Restore');
    await page.getByText('Restored good.').waitFor();
    assert.equal((await tool('python_context', { code: 'print(frame.total.sum(), open("go").read())' })).stdout, '44 kept\n');

    const refused = tool('web_fetch', { url: `${pageUrl}?refused` });
    await page.locator('.approval').getByText(`${pageUrl}?refused`).waitFor();
    await button('Refuse').click({ trial: true });
    await page.keyboard.press('a');
    await page.keyboard.press('Enter');
    assert.match((await refused).error, /did not approve/);
    const approved = tool('web_fetch', { url: `${pageUrl}?approved` });
    await page.locator('.approval', { hasText: '?approved' }).getByRole('button', { name: 'Approve' }).click();
    assert.match((await approved).content, /# Tides/);
    await page.locator('.approval').waitFor({ state: 'detached' });

    await tool('python_context', { language: { toString: 1 }, code: 'for n in range(3000): os.write(1 + n % 2, b"%d\\n" % n)' });
    await lastCall().locator('.printed.trimmed .stderr').getByText('2999').waitFor();
    assert.equal(await lastCall().locator('.output pre').count(), 1);

    await api('POST', `sandboxes/${id}/turns`);
    await tool('terminal', { command: 'true' });
    await page.getByRole('heading', { name: 'Turn 2 · active' }).waitFor();
    await page.reload();
    await page.getByRole('heading', { name: 'Turn 1 · replaced' }).waitFor();
    await page.locator('.stdout').getByText('step 1').waitFor();
  },

  async working() {
    await page.goto(url);
    for (const typed of ['wrong', key]) {
      await page.getByRole('textbox', { name: 'API key' }).fill(typed);
      await page.keyboard.press('Enter');
      if (typed !== key) await page.getByText('not one of this server').waitFor();
    }
    await page.getByText('Nothing to watch yet').waitFor();
    await page.keyboard.press('n');
    await typeCell('total = 6 * 7\nwhile True: pass');
    await page.locator('.call[data-status=running]').waitFor();
    await button('Stop').click();
    await page.locator('.call[data-status=cancelled]').waitFor();
    await typeCell('total = 6 * 7; total');
    await lastCall().locator('.output').getByText('42').waitFor();

    for (const name of ['~', 'a 100% #1 é?.csv']) {
      await page.locator('#chooser').setInputFiles({ name, mimeType: 'text/csv', buffer: Buffer.from('x,y\n') });
      assert.equal((await downloaded(button(name)))[1], 'x,y\n');
    }
    await page.locator('#chooser').setInputFiles({ name: '~', mimeType: 'text/csv', buffer: Buffer.from('new') });
    await confirm('Replace');
    await page.locator('#entries').getByText(/^3 B/).waitFor();
    await typeCell('import os; os.mkdir("out"); open("out/report.txt", "w").write("done")');
    await typeCell('os.symlink("out", "link")');
    await button('link').click();
    await button('Publish report.txt').click();
    await page.keyboard.press('3');
    assert.deepEqual(await downloaded(page.getByRole('link', { name: 'report.txt' })), ['report.txt', 'done']);

    await page.keyboard.press('s');
    await page.keyboard.insertText('base');
    await page.keyboard.press('Enter');
    await button('Fork base').click();
    await page.getByRole('heading', { name: 'Fork of base' }).waitFor();
    await typeCell('total + 1');
    await lastCall().locator('.output').getByText('43').waitFor();
    await button('Pause').click();
    await page.locator('#time-left').getByText('paused').waitFor();
    await page.keyboard.press('1');
    await button('out/').waitFor();
    assert.deepEqual((await api('GET', 'sandboxes')).sandboxes.map(({ status }) => status).sort(), ['paused', 'running']);
    await page.keyboard.press('c');
    const fork = (await api('GET', 'sandboxes')).sandboxes.find(({ status }) => status === 'paused');
    await api('DELETE', `sandboxes/${fork.id}`);
    await page.getByText('This sandbox is gone').waitFor();
    await page.keyboard.type('print');
    assert.deepEqual([await page.getByLabel('Code').inputValue(), await page.locator('#title').textContent()], ['print', 'Fork of base']);
    await page.keyboard.press('Escape');
    await page.keyboard.press('k');
    await page.locator('.has-code .output').getByText('42').waitFor();
    await button('Delete').click();
    await confirm('Delete');
    await page.locator('#time-left').getByText('gone').waitFor();

    const background = () => page.locator('body').evaluate((body) => body.ownerDocument.defaultView.getComputedStyle(body).backgroundColor);
    const light = await background();
    await page.emulateMedia({ colorScheme: 'dark' });
    assert.notEqual(await background(), light);
    await page.keyboard.press('t');
    assert.equal(await background(), light);
  },

  async hostile() {
    const steal = 'top.stolen = 1; alert(1)';
    const markup = `<img src=x onerror="${steal}"><script>${steal}</script><svg onload="${steal}"></svg>`;
    const fileName = markup.replaceAll('/', '');
    await page.goto(`${url}/#key=${key}`);
    await page.getByRole('status').getByText('Live').waitFor();
    assert.ok(!page.url().includes(key));
    const { tool } = await watchNewSandbox({ metadata: { name: markup } });

    await tool('write_file', { path: fileName, content: markup });
    await tool('publish_artifact', { path: fileName });
    await tool('checkpoint', { action: 'create', name: markup });
    await tool('read_file', { path: fileName });
    await tool('terminal', { command: `cat ./*; cat ./* >&2; touch ./*; exit 1 # ${markup}` });
    await tool('python_context', { code: `raise ValueError(${JSON.stringify(markup)})` });
    const html = `${markup}<a href="javascript:${steal}">a link</a> <a href="${pageUrl}" target=_top>away</a><img src="${pageUrl}">
      <iframe srcdoc="<script>${steal}</script>"></iframe><meta http-equiv=refresh content="0;url=${pageUrl}">
      <link rel=preconnect href="${pageUrl}"><style>@import "${pageUrl}"; body { background: url(${pageUrl}) }</style>
      <form action="${pageUrl}"><input name=removeAttribute><input name=remove><button>send</button></form><img name=body>`;
    const svg = `<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9" onload="${steal}"><script>${steal}</script></svg>`;
    const bundles = [{ 'text/html': html }, { 'image/svg+xml': svg }, { 'image/png': `"${markup}`, 'text/plain': markup }, { 'text/markdown': markup }];
    await tool('python_context', { code: `for bundle in ${JSON.stringify(bundles)}: display(bundle, raw=True)` });

    const frame = page.frameLocator('iframe');
    for (const text of ['a link', 'away', 'send']) await frame.getByText(text).click();
    // Even a script that got past the stripping would not run.
    await page.locator('iframe').evaluate((element, code) => {
      const script = Object.assign(element.contentDocument.createElement('script'), { textContent: code });
      element.contentDocument.documentElement.append(script);
    }, steal);
    await page.locator('#title').click();
    for (const [tab, panel, text] of [['1', '#files', fileName], ['2', '#checkpoints', markup], ['3', '#artifacts', fileName]]) {
      await page.keyboard.press(tab);
      await page.locator(panel).getByText(text).waitFor();
    }
    for (const place of ['#title', '#sandboxes', '.stdout', '.stderr', '.failure']) await page.locator(place).getByText(markup).first().waitFor();
    assert.equal(await page.evaluate('window.stolen'), undefined);
    assert.equal(await page.locator('script, [onerror], [onload]').count(), 1);
    await assert.rejects(page.locator('#title').evaluate((title) => (title.innerHTML = '<b>')), /TrustedHTML/);
  },
};

try {
  await scenes[scene]();
  assert.deepEqual(faults, []);
} catch (error) {
  console.error(error, faults, await page.locator('body').ariaSnapshot());
  process.exitCode = 1;
}
await browser.close();
process.exit();
