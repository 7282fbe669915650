// Follows the account's events. EventSource cannot send a key, so this reads them itself.

import { Refusal, send } from './api.js';

const RETRY_MS = 1000;

/**
 * Goes on where it left off whenever the connection is lost. It ends only if the key is refused.
 * A hidden tab hangs up, since all tabs together may have only six connections.
 * @param {(event: ServerEvent) => void} onEvent
 * @param {(isLive: boolean) => void} onConnection
 */
export async function follow(onEvent, onConnection) {
  const visibilityChange = () => new Promise((resolve) => document.addEventListener('visibilitychange', resolve, { once: true }));
  let hangUp = new AbortController();
  document.addEventListener('visibilitychange', () => document.hidden && hangUp.abort());
  for (let lastId = ''; ; ) {
    while (document.hidden) await visibilityChange();
    hangUp = new AbortController();
    try {
      const response = await send('events', { headers: { 'Last-Event-ID': lastId }, signal: hangUp.signal });
      onConnection(true);
      for await (const { id, event, data } of messages(response)) {
        lastId = id ?? lastId;
        if (event && data) onEvent({ ...JSON.parse(data), kind: event, weight: data.length });
      }
    } catch (error) {
      if (error instanceof Refusal && error.status === 401) return;
    }
    onConnection(false);
    if (!hangUp.signal.aborted) await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}

/**
 * The server ends lines with `\n`, and gives each field on one.
 * @param {Response} response
 * @returns {AsyncGenerator<Record<string, string | undefined>>}
 */
async function* messages(response) {
  const reader = /** @type {ReadableStream} */ (response.body).pipeThrough(new TextDecoderStream()).getReader();
  try {
    for (let rest = '', read; !(read = await reader.read()).done; ) {
      const whole = (rest + read.value).split('\n\n');
      rest = whole.pop() ?? '';
      for (const message of whole) {
        const field = (/** @type {string} */ line) => [line.slice(0, line.indexOf(':')), line.slice(line.indexOf(':') + 2)];
        yield Object.fromEntries(message.split('\n').map(field));
      }
    }
  } finally {
    reader.cancel().catch(() => {});
  }
}
