// Turns values into MIME bundles, and shows them.

import { invalidType, invalidValue } from './errors.js';
import { ask } from './host.js';
import { inspect } from './inspect/inspect.js';
import { bytesOf, decode } from './node/encodings.js';
import { native } from './native.js';

const JSON_TYPE = /[/+]json$/;
const TEXT_TYPE = /^text\/|[/+]xml$|\/javascript$/;

/** @param {unknown} value */
export const plainText = (value) => [
  { mime: 'text/plain', data: inspect(value, { showProxy: true }) },
];

/** @param {[string, unknown]} entry */
function toPart([mime, content]) {
  if (!/^[\w.+-]+\/[\w.+-]+$/.test(mime)) throw invalidValue('MIME type', mime);
  const bytes = bytesOf(content);
  if (JSON_TYPE.test(mime)) {
    // As in a notebook file, the content is the value itself. Bytes are taken as its text.
    const value = bytes ? JSON.parse(native.decodeUtf8(bytes)) : content;
    const data = JSON.stringify(value, (_, v) => (typeof v === 'string' ? v.toWellFormed() : v));
    if (data === undefined) throw invalidType(mime, 'a JSON value', content);
    return { mime, data };
  }
  if (bytes) return { mime, data: decode(bytes, TEXT_TYPE.test(mime) ? 'utf8' : 'base64') };
  if (typeof content !== 'string') throw invalidType(mime, 'a string or bytes', content);
  return { mime, data: content };
}

/**
 * @param {unknown} value
 * @param {{raw?: boolean}} [options]
 */
export function display(value, options = {}) {
  // `items.forEach(display)` passes an index here.
  if (typeof options === 'number') options = {};
  if (typeof options !== 'object' || Object.keys(options).some((key) => key !== 'raw')) {
    throw invalidType('options', '{ raw: boolean }; call display once for each value', options);
  }
  if (!options.raw) {
    ask({ display: plainText(value) });
  } else if (typeof value === 'object' && value !== null) {
    ask({ display: Object.entries(value).map(toPart) });
  } else {
    throw invalidType('bundle', 'an object whose keys are MIME types', value);
  }
}
