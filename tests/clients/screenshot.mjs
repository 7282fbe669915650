// Draws the README's picture of the console: node tests/clients/screenshot.mjs URL FILE [dark]
// The server must allow fetches from gml.noaa.gov. The one that is asked for is never approved.

import { readFileSync } from 'node:fs';

import { client, launch } from './browser.mjs';

const [url, path, colorScheme = 'light'] = process.argv.slice(2);
const api = client(url);
for (const [name, options] of [['Invoice parser', { keep_alive: 1800 }], ['Survey cleanup', {}]]) {
  const { id } = await api('POST', 'sandboxes', { metadata: { name }, ...options });
  await api('POST', 'tools/terminal', { sandbox_id: id, command: 'ls' });
}
const { id } = await api('POST', 'sandboxes', { metadata: { name: 'CO₂ report' } });
const tool = (name, args) => api('POST', `tools/${name}`, { sandbox_id: id, ...args });

await api('POST', `sandboxes/${id}/turns`);
await api('PUT', `sandboxes/${id}/files/weekly.csv`, readFileSync('examples/co2/weekly.csv', 'utf8'));
await tool('python_context', {
  code: `import pandas as pd
co2 = pd.read_csv("weekly.csv", index_col="date", parse_dates=True, date_format="%Y%m%d")
co2.describe().round(1).T`,
});
await tool('checkpoint', { action: 'create', name: 'loaded', memory: true });
await tool('python_context', {
  code: `co2.resample("YE").mean().to_csv("yearly.csv")
co2.plot(figsize=(7.4, 2.1), linewidth=0.8, legend=False, xlabel="", ylabel="ppm");`,
});
await tool('publish_artifact', { path: 'yearly.csv' });
tool('web_fetch', { url: 'https://gml.noaa.gov/ccgg/trends/' }).catch(() => {});

const browser = await launch();
const page = await browser.newPage({ viewport: { width: 1400, height: 1040 }, colorScheme });
await page.goto(`${url}/#${id}`);
await page.frameLocator('iframe').locator('table').waitFor();
await page.getByRole('button', { name: 'Approve' }).click({ trial: true });
await page.screenshot({ path });
await browser.close();
process.exit();
