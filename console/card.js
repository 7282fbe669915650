// One call: what was asked, its output as that comes, and how it ended.

import { showBundle } from './bundle.js';
import { h, setText } from './dom.js';
import { duration, fromHome, moment, size } from './format.js';
import { highlighted } from './highlight.js';
import { Printed } from './printed.js';

const GIST = ['action', 'path', 'file_path', 'destination_path', 'query', 'url', 'name', 'id', 'checkpoint'];

export class Card {
  #call;
  #shown = 0;
  #outcome = h('span', { className: 'quiet' });
  #output = h('div', { className: 'output' });
  /** @type {Printed | null} What output is being added to. */
  #printed = null;

  /** @param {import('./history.js').Call} call */
  constructor(call) {
    const { name, via, at, arguments: given } = call.start;
    const args = typeof given === 'string' ? { arguments: given } : given;
    const text = (/** @type {string} */ field) => (typeof args[field] === 'string' ? args[field] : '');
    const code = [args.code, args.code_to_execute, args.command].find((it) => typeof it === 'string');
    const language = 'command' in args ? 'bash' : text('language').toLowerCase() || 'python';
    const gist = code?.trim().split('\n')[0] ?? GIST.map(text).filter(Boolean).join(' ');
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
    /** @type {{ kind: string, text: string }[]} */
    const pieces = [];
    for (const event of events.slice(this.#shown)) {
      if ('text' in event) {
        pieces.push({ kind: event.kind, text: (event.skipped ? `\n[… ${size(event.skipped)} left out …]\n` : '') + event.text });
      } else {
        this.#print(pieces.splice(0));
        this.#showOrOwnUp(event);
      }
    }
    this.#print(pieces);
    this.#shown = events.length;
    this.element.dataset.status = status;
    const word = { ok: '', error: 'failed', cancelled: 'cancelled', running: 'running', unknown: 'end not seen' }[status];
    const isAsking = status === 'running' && last?.kind === 'approval_requested';
    const parts = last?.kind === 'call_ended' ? [word, duration(last.wall_ms)] : [isAsking ? 'waiting for approval' : word];
    setText(this.#outcome, parts.filter(Boolean).join(' · '));
  }

  /** @param {{ kind: string, text: string }[]} pieces */
  #print(pieces) {
    if (!pieces.length) return;
    const printed = this.#printed ?? new Printed();
    if (!this.#printed) this.#add(printed.element);
    this.#printed = printed;
    printed.add(pieces);
  }

  /**
   * A guest chose what is in it, and must not be able to hide the calls that follow.
   * @param {CallEvent} event
   */
  #showOrOwnUp(event) {
    try {
      this.#show(event);
    } catch {
      this.#note('Part of this call cannot be shown.');
    }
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
    this.#printed = null;
  }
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
  if (Array.isArray(reply.entries)) {
    const line = (/** @type {Entry} */ { name, type, size: bytes }) => (type === 'directory' ? `${name}/` : `${name}  ${size(bytes)}`);
    return h('pre', {}, reply.entries.map(line).join('\n') || 'Empty');
  }
  return h('pre', {}, typeof reply.content === 'string' ? reply.content : JSON.stringify(reply, null, 2));
}
