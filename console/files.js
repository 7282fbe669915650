// The selected sandbox's files. Looking at them only peeks, so it keeps nothing alive.

import { Refusal, call, download, send } from './api.js';
import { isConfirmed, reporting, rowButton, toast } from './dialogs.js';
import { byId, h, setText, showRows } from './dom.js';
import { fromHome, moment, size } from './format.js';
import { coalesced, liveSandbox, state } from './state.js';

const MAX_ENTRIES = 1000;

const panel = byId('files');
const chooser = byId('chooser', HTMLInputElement);
let shownId = '';
/** @type {string[]} From `/home/user`. */
let folder = [];

/**
 * It starts with `./`, so that a file named `~` is not taken for the home folder.
 * @param {string} id
 * @param {string[]} names
 */
const address = (id, names) => `sandboxes/${id}/files/${encodeURIComponent(`./${names.join('/')}`)}`;

export const refreshFiles = coalesced(async () => {
  if (shownId !== state.selected) [shownId, folder] = [state.selected, []];
  const [id, names] = [shownId, folder];
  if (panel.hidden) return;
  const listing = liveSandbox() ? await list(id, names).catch(nullIfRefused) : { entries: [], next: null };
  if (!listing) return names.length ? open(names.slice(0, -1)) : undefined;
  if (id !== state.selected || names !== folder) return;

  const { entries, next } = listing;
  entries.sort((a, b) => Number(b.type === 'directory') - Number(a.type === 'directory'));
  showRows(byId('entries'), entries, (entry) => id + JSON.stringify(entry), (entry) => row(id, [...names, entry.name], entry));
  const crumbs = ['/home/user', ...names].map((name, depth) => ({ name, path: names.slice(0, depth) }));
  showRows(byId('crumbs'), crumbs, ({ path }) => path.join('/'), ({ name, path }) =>
    h('span', {}, h('button', { className: 'plain mono', onclick: () => open(path) }, name), '/'));
  byId('upload', HTMLButtonElement).disabled = !liveSandbox();
  const note = !liveSandbox() ? 'No live sandbox is selected.' : next ? `Only the first ${MAX_ENTRIES} are shown.` : '';
  setText(byId('files-note'), note || (entries.length ? '' : 'Empty. Drop files here to upload them.'));
});

/**
 * @param {string} id
 * @param {string[]} names
 * @returns {Promise<{ entries: Entry[], next: string | null } | null>} Null if it is a file.
 */
async function list(id, names) {
  const response = await send(`${address(id, names)}?peek=true&limit=${MAX_ENTRIES}`);
  if (!response.headers.has('Content-Disposition')) return response.json();
  await response.body?.cancel();
  return null;
}

/** @param {unknown} error */
function nullIfRefused(error) {
  if (error instanceof Refusal) return null;
  throw error;
}

/** @param {string[]} names */
function open(names) {
  folder = names;
  refreshFiles();
}

/**
 * @param {string} id
 * @param {string[]} names
 * @param {Entry} entry
 */
function row(id, names, entry) {
  const [path, isFolder] = [address(id, names), entry.type === 'directory'];
  const act = async () => {
    const leadsToFolder = isFolder || (entry.type !== 'file' && (await list(id, names)));
    return leadsToFolder ? open(names) : download(`${path}?peek=true`, entry.name);
  };
  const name = h('button', { className: 'name', title: isFolder ? 'Open' : 'Download', onclick: reporting(act) }, entry.name, isFolder && '/');
  const facts = [entry.type === 'file' && size(entry.size), entry.target && `→ ${entry.target}`, moment(entry.modified_at)];
  const publish = async () => {
    await call('POST', `sandboxes/${id}/artifacts`, { path: entry.path });
    toast(`${entry.name} is now among the artifacts.`);
  };
  const remove = async () => {
    const consequence = isFolder ? 'All that it holds goes with it.' : 'Only a checkpoint can bring it back.';
    if (await isConfirmed('Delete', fromHome(entry.path), consequence)) await call('DELETE', path);
  };
  return h('li', {},
    h('div', { className: 'what' }, name, h('span', { className: 'quiet' }, facts.filter(Boolean).join(' · '))),
    entry.type === 'file' && rowButton('Publish', entry.name, publish),
    rowButton('Delete', entry.name, remove));
}

/** @param {File[]} files */
async function upload(files) {
  const [id, names] = [state.selected, folder];
  for (const file of files) {
    const path = address(id, [...names, file.name]);
    const exists = await send(`${path}?peek=true&stat=true`).then(() => true, () => false);
    if (exists && !(await isConfirmed('Replace', file.name, 'The sandbox already has a file of that name.'))) continue;
    await send(path, { method: 'PUT', body: file });
    toast(`Uploaded ${file.name}.`);
  }
}

byId('upload').onclick = () => chooser.click();
chooser.onchange = reporting(() => upload([...(chooser.files ?? [])]).finally(() => (chooser.value = '')));
panel.ondragleave = () => panel.classList.remove('dropping');
panel.addEventListener('dragover', (event) => {
  event.preventDefault();
  panel.classList.add('dropping');
});
panel.addEventListener('drop', (event) => {
  event.preventDefault();
  panel.classList.remove('dropping');
  const files = [...(event.dataTransfer?.files ?? [])];
  if (liveSandbox()) reporting(() => upload(files))();
});
