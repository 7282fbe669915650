// The fetches that are waiting for a yes or a no, from any sandbox.

import { call } from './api.js';
import { reporting } from './dialogs.js';
import { byId, h, setText, showRows } from './dom.js';
import { countdown, secondsUntil } from './format.js';
import { coalesced, labelOf } from './state.js';

/** A click or a key meant for one row must not land on another that has just taken its place. */
const SETTLING_MS = 600;

const list = byId('approvals');
/** @type {Approval[]} */
let waiting = [];
/** @type {number[]} When each place in the list last got another approval. */
let filledAt = [];

export const refreshApprovals = coalesced(async () => {
  const before = waiting;
  waiting = (await call('GET', 'approvals')).approvals;
  filledAt = waiting.map(({ id }, index) => (id === before[index]?.id ? filledAt[index] : performance.now()));
  showApprovals();
  setTimeout(showApprovals, SETTLING_MS + 10);
});

export function showApprovals() {
  showRows(list, waiting, ({ id }) => id, row).forEach((element, index) => {
    setText(element.children[1], countdown(secondsUntil(waiting[index].expires_at)));
    // Not `disabled`, which would take the focus from it.
    element.querySelectorAll('button').forEach((button) => (button.ariaDisabled = String(isSettling(index))));
  });
  document.title = waiting.length ? `(${waiting.length}) Approval needed · belljar` : 'belljar';
}

/** @param {number} index */
function isSettling(index) {
  return performance.now() - filledAt[index] < SETTLING_MS;
}

export function focusApproval() {
  list.querySelector('button')?.focus();
}

/** @param {Approval} approval */
function row({ id, url, sandbox_id }) {
  const answer = (/** @type {boolean} */ approve) => reporting(async () => {
    if (isSettling(waiting.findIndex((approval) => approval.id === id))) return;
    await call('POST', `approvals/${id}`, { approve }).finally(refreshApprovals);
  });
  return h('div', { className: 'approval bar' },
    h('p', {}, h('a', { href: `#${sandbox_id}` }, labelOf(sandbox_id)), ' asks to fetch ', h('code', {}, url)),
    h('span', { className: 'badge warn', ariaHidden: 'true', title: 'No answer means no' }),
    h('button', { onclick: answer(false) }, 'Refuse'),
    h('button', { className: 'primary', onclick: answer(true) }, 'Approve'));
}
