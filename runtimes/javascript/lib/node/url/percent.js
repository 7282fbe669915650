// Percent-encoding, with the URL standard's sets of characters.

import { native } from '../../native.js';

/** @param {string} printable Escaped as well as controls and everything beyond ASCII. */
const escaping = (printable) => {
  const pattern = new RegExp(`[^ -~]+${printable && `|[${printable}]`}`, 'g');
  /** @param {string} text */
  const escape = (text) =>
    Array.from(
      native.encodeUtf8(text.toWellFormed()),
      (byte) => `%${byte.toString(16).toUpperCase().padStart(2, '0')}`,
    ).join('');
  return (/** @type {string} */ text) => text.replace(pattern, escape);
};

export const escapeControls = escaping('');
export const escapeFragment = escaping(' "<>`');
export const escapeQuery = escaping(' "#<>');
export const escapeSpecialQuery = escaping(' "#<>\'');
export const escapeSegment = escaping(' "#<>?`{}');
export const escapeFilePath = escaping(' "#<>?`{}%\\\\^|~[\\]');
export const escapeCredential = escaping(' "#<>?`{}/:;=@[\\\\\\]^|');
export const escapeFormField = escaping('!-)+,/:-@[-^`{-~');

/**
 * Never fails: a stray `%` stays, and bytes that are not UTF-8 become U+FFFD.
 * @param {string} text
 */
export const percentDecode = (text) =>
  text.replace(/(?:%[\da-f]{2})+/gi, (run) =>
    native.decodeUtf8(Uint8Array.from(run.slice(1).split('%'), (pair) => parseInt(pair, 16))),
  );
