// The list of sandboxes with their time left, and the heading of the one that is selected.

import { call, list } from './api.js';
import { isConfirmed, reporting } from './dialogs.js';
import { byId, h, setShown, setText, showRows } from './dom.js';
import { countdown, moment, secondsUntil } from './format.js';
import { NO_SANDBOX, compareWith, isBusy, pasts } from './history.js';
import { labelOf, liveSandbox, state } from './state.js';

const MAX_LIVE = 200;
const MAX_GONE = 30;

const filter = byId('filter', HTMLInputElement);
/** @type {string[]} */
let listed = [];

export async function fetchSandboxes() {
  /** @type {Sandbox[]} */
  const sandboxes = await list('sandboxes');
  sandboxes.sort((a, b) => Date.parse(b.created_at) - Date.parse(a.created_at));
  state.sandboxes = new Map(sandboxes.map((sandbox) => [sandbox.id, sandbox]));
  compareWith(state.sandboxes);
}

/** @param {string} id */
export function select(id) {
  location.hash = id;
}

/** @param {number} step */
export function selectNeighbour(step) {
  const id = listed[listed.indexOf(state.selected) + step];
  if (id) select(id);
}

/** @param {object} options */
export async function createSandbox(options = {}) {
  /** @type {Sandbox} */
  const sandbox = await call('POST', 'sandboxes', { keep_alive: 3600, ...options });
  state.sandboxes = new Map([[sandbox.id, sandbox], ...state.sandboxes]);
  select(sandbox.id);
}

export function showSandboxes() {
  const wanted = filter.value.trim().toLowerCase();
  const matches = (/** @type {string} */ id) => `${id} ${labelOf(id)}`.toLowerCase().includes(wanted);
  const live = [...state.sandboxes.keys()].filter(matches);
  const gone = [...pasts].filter(([id, past]) => past.calls.size && !state.sandboxes.has(id)).map(([id]) => id).filter(matches);
  const matters = (/** @type {string} */ id) => id === state.selected || state.sandboxes.get(id)?.turn_id || isBusy(pasts.get(id));
  const shown = live.filter((id, index) => index < MAX_LIVE || matters(id));
  listed = [...shown, ...gone.slice(-MAX_GONE).reverse()];
  if (!state.selected && listed.length) location.replace(`#${listed[0]}`);

  const build = (/** @type {string} */ id) =>
    h('li', {}, h('a', { href: `#${id}` }, h('span', { className: 'name' }), h('span', { className: 'quiet' }), h('span')));
  showRows(byId('sandboxes'), listed, (id) => id, build).forEach((row, index) => {
    const [id, link] = [listed[index], row.children[0]];
    const [name, detail, badge] = link.children;
    const past = pasts.get(id);
    row.className = state.sandboxes.has(id) ? '' : 'gone';
    link.ariaCurrent = String(id === state.selected);
    setText(name, titleOf(id));
    setText(detail, past?.lastName.replaceAll('_', ' ').toLowerCase() || 'No calls');
    showTimeLeft(badge, id, '');
  });
  const more = live.length - shown.length;
  setText(byId('sandboxes-note'), more > 0 ? `And ${more} more. Use the filter.` : listed.length ? '' : 'None.');
  showHeading();
}

function showHeading() {
  const sandbox = liveSandbox();
  byId('welcome').hidden = Boolean(state.selected);
  byId('heading').hidden = !state.selected;
  setShown(byId('delete'), Boolean(sandbox), byId('timeline'));
  setShown(byId('pause'), sandbox?.status === 'running', byId('timeline'));
  setText(byId('title'), titleOf(state.selected));
  const id = state.selected === NO_SANDBOX ? 'Calls that concern no sandbox' : state.selected;
  setText(byId('subtitle'), sandbox ? `${id} · made ${moment(sandbox.created_at)}` : id);
  showTimeLeft(byId('time-left'), state.selected, ' left');
}

/** @param {string} id */
function titleOf(id) {
  return id === NO_SANDBOX ? 'Other calls' : labelOf(id);
}

/**
 * @param {Element} badge
 * @param {string} id
 * @param {string} suffix
 */
function showTimeLeft(badge, id, suffix) {
  const sandbox = state.sandboxes.get(id);
  const seconds = sandbox?.expires_at ? secondsUntil(sandbox.expires_at) : 0;
  const [text, tone] =
    !sandbox ? ['gone', '']
    : sandbox.status === 'paused' ? ['paused', '']
    : sandbox.held ? [isBusy(pasts.get(id)) ? 'running' : 'in use', 'good']
    : [countdown(seconds) + suffix, seconds < 60 ? 'warn' : sandbox.turn_id ? 'good' : ''];
  setText(badge, text);
  badge.className = `badge ${tone}`;
  badge.toggleAttribute('hidden', id === NO_SANDBOX);
}

filter.oninput = showSandboxes;
byId('new-sandbox').onclick = reporting(createSandbox);
byId('pause').onclick = reporting(() => call('POST', `sandboxes/${state.selected}/pause`));
byId('delete').onclick = reporting(async () => {
  const id = state.selected;
  if (await isConfirmed('Delete', labelOf(id), 'Its files and variables are lost. Its checkpoints and artifacts stay.')) {
    await call('DELETE', `sandboxes/${id}`);
  }
});
