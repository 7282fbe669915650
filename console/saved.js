// Checkpoints and artifacts. They outlive their sandboxes, so those of others are listed too.

import { call, download, list } from './api.js';
import { isConfirmed, reporting, rowButton, toast } from './dialogs.js';
import { byId, h, setText, showRows } from './dom.js';
import { moment, secondsUntil, size, span } from './format.js';
import { createSandbox } from './sandboxes.js';
import { coalesced, labelOf, liveSandbox, state } from './state.js';

const MAX_ROWS = 200;

export const refreshCheckpoints = coalesced(async () => {
  if (byId('checkpoints').hidden) return;
  byId('save', HTMLButtonElement).disabled = !liveSandbox();
  const note = showSaved(byId('checkpoint-list'), await list('checkpoints'), checkpointRow);
  setText(byId('checkpoints-note'), note ?? 'None yet. A checkpoint keeps files and variables, to go back to or to fork.');
});

export const refreshArtifacts = coalesced(async () => {
  if (byId('artifacts').hidden) return;
  const note = showSaved(byId('artifact-list'), await list('artifacts'), artifactRow);
  setText(byId('artifacts-note'), note ?? 'None yet. Publish a file, and its link outlives the sandbox.');
});

/**
 * The selected sandbox's come first, each lot with its newest at the top.
 * @template {{ id: string, sandbox_id: string }} Item
 * @param {Element} list
 * @param {Item[]} items
 * @param {(item: Item) => Element} build
 * @returns {string | null} What to say under the list, or null if it is empty.
 */
function showSaved(list, items, build) {
  const { own = [], others = [] } = Object.groupBy(items.toReversed(), (item) => (item.sandbox_id === state.selected ? 'own' : 'others'));
  const rows = [...own, ...(others.length ? [null] : []), ...others];
  const keyOf = (/** @type {Item | null} */ item) => `${item?.id} ${state.selected} ${Boolean(liveSandbox())}`;
  showRows(list, rows.slice(0, MAX_ROWS), keyOf, (item) => (item ? build(item) : h('li', { className: 'divider' }, 'From other sandboxes')));
  return rows.length > MAX_ROWS ? `And ${rows.length - MAX_ROWS} more.` : rows.length ? '' : null;
}

/** @param {Checkpoint} checkpoint */
function checkpointRow({ id, name, memory, created_at, sandbox_id }) {
  const [title, target] = [name || id.slice(0, 8), state.selected];
  const restore = async () => {
    const consequence = `${labelOf(target)} loses every later change to its ${memory ? 'files and variables' : 'files'}, and its background jobs.`;
    if (!(await isConfirmed('Restore', title, consequence))) return;
    await call('POST', `sandboxes/${target}/restore`, { checkpoint: id });
    toast(`Restored ${title}.`);
  };
  const remove = async () => {
    if (await isConfirmed('Delete', title, 'It cannot be restored or forked afterwards.')) await call('DELETE', `checkpoints/${id}`);
  };
  const save = reporting(() => download(`checkpoints/${id}/archive`, `${title}.tar`));
  const facts = [memory ? 'With variables' : 'Files', moment(created_at), sandbox_id !== target && labelOf(sandbox_id)];
  return h('li', {},
    h('div', { className: 'what' },
      h('button', { className: 'name', title: 'Download its files', onclick: save }, title),
      h('span', { className: 'quiet' }, facts.filter(Boolean).join(' · '))),
    liveSandbox() && rowButton('Restore', title, restore),
    rowButton('Fork', title, () => createSandbox({ from: id, metadata: { name: `Fork of ${title}` } })),
    rowButton('Delete', title, remove));
}

/** @param {Artifact} artifact */
function artifactRow({ id, name, url, size: bytes, expires_at }) {
  const copy = async () => {
    if (!navigator.clipboard) throw new Error(`The clipboard needs HTTPS. The link is ${url}`);
    await navigator.clipboard.writeText(url);
    toast('Copied. Anyone with the link can download it.');
  };
  const remove = async () => {
    if (await isConfirmed('Delete', name, 'Its link stops working.')) await call('DELETE', `artifacts/${id}`);
  };
  return h('li', {},
    h('div', { className: 'what' },
      h('a', { className: 'name', href: `artifacts/${id}/${encodeURIComponent(name)}`, download: name }, name),
      h('span', { className: 'quiet' }, `${size(bytes)} · expires in ${span(secondsUntil(expires_at))}`)),
    rowButton('Copy link', name, copy),
    rowButton('Delete', name, remove));
}

const nameInput = byId('checkpoint-name', HTMLInputElement);
byId('take').onsubmit = (event) => {
  event.preventDefault();
  reporting(async () => {
    await call('POST', `sandboxes/${state.selected}/checkpoints`, { name: nameInput.value.trim() || null });
    nameInput.value = '';
  })();
};
