// V8's messages for text that is not JSON, and for values that contain themselves.

const WHITE_SPACE = /[ \t\n\r]*/y;
// eslint-disable-next-line no-control-regex
const PLAIN_CHARACTERS = /[^"\\\x00-\x1f]*/y;
const CONTEXT = 10;
const WHOLE_TEXTS = ['undefined', 'NaN', 'Infinity', '[object Object]'];

/** Each method throws the message, as a string, if the text is wrong where it reads. */
class Scanner {
  #text;
  #at = 0;

  /** @param {string} text */
  constructor(text) {
    this.#text = text;
  }

  /** @param {RegExp} pattern */
  #take(pattern) {
    pattern.lastIndex = this.#at;
    const isMatch = pattern.test(this.#text);
    if (isMatch) this.#at = pattern.lastIndex;
    return isMatch;
  }

  #peek() {
    this.#take(WHITE_SPACE);
    return this.#text[this.#at];
  }

  /** @param {string} problem */
  #fault(problem) {
    return `${problem} in JSON at position ${this.#at}`;
  }

  #unexpected() {
    const [text, at] = [this.#text, this.#at];
    if (at >= text.length) return 'Unexpected end of JSON input';
    if (/["\d-]/.test(text[at]))
      return this.#fault(`Unexpected ${text[at] === '"' ? 'string' : 'number'}`);
    if (WHOLE_TEXTS.includes(text)) return `"${text}" is not valid JSON`;
    const isLong = text.length > 2 * CONTEXT;
    const [cutsStart, cutsEnd] = [isLong && at >= CONTEXT, isLong && at < text.length - CONTEXT];
    const shown = text.slice(cutsStart ? at - CONTEXT : 0, cutsEnd ? at + CONTEXT : undefined);
    return `Unexpected token '${text[at]}', ${cutsStart ? '...' : ''}"${shown}"${cutsEnd ? '...' : ''} is not valid JSON`;
  }

  #string() {
    for (this.#at++; this.#take(PLAIN_CHARACTERS) && !this.#take(/"/y);) {
      if (this.#at >= this.#text.length) throw this.#fault('Unterminated string');
      if (!this.#take(/\\/y)) throw this.#fault('Bad control character in string literal');
      if (this.#take(/["\\/bfnrt]|u[\da-fA-F]{4}/y)) continue;
      if (this.#take(/u[\da-fA-F]*/y)) throw this.#fault('Bad Unicode escape');
      throw this.#text.charCodeAt(this.#at) < 0x100
        ? this.#fault('Bad escaped character')
        : this.#unexpected();
    }
  }

  #number() {
    if (!this.#take(/-?(?:0|[1-9]\d*)/y) && this.#take(/-/y))
      throw this.#fault('No number after minus sign');
    if (/\d/.test(this.#text[this.#at])) throw this.#unexpected();
    if (this.#take(/\./y) && !this.#take(/\d+/y))
      throw this.#fault('Unterminated fractional number');
    if (this.#take(/[eE][+-]?/y) && !this.#take(/\d+/y))
      throw this.#fault('Exponent part is missing a number');
  }

  #scalar() {
    const first = this.#peek();
    if (first === '"') return this.#string();
    if (/^[\d-]$/.test(first)) return this.#number();
    for (const letter of ['true', 'false', 'null'].find((word) => word[0] === first) ?? ['']) {
      if (this.#text[this.#at] !== letter) throw this.#unexpected();
      this.#at++;
    }
  }

  /** @param {boolean} isFirst */
  #key(isFirst) {
    if (this.#peek() !== '"') {
      throw this.#fault(
        isFirst ? "Expected property name or '}'" : 'Expected double-quoted property name',
      );
    }
    this.#string();
    if (this.#peek() !== ':')
      throw isFirst ? this.#fault("Expected ':' after property name") : this.#unexpected();
    this.#at++;
  }

  scan() {
    /** @type {string[]} */
    const closers = [];
    for (;;) {
      const closer = { '{': '}', '[': ']' }[this.#peek()];
      if (closer) {
        this.#at++;
        closers.push(closer);
        if (this.#peek() !== closer) {
          if (closer === '}') this.#key(true);
          continue;
        }
      } else this.#scalar();
      for (; closers.length > 0 && this.#peek() === closers.at(-1); closers.pop()) this.#at++;
      if (closers.length === 0) break;
      const inObject = closers.at(-1) === '}';
      if (!this.#take(/,/y)) {
        throw this.#fault(
          `Expected ',' or ${inObject ? "'}' after property value" : "']' after array element"}`,
        );
      }
      if (inObject) this.#key(false);
    }
    if (this.#peek() !== undefined)
      throw `Unexpected non-whitespace character after JSON at position ${this.#at}`;
  }
}

/**
 * Gives undefined for valid text.
 * @param {string} text
 */
export function describeBadJson(text) {
  try {
    return void new Scanner(text).scan();
  } catch (message) {
    return typeof message === 'string' ? message : undefined;
  }
}

/**
 * The lines that show the first circle in a value, or none if only a replacer makes one.
 * @param {unknown} root
 */
export function describeCircle(root) {
  /** @type {[key: string, value: any][]} */
  const trail = [];
  const finished = new Set();
  /** @param {any} value */
  const name = (value) => `object with constructor '${value.constructor?.name ?? 'Object'}'`;
  /** @type {(key: string, value: any) => string | undefined} */
  const visit = (key, value) => {
    if (typeof value !== 'object' || value === null || value.toJSON || finished.has(value))
      return undefined;
    const start = trail.findIndex(([, ancestor]) => ancestor === value);
    if (start >= 0) {
      const steps = trail.slice(start + 1).map(([step, item]) => `|     ${step} -> ${name(item)}`);
      if (steps.length > 3) steps.splice(2, steps.length - 3, '|     ...');
      return ['', `--> starting at ${name(value)}`, ...steps, `--- ${key} closes the circle`].join(
        '\n    ',
      );
    }
    trail.push([key, value]);
    for (const each of Object.keys(value)) {
      const found = visit(
        Array.isArray(value) ? `index ${each}` : `property '${each}'`,
        value[each],
      );
      if (found) return found;
    }
    finished.add(trail.pop()?.[1]);
    return undefined;
  };
  return visit('', root) ?? '';
}
