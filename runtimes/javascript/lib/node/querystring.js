// `querystring`.

import { percentDecode } from './url/percent.js';

/** @param {unknown} value */
const fieldText = (value) =>
  ['string', 'bigint', 'boolean'].includes(typeof value) || Number.isFinite(value)
    ? String(value)
    : '';

/** @type {(text?: string, separator?: string, equals?: string, options?: any) => object} */
const parse = (text, separator, equals, options) => {
  /** @type {Record<string, string | string[]>} */
  const fields = Object.create(null);
  if (typeof text !== 'string') return fields;
  const { maxKeys = 1000, decodeURIComponent: custom } = options ?? {};
  /** @param {string} part */
  const decode = (part) => (custom ?? percentDecode)(part.replaceAll('+', '%20'));
  for (const field of text.split(separator || '&', maxKeys > 0 ? maxKeys : undefined)) {
    if (!field) continue;
    const [first, ...rest] = field.split(equals || '=');
    const [name, value] = [first, rest.join(equals || '=')].map(decode);
    fields[name] = name in fields ? [fields[name], value].flat() : value;
  }
  return fields;
};

/** @type {(fields: unknown, separator?: string, equals?: string, options?: any) => string} */
const stringify = (fields, separator, equals, options) => {
  if (typeof fields !== 'object' || fields === null) return '';
  const encode = options?.encodeURIComponent ?? encodeURIComponent;
  return Object.entries(fields)
    .flatMap(([name, values]) =>
      [values].flat().map((value) => encode(name) + (equals || '=') + encode(fieldText(value))),
    )
    .join(separator || '&');
};

export const querystring = {
  decode: parse,
  encode: stringify,
  escape: encodeURIComponent,
  parse,
  stringify,
  unescape: percentDecode,
};
