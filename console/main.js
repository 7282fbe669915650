// Signs in, and keeps the page in step with the server.

import { Refusal, call, hasKey, setKey } from './api.js';
import { refreshApprovals, showApprovals } from './approvals.js';
import { showCell } from './cell.js';
import { askForKey } from './dialogs.js';
import { byId, setText } from './dom.js';
import { refreshFiles } from './files.js';
import { span } from './format.js';
import { remember } from './history.js';
import { openTab, refreshPanels } from './keys.js';
import { fetchSandboxes, showSandboxes } from './sandboxes.js';
import { refreshArtifacts, refreshCheckpoints } from './saved.js';
import { coalesced, liveSandbox, state } from './state.js';
import { follow } from './stream.js';
import { showTimeline } from './timeline.js';

/** For what no event tells of: a pause at expiry, a background job's files, a conversation that ends.
 * A hidden tab has no events, and still shows approvals in its title. */
const POLL_MS = 5000;

const draw = coalesced(async () => {
  showSandboxes();
  showTimeline();
  showCell();
}, 30);

const refreshSandboxes = coalesced(async () => {
  const wasLive = Boolean(liveSandbox());
  await fetchSandboxes();
  if (wasLive !== Boolean(liveSandbox())) refreshPanels();
  draw();
});

const refreshAccount = coalesced(async () => {
  /** @type {Account} */
  const { name, plan, searches_used } = await call('GET', 'account');
  const searches = searches_used?.map((used, index) => `${used}/${plan.searches[index].count} in ${span(plan.searches[index].seconds)}`);
  setText(byId('account'), [name, `plan ${plan.name}`, searches?.length && `searches ${searches.join(', ')}`].filter(Boolean).join(' · '));
}, 2000);

/** @param {ServerEvent} event */
function onEvent(event) {
  remember(event);
  draw();
  if (['stdout', 'stderr', 'display'].includes(event.kind)) return;
  refreshSandboxes();
  if (event.kind.startsWith('approval') || event.kind === 'gap') refreshApprovals();
  if (event.kind !== 'call_ended') return;
  if (event.sandbox_id === state.selected) refreshFiles();
  if (!event.execution) [refreshCheckpoints, refreshArtifacts, refreshAccount].forEach((refresh) => refresh());
}

/** @param {boolean} isLive */
function onConnection(isLive) {
  byId('connection').classList.toggle('live', isLive);
  setText(byId('connection'), isLive ? 'Live' : 'Reconnecting');
  if (isLive) [refreshSandboxes, refreshApprovals, refreshAccount, refreshPanels].forEach((refresh) => refresh());
}

/** The address names a sandbox, or brings a key, which must not stay in the history. */
function readAddress() {
  const fragment = location.hash.slice(1);
  if (fragment.startsWith('key=')) {
    setKey(decodeURIComponent(fragment.slice('key='.length)));
    history.replaceState(null, '', location.pathname);
  }
  state.selected = /^\w+$/.test(fragment) ? fragment : '';
}

async function signIn() {
  const isRefused = (/** @type {unknown} */ error) => error instanceof Refusal && error.status === 401;
  while (await call('GET', 'account').then(() => false, isRefused)) setKey(await askForKey(hasKey()));
  byId('sign-out').hidden = !hasKey();
}

function signOut() {
  setKey(null);
  location.reload();
}

readAddress();
byId('mcp-address').textContent = new URL('mcp', location.href).href;
byId('sign-out').onclick = signOut;
await signIn();
openTab('files');
addEventListener('hashchange', () => {
  // Another key may be another account, of which nothing may be left on the page.
  if (location.hash.startsWith('#key=')) return location.reload();
  readAddress();
  refreshPanels();
  draw();
});
setInterval(() => [showSandboxes, showApprovals].forEach((show) => show()), 500);
setInterval(() => (document.hidden ? [refreshApprovals] : [refreshSandboxes, refreshFiles]).forEach((refresh) => refresh()), POLL_MS);
follow(onEvent, onConnection).then(signOut);
