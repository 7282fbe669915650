// The selected sandbox's calls, in order and grouped by turn.

import { Card } from './card.js';
import { byId, h, setShown, setText, showRows } from './dom.js';
import { moment } from './format.js';
import { pasts } from './history.js';
import { state } from './state.js';

/** @typedef {import('./history.js').Call} Call */

const timeline = byId('timeline');
const note = h('p', { className: 'quiet note' });
const groups = h('div');
const latest = h('button', { className: 'latest primary', hidden: true, onclick: followCalls }, 'New calls ↓');
timeline.append(note, groups, latest);

/** @type {Map<Call, Card>} */
let cards = new Map();
let shownId = '';
let isFollowing = true;

// Only the person's own scrolling up stops it following: content that grows moves no scroll position.
let lastTop = 0;
timeline.addEventListener('scroll', () => {
  const isAtEnd = timeline.scrollHeight - timeline.scrollTop - timeline.clientHeight < 30;
  isFollowing = isAtEnd || (isFollowing && timeline.scrollTop >= lastTop);
  lastTop = timeline.scrollTop;
  if (isFollowing) setShown(latest, false, timeline);
});
const keepUp = new ResizeObserver(() => isFollowing && followCalls());
keepUp.observe(groups);
keepUp.observe(timeline);
// What someone opens must not slide away from them.
groups.addEventListener('click', (event) => (isFollowing &&= !(event.target instanceof Element && event.target.closest('summary'))));

export function followCalls() {
  isFollowing = true;
  setShown(latest, false, timeline);
  timeline.scrollTop = timeline.scrollHeight;
}

export function showTimeline() {
  const past = pasts.get(state.selected);
  const calls = [...(past?.calls.values() ?? [])];
  if (shownId !== state.selected) [shownId, isFollowing] = [state.selected, true];
  timeline.hidden = !state.selected;
  setText(note, !calls.length ? 'No calls to show yet.' : past?.isPartial ? 'Some earlier calls or output are no longer kept.' : '');
  const hasNews = calls.some((call) => !cards.has(call)) && timeline.scrollHeight > timeline.clientHeight;
  setShown(latest, !isFollowing && (hasNews || !latest.hidden), timeline);
  cards = new Map(calls.map((call) => [call, cards.get(call) ?? new Card(call)]));

  const runs = byTurn(calls);
  const build = () => h('section', { className: 'group' });
  showRows(groups, runs, (run) => run.key, build).forEach((group, index) => {
    const { turnId, members } = runs[index];
    const turn = past?.turns.get(turnId);
    const isActive = turnId === state.sandboxes.get(state.selected)?.turn_id;
    group.className = `group ${turnId && 'turn'} ${isActive ? 'active' : ''}`;
    const hasHeading = turnId || runs.length > 1;
    const rows = [...(hasHeading ? [null] : []), ...members];
    const row = (/** @type {Call | null} */ call) => (call && cards.get(call)?.element) ?? h('h3', { className: 'quiet' });
    const [first] = showRows(group, rows, (call) => call?.start.call_id ?? '', row);
    const title = turnId ? `Turn ${turn?.number ?? ''} · ${isActive ? 'active' : (turn?.ending ?? 'ended')}` : 'Outside a turn';
    if (hasHeading) setText(first, `${title} · ${moment(members[0].start.at)}`);
  });
  cards.forEach((card) => card.update());
}

/** @param {Call[]} calls */
function byTurn(calls) {
  /** @type {{ key: string, turnId: string, members: Call[] }[]} */
  const runs = [];
  for (const call of calls) {
    const turnId = call.start.turn_id ?? '';
    const last = runs.at(-1);
    if (last?.turnId === turnId) last.members.push(call);
    else runs.push({ key: `${state.selected} ${turnId || `after ${last?.turnId}`}`, turnId, members: [call] });
  }
  return runs;
}
