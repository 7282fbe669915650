// One call: what was asked, its output as that comes, and how it ended.

import { showBundle } from './bundle.js';
import { h, setText } from './dom.js';
import { duration, fromHome, moment, size } from './format.js';
import { highlighted } from './highlight.js';

/** Of each stretch of output, only the end is shown. */
const MAX_TEXT = 200_000;
const GIST = ['action', 'path', 'file_path', 'destination_path', 'query', 'url', 'name', 'id', 'checkpoint'];
// eslint-disable-next-line no-control-regex
const TERMINAL_CODES = /\x1b\[[0-9;?]*[A-Za-z]/g;

export class Card {
  #call;
  #shown = 0;
  #outcome = h('span', { className: 'quiet' });
  #output = h('div', { className: 'output' });
  /** @type {HTMLElement | null} The text that output is being added to. */
  #stretch = null;

  /** @param {import('./history.js').Call} call */
  constructor(call) {
    const { name, via, at, arguments: given } = call.start;
    const args = typeof given === 'string' ? { arguments: given } : given;
    const code = [args.code, args.code_to_execute, args.command].find((it) => typeof it === 'string');
    const language = 'command' in args ? 'bash' : String(args.language || 'python');
    const gist = code?.trim().split('\n')[0] ?? GIST.map((field) => args[field]).filter((it) => typeof it === 'string').join(' ');
    const summary = h('summary', {},
      h('b', {}, name === 'run' ? language : name),
      h('span', { className: 'gist mono' }, gist),
      h('span', { className: 'badge' }, via),
      this.#outcome);
    summary.title = moment(at);
    const asked = code === undefined ? showArguments(args) : highlighted(code, language);
    this.element = h('details', { className: 'call', open: code !== undefined }, summary, asked, this.#output);
    this.element.classList.toggle('has-code', code !== undefined);
    this.#call = call;
  }

  update() {
    const { events, status } = this.#call;
    const last = events.at(-1);
    let waiting = '';
    for (const [index, event] of events.slice(this.#shown).entries()) {
      if (!('text' in event)) {
        this.#show(event);
        continue;
      }
      // Adding each piece by itself would lay the text out again for each.
      waiting += (event.skipped ? `\n[… ${size(event.skipped)} left out …]\n` : '') + event.text;
      if (events[this.#shown + index + 1]?.kind !== event.kind) {
        this.#print(event.kind, waiting);
        waiting = '';
      }
    }
    this.#shown = events.length;
    this.element.dataset.status = status;
    const word = { ok: '', error: 'failed', cancelled: 'cancelled', running: 'running', unknown: 'end not seen' }[status];
    const parts = last?.kind === 'call_ended' ? [word, duration(last.wall_ms)] : [last?.kind === 'approval_requested' ? 'waiting for approval' : word];
    setText(this.#outcome, parts.filter(Boolean).join(' · '));
  }

  /**
   * @param {string} stream
   * @param {string} text
   */
  #print(stream, text) {
    const stretch = this.#stretch?.className === stream ? this.#stretch : this.#add(h('pre', { className: stream }));
    const isAtEnd = stretch.scrollHeight - stretch.scrollTop - stretch.clientHeight < 20;
    const whole = asOnTerminal(stretch.textContent + text);
    stretch.textContent = whole.length > MAX_TEXT ? `[… earlier output left out …]\n${whole.slice(-MAX_TEXT)}` : whole;
    if (isAtEnd) stretch.scrollTop = stretch.scrollHeight;
    this.#stretch = stretch;
  }

  /** @param {CallEvent} event */
  #show(event) {
    if (event.kind === 'display') this.#add(showBundle(event.bundle));
    if (event.kind === 'approval_ended') this.#note(`Approval: ${event.outcome}`);
    if (event.kind !== 'call_ended') return;

    const { execution, error, reply, truncated } = event;
    const failure = execution?.error ? execution.error.traceback || execution.error.message : error;
    if (execution?.result) this.#add(showBundle(execution.result));
    if (failure) {
      this.#add(h('pre', { className: 'failure' }, failure.trimEnd()));
      this.element.open = true;
    } else if (reply) {
      this.#add(showReply(reply));
    }
    if (execution?.files.length) {
      const badge = (/** @type {{ path: string, change: string }} */ { path, change }) =>
        h('span', { className: change === 'deleted' ? 'badge bad' : 'badge good' }, `${change} ${fromHome(path)}`);
      this.#add(h('div', { className: 'changes' }, ...execution.files.map(badge)));
    }
    if (execution?.context_reset) this.#note('The context was restarted, so its variables are gone.');
    if (truncated) this.#note('Some of this call is too large to show here.');
  }

  /** @param {string} text */
  #note(text) {
    this.#add(h('p', { className: 'quiet' }, text));
  }

  /** @param {HTMLElement} element */
  #add(element) {
    this.#output.append(element);
    this.#stretch = null;
    return element;
  }
}

/**
 * Without colour codes, and with only the last of the lines that a progress bar has drawn over each other.
 * @param {string} text
 */
function asOnTerminal(text) {
  const lastDrawn = (/** @type {string} */ line) => line.slice(line.slice(0, -1).lastIndexOf('\r') + 1);
  return text.replace(TERMINAL_CODES, '').split('\n').map(lastDrawn).join('\n');
}

/** @param {Record<string, unknown>} args */
function showArguments(args) {
  const given = Object.entries(args).filter(([name, value]) => value !== null && name !== 'sandbox_id');
  const line = (/** @type {[string, unknown]} */ [name, value]) => `${name}: ${typeof value === 'string' ? value : JSON.stringify(value)}`;
  return given.length > 0 && h('pre', { className: 'source' }, given.map(line).join('\n'));
}

/** @param {any} reply */
function showReply(reply) {
  if (Array.isArray(reply.results) && reply.results[0]) return showBundle(reply.results[0]);
  return h('pre', {}, typeof reply.content === 'string' ? reply.content : JSON.stringify(reply, null, 2));
}
