// Starts the Chromium that is on the PATH.

import { execFileSync } from 'node:child_process';
import { createRequire } from 'node:module';

// Unlike `import`, this looks in NODE_PATH.
const { chromium } = createRequire(import.meta.url)('playwright-core');

export function launch() {
  const executablePath = execFileSync('sh', ['-c', 'command -v chromium'], { encoding: 'utf8' }).trim();
  return chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic', '--disable-sync'] });
}

/** Calls the server's HTTP API, and fails unless that succeeds. */
export function client(url, key) {
  return async (method, path, body) => {
    const headers = key ? { 'X-API-Key': key } : {};
    const reply = await fetch(`${url}/v1/${path}`, { method, headers, body: typeof body === 'object' ? JSON.stringify(body) : body });
    const text = await reply.text();
    if (!reply.ok) throw new Error(`${method} ${path}: ${text}`);
    return reply.headers.has('Content-Disposition') ? text : JSON.parse(text || 'null');
  };
}
