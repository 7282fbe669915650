// Tabs, the theme, and the keys that work anywhere outside a field.

import { focusApproval } from './approvals.js';
import { recolourFrames } from './bundle.js';
import { show } from './dialogs.js';
import { byId, h } from './dom.js';
import { refreshFiles } from './files.js';
import { selectNeighbour } from './sandboxes.js';
import { refreshArtifacts, refreshCheckpoints } from './saved.js';

const THEME = 'belljar-theme';
const TABS = ['files', 'checkpoints', 'artifacts'];

/** @type {[key: string, meaning: string, action: () => void][]} */
const SHORTCUTS = [
  ['j', 'Next sandbox', () => selectNeighbour(1)],
  ['k', 'Previous sandbox', () => selectNeighbour(-1)],
  ['/', 'Filter the sandboxes', () => byId('filter').focus()],
  ['n', 'New sandbox', () => byId('new-sandbox').click()],
  ['c', 'Type in the cell. There, ↑ recalls and Esc leaves', () => byId('code').focus()],
  ['a', 'Go to the first approval', focusApproval],
  ['1', 'Files', () => openTab('files').focus()],
  ['2', 'Checkpoints', () => openTab('checkpoints').focus()],
  ['3', 'Artifacts', () => openTab('artifacts').focus()],
  ['u', 'Upload files', () => openTab('files') && byId('upload').click()],
  ['s', 'Save a checkpoint', () => openTab('checkpoints') && byId('checkpoint-name').focus()],
  ['t', 'Light or dark', switchTheme],
  ['?', 'These keys', () => show('shortcuts')],
];

/** @param {string} chosen */
export function openTab(chosen) {
  for (const name of TABS) {
    byId(name).hidden = name !== chosen;
    Object.assign(byId(`${name}-tab`), { ariaSelected: String(name === chosen), tabIndex: name === chosen ? 0 : -1 });
  }
  refreshPanels();
  return byId(`${chosen}-tab`);
}

/** Those that are hidden fetch nothing. */
export function refreshPanels() {
  refreshFiles();
  refreshCheckpoints();
  refreshArtifacts();
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
  dataset.theme = isDark ? 'light' : 'dark';
  localStorage.setItem(THEME, dataset.theme);
  recolourFrames(dataset.theme);
}

document.documentElement.dataset.theme = localStorage.getItem(THEME) ?? '';
byId('theme').onclick = switchTheme;
byId('help').onclick = () => show('shortcuts');
byId('shortcut-list').append(...SHORTCUTS.flatMap(([key, meaning]) => [h('dt', {}, h('kbd', {}, key)), h('dd', {}, meaning)]));

TABS.forEach((name, index) => {
  byId(`${name}-tab`).onclick = () => openTab(name);
  byId(`${name}-tab`).onkeydown = ({ key }) => {
    const step = { ArrowLeft: TABS.length - 1, ArrowRight: 1 }[key];
    if (step) openTab(TABS[(index + step) % TABS.length]).focus();
  };
});

document.addEventListener('keydown', (event) => {
  const { target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector('dialog[open]')) return;
  if (target instanceof HTMLElement && target.matches('input, textarea, select')) {
    if (event.key === 'Escape') target.blur();
    return;
  }
  const shortcut = SHORTCUTS.find(([key]) => key === event.key);
  if (!shortcut || (event.repeat && event.key === 'n')) return;
  event.preventDefault();
  shortcut[2]();
});
