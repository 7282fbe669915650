// `readline.Interface`, for input that is not a terminal.

import { codedError, refuseOptions } from '../../errors.js';
import { defer } from '../../schedule.js';
import { onAbort } from '../aborting.js';
import { EventEmitter } from '../events.js';
import { now } from '../performance.js';
import { Queue } from '../stream/queue.js';
import { StringDecoder } from '../string-decoder.js';

const LINE_END = /\r\n|\n|\r/;
const MIN_CRLF_DELAY = 100;
const MAX_UNREAD_LINES = 1024;

export class Interface extends EventEmitter {
  terminal = false;
  line = '';
  #prompt;
  #decoder = new StringDecoder('utf8');
  #unfinished = '';
  /** When a piece ended in a carriage return, whose line feed may open the next. */
  #returnTime = -Infinity;
  /** @type {{answer: Function, oldPrompt: string} | undefined} */
  #question;
  /** @type {AsyncGenerator<string> | undefined} */
  #lines;

  /** @param {any[]} args Options, or the input, output, completer and `terminal` in a row. */
  constructor(...args) {
    super();
    const options = args[0]?.input
      ? args[0]
      : { input: args[0], output: args[1], terminal: args[3] };
    refuseOptions('readline', options, ['terminal']);
    onAbort(options.signal, () => defer(() => this.close()));
    this.input = options.input;
    this.output = options.output;
    this.crlfDelay = Math.max(options.crlfDelay ?? 0, MIN_CRLF_DELAY);
    this.#prompt = options.prompt ?? '> ';
    const listeners = Object.entries({
      data: (/** @type {unknown} */ data) => this.#receive(data),
      error: (/** @type {unknown} */ error) => this.emit('error', error),
      end: () => {
        if (this.#unfinished) this.emit('line', this.#unfinished);
        this.close();
      },
    });
    for (const [name, listener] of listeners) this.input.on(name, listener);
    this.once('close', () => {
      for (const [name, listener] of listeners) this.input.removeListener(name, listener);
    });
    this.input.resume();
  }

  /** @param {unknown} data */
  #receive(data) {
    /** @type {string} */
    let text = this.#decoder.write(data);
    const followsReturn =
      this.#returnTime > -Infinity && now() - this.#returnTime <= this.crlfDelay;
    if (followsReturn && text.startsWith('\n')) text = text.slice(1);
    this.#returnTime = text.endsWith('\r') ? now() : -Infinity;
    // Splitting at a string is several times faster than at a pattern.
    const lines = text.includes('\r') ? text.split(LINE_END) : text.split('\n');
    lines[0] = this.#unfinished + lines[0];
    this.#unfinished = lines.pop() ?? '';
    for (const line of lines) this.#deliver(line);
  }

  /** @param {string} line */
  #deliver(line) {
    if (!this.#question) return void this.emit('line', line);
    const { answer, oldPrompt } = this.#question;
    this.#question = undefined;
    this.#prompt = oldPrompt;
    answer(line);
  }

  getPrompt() {
    return this.#prompt;
  }

  /** @param {string} prompt */
  setPrompt(prompt) {
    this.#prompt = prompt;
  }

  prompt() {
    if (this.paused) this.resume();
    this.output?.write(this.#prompt);
  }

  /** @type {(query: string, options?: any, answer?: any) => any} */
  question(query, options, answer) {
    if (typeof options === 'function') [options, answer] = [undefined, options];
    if (options?.signal?.aborted) return;
    if (this.closed) throw codedError(Error, 'ERR_USE_AFTER_CLOSE', 'readline was closed');
    if (typeof answer !== 'function') return;
    if (!this.#question) {
      this.#question = { answer, oldPrompt: this.#prompt };
      this.#prompt = query;
      const question = this.#question;
      onAbort(options?.signal, () => {
        if (this.#question !== question) return;
        [this.#question, this.#prompt] = [undefined, question.oldPrompt];
        this.output?.write('\n');
      });
    }
    this.prompt();
  }

  /** @param {unknown} data Taken as if it had come from the input. */
  write(data) {
    if (this.paused) this.resume();
    if (data !== undefined && data !== null) this.#receive(data);
  }

  pause() {
    if (this.paused) return this;
    this.input.pause();
    this.paused = true;
    this.emit('pause');
    return this;
  }

  resume() {
    if (!this.paused) return this;
    this.input.resume();
    this.paused = false;
    this.emit('resume');
    return this;
  }

  close() {
    if (this.closed) return;
    this.pause();
    this.closed = true;
    this.emit('close');
  }

  [Symbol.asyncIterator]() {
    return (this.#lines ??= linesOf(this));
  }
}

/**
 * Listens from this call on, and not from the first `next`.
 * @param {Interface} reader
 */
function linesOf(reader) {
  /** @type {Queue<string>} */
  const unread = new Queue();
  /** @type {unknown[]} */
  const errors = [];
  let isHolding = false;
  let wake = () => {};
  const listeners = Object.entries({
    line(/** @type {string} */ line) {
      unread.push(line);
      if (!isHolding && unread.length > MAX_UNREAD_LINES) isHolding = Boolean(reader.pause());
      wake();
    },
    error(/** @type {unknown} */ error) {
      errors.push(error);
      wake();
    },
    close: () => wake(),
  });
  for (const [name, listener] of listeners) reader.on(name, listener);
  async function* lines() {
    try {
      for (;;) {
        while (unread.length > 0) yield unread.shift();
        if (errors.length > 0) throw errors[0];
        if (reader.closed) return;
        if (isHolding) reader.resume();
        isHolding = false;
        await new Promise((resolve) => (wake = () => resolve(null)));
        wake = () => {};
      }
    } finally {
      for (const [name, listener] of listeners) reader.off(name, listener);
    }
  }
  return lines();
}
