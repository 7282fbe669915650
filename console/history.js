// What the events have said of each sandbox, within a bound on the tab's memory.

const MAX_CALLS = 300;
const MAX_WEIGHT = 48 << 20;
/** What remembering a call costs beside its JSON. */
const OVERHEAD = 500;

/** The subject of the calls that concern no sandbox. */
export const NO_SANDBOX = 'none';

/**
 * @typedef {object} Call
 * @property {CallStarted & { at: string }} start
 * @property {CallEvent[]} events
 * @property {CallEnded['status'] | 'running' | 'unknown'} status
 * @property {number} weight
 *
 * @typedef {object} Past
 * @property {Map<string, Call>} calls
 * @property {Map<string, { number: number, ending?: string }>} turns
 * @property {number} turnCount
 * @property {string} lastName
 * @property {Sandbox['metadata']} [metadata] For naming it once it is gone.
 * @property {boolean} isPartial
 */

/** @type {Map<string, Past>} */
export const pasts = new Map();
/** @type {Map<Call, Past>} Oldest first. */
const allCalls = new Map();
let weight = 0;

/** @param {ServerEvent} event */
export function remember(event) {
  if (event.kind === 'gap') return noteGap();
  const past = pastOf(event);
  switch (event.kind) {
    case 'sandbox_created':
      Object.assign(past, { isPartial: false, metadata: event.metadata });
      return;
    case 'sandbox_ended':
      if (!past.calls.size) pasts.delete(event.sandbox_id ?? NO_SANDBOX);
      return;
    case 'turn_started':
      turnOf(past, event.turn_id);
      return;
    case 'turn_ended':
      turnOf(past, event.turn_id).ending = event.reason;
      return;
    case 'call_started':
      begin(past, event);
      break;
  }
  const call = 'call_id' in event && past.calls.get(event.call_id);
  if (!call) return;
  if (event.kind !== 'call_started') call.events.push(event);
  call.status = event.kind === 'call_ended' ? event.status : 'running';
  call.weight += event.weight + OVERHEAD;
  weight += event.weight + OVERHEAD;
  for (const [oldest, owner] of allCalls) {
    if (weight <= MAX_WEIGHT) break;
    forget(oldest, owner);
  }
}

/** @param {ServerEvent} event */
function pastOf(event) {
  const id = event.sandbox_id ?? NO_SANDBOX;
  const isPartial = id !== NO_SANDBOX;
  const past = pasts.get(id) ?? { calls: new Map(), turns: new Map(), turnCount: 0, lastName: '', isPartial };
  pasts.set(id, past);
  return past;
}

/**
 * @param {Past} past
 * @param {string} id
 */
function turnOf(past, id) {
  const turn = past.turns.get(id) ?? { number: ++past.turnCount };
  past.turns.set(id, turn);
  if (past.turns.size > MAX_CALLS) past.turns.delete([...past.turns.keys()][0]);
  return turn;
}

/**
 * @param {Past} past
 * @param {CallStarted & { at: string }} start
 */
function begin(past, start) {
  if (start.turn_id) turnOf(past, start.turn_id);
  /** @type {Call} */
  const call = { start, events: [], status: 'running', weight: 0 };
  past.calls.set(start.call_id, call);
  past.lastName = start.name;
  allCalls.set(call, past);
  if (past.calls.size > MAX_CALLS) forget([...past.calls.values()][0], past);
}

/**
 * @param {Call} call
 * @param {Past} past
 */
function forget(call, past) {
  allCalls.delete(call);
  past.calls.delete(call.start.call_id);
  past.isPartial = true;
  weight -= call.weight;
}

/** The end of a call that was running may be among what was missed. */
function noteGap() {
  for (const [call, past] of allCalls) {
    past.isPartial = true;
    if (call.status === 'running') call.status = 'unknown';
  }
}

/** @param {Map<string, Sandbox>} live The sandboxes that there are. */
export function compareWith(live) {
  for (const [id, past] of pasts) {
    past.metadata ??= live.get(id)?.metadata;
    if (!past.calls.size && !live.has(id) && past.isPartial) pasts.delete(id);
  }
}

/** @param {Past | undefined} past */
export function isBusy(past) {
  return [...(past?.calls.values() ?? [])].some((call) => call.status === 'running');
}
