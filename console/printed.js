// A stretch of a call's output, on either stream. It is only added to, so a selection in it lasts.

import { h } from './dom.js';

/** Past either, its start is dropped. */
const MAX_TEXT = 200_000;
const MAX_SPANS = 2000;
// eslint-disable-next-line no-control-regex
const TERMINAL_CODES = /\x1b\[[0-9;?]*[A-Za-z]/g;

export class Printed {
  element = h('pre', { className: 'printed' });
  /** @type {Text[]} The text of each span. */
  #texts = [];
  #length = 0;

  /** @param {{ kind: string, text: string }[]} pieces */
  add(pieces) {
    const { element } = this;
    const isAtEnd = element.scrollHeight - element.scrollTop - element.clientHeight < 20;
    for (const { kind, text } of pieces) this.#write(kind, text);
    this.#trim();
    if (isAtEnd) element.scrollTop = element.scrollHeight;
  }

  /**
   * @param {string} stream
   * @param {string} text
   */
  #write(stream, text) {
    if (this.element.lastElementChild?.className !== stream) {
      this.#texts.push(new Text());
      this.element.append(h('span', { className: stream }, this.#texts.at(-1)));
    }
    const node = this.#texts[this.#texts.length - 1];
    const start = node.data.lastIndexOf('\n') + 1;
    const lastLine = node.data.slice(start);
    const drawn = asOnTerminal(lastLine + text);
    if (drawn.startsWith(lastLine)) node.appendData(drawn.slice(lastLine.length));
    else node.replaceData(start, lastLine.length, drawn);
    this.#length += drawn.length - lastLine.length;
  }

  #trim() {
    while (this.#length > MAX_TEXT || this.#texts.length > MAX_SPANS) {
      const [first] = this.#texts;
      const count = this.#texts.length > MAX_SPANS ? first.length : Math.min(first.length, this.#length - MAX_TEXT);
      first.deleteData(0, count);
      this.#length -= count;
      if (!first.length) this.#texts.shift()?.parentElement?.remove();
      this.element.classList.add('trimmed');
    }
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
