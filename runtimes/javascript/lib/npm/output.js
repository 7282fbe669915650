// What `npm` prints, and how it fails.

import { print, STDERR, STDOUT } from '../host.js';

/** A failure that is the user's to mend, so it is printed with no stack. */
export class NpmError extends Error {
  /**
   * @param {string} code As npm's.
   * @param {string} message
   */
  constructor(code, message, exitCode = 1) {
    super(message);
    this.code = code;
    this.exitCode = exitCode;
  }
}

export const verbosity = { isSilent: false };

/** @param {string} text What was asked for, which `--silent` does not hide. */
export const answer = (text) => void print(STDOUT, `${text}\n`);

/** @param {unknown} value */
export const asJson = (value) => JSON.stringify(value, null, 2);

/** @param {string} text */
export function say(text) {
  if (!verbosity.isSilent) answer(text);
}

/** @type {(level: string, text: string) => void} */
const log = (level, text) => void print(STDERR, `${text.replace(/^/gm, `npm ${level} `)}\n`);

/** @param {string} text */
export function warn(text) {
  if (!verbosity.isSilent) log('warn', text);
}

/** @param {string} text */
export function notice(text) {
  if (!verbosity.isSilent) log('notice', text);
}

/** @param {Error & {code?: string}} error */
export function complain({ code, message }) {
  log('error', code ? `code ${code}\n${message}` : message);
}
