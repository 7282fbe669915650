// The cell that a person types in. What it does is shown by the event stream, like any other call.

import { send } from './api.js';
import { reporting } from './dialogs.js';
import { byId, setShown } from './dom.js';
import { liveSandbox, state } from './state.js';
import { followCalls } from './timeline.js';

const TIMEOUT = 600;
/** Each holds one of the six connections that a browser allows. */
const MOST_AT_ONCE = 2;

const form = byId('cell', HTMLFormElement);
const code = byId('code', HTMLTextAreaElement);
const language = byId('language', HTMLSelectElement);
/** @type {Map<AbortController, string>} Each with its sandbox. */
const running = new Map();
/** @type {string[]} */
const earlier = [];
let recalled = 0;

export function showCell() {
  const isLive = Boolean(liveSandbox());
  // It must not vanish under someone who is typing, whose keys would then be shortcuts.
  form.hidden = !isLive && !code.value && document.activeElement !== code;
  byId('hint').hidden = !isLive;
  byId('cell-gone').hidden = isLive;
  byId('run').ariaDisabled = String(!isLive);
  setShown(byId('stop'), [...running.values()].includes(state.selected), code);
}

async function run() {
  const [text, hangUp] = [code.value, new AbortController()];
  if (!text.trim() || !liveSandbox()) return;
  if (running.size >= MOST_AT_ONCE) throw new Error(`${MOST_AT_ONCE} cells are running. Wait for one, or stop it.`);
  [recalled, code.value] = [earlier.push(text), ''];
  running.set(hangUp, state.selected);
  showCell();
  followCalls();
  try {
    const body = JSON.stringify({ code: text, language: language.value, timeout: TIMEOUT });
    await (await send(`sandboxes/${state.selected}/run`, { method: 'POST', body, signal: hangUp.signal })).body?.cancel();
  } catch (error) {
    if (!hangUp.signal.aborted) code.value ||= text;
    throw error;
  } finally {
    running.delete(hangUp);
    showCell();
  }
}

/** @param {KeyboardEvent} event */
function recall(event) {
  const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
  const isAtEdge = step === -1 ? code.selectionEnd === 0 : code.selectionStart === code.value.length;
  const isUnedited = code.value === (earlier[recalled] ?? '');
  if (!step || !isUnedited || !(isAtEdge || !code.value.includes('\n'))) return;
  recalled = Math.min(Math.max(recalled + step, 0), earlier.length);
  code.value = earlier[recalled] ?? '';
  event.preventDefault();
}

form.addEventListener('submit', (event) => {
  event.preventDefault();
  reporting(run)();
});
code.addEventListener('keydown', (event) => {
  if (event.key !== 'Enter' || !(event.ctrlKey || event.metaKey || event.shiftKey)) return recall(event);
  event.preventDefault();
  form.requestSubmit();
});
byId('stop').onclick = () => running.forEach((id, hangUp) => id === state.selected && hangUp.abort());
