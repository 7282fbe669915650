// `url.parse` and its `Url`, which are older than the standard and looser.

import { codedError, requireType } from '../../errors.js';
import { querystring } from '../querystring.js';
import { asciiDomain } from './host.js';
import { escapeCredential } from './percent.js';

const SLASHED = /^(?:https?|ftp|gopher|file|wss?):$/;
const FIELDS = 'protocol slashes auth host port hostname hash search query pathname path href';

/** @param {string} text */
const escapeUnsafe = (text) =>
  text.replace(/[\t\n\r "'<>\\^`{|}]/g, (it) => (it === "'" ? '%27' : encodeURIComponent(it)));

/**
 * Returns what follows the host.
 * @type {(url: any, text: string) => string}
 */
const takeAuthority = (url, text) => {
  const at = text.split(/[/?#]/, 1)[0].lastIndexOf('@');
  if (at >= 0) url.auth = decodeURIComponent(text.slice(0, at));
  const [host] = text.slice(at + 1).split(/[/?# "%';<>\\^`{|}]/, 1);
  const [, name, port] = /^(.*?)(?::(\d*))?$/s.exec(host) ?? [];
  const isIpv6 = /^\[.*\]$/.test(name);
  if (!isIpv6 && /[:[\]]/.test(name)) throw codedError(TypeError, 'ERR_INVALID_URL', 'Invalid URL');
  const hostname = asciiDomain(name);
  url.port = port || null;
  url.host = port ? `${hostname}:${port}` : hostname;
  url.hostname = isIpv6 ? hostname.slice(1, -1) : hostname;
  const rest = text.slice(at + 1 + host.length);
  return isIpv6 && !rest.startsWith('/') ? `/${rest}` : rest;
};

/** @param {any} url */
export function formatLegacy(url) {
  const protocol = url.protocol ? url.protocol.replace(/:?$/, ':') : '';
  let host = url.host || '';
  if (!host && url.hostname) {
    host = /^[^[].*:|^:/.test(url.hostname) ? `[${url.hostname}]` : url.hostname;
    if (url.port) host += `:${url.port}`;
  }
  if (host && url.auth) {
    const escape = (/** @type {string} */ it) => escapeCredential(it.replaceAll('%', '%25'));
    host = `${url.auth.split(':').map(escape).join(':')}@${host}`;
  }
  let pathname = (url.pathname || '').replace(/[#?]/g, encodeURIComponent);
  if (url.slashes || (host && SLASHED.test(protocol))) {
    host = `//${host}`;
    pathname = pathname.replace(/^(?=[^/])/, '/');
  } else if (protocol === 'file:') {
    host = '//';
  }
  const query = typeof url.query === 'object' ? querystring.stringify(url.query) : '';
  const search = (url.search || query).replaceAll('#', '%23').replace(/^(?=[^?])/, '?');
  return protocol + host + pathname + search + (url.hash || '').replace(/^(?=[^#])/, '#');
}

export class Url {
  constructor() {
    for (const field of FIELDS.split(' ')) Reflect.set(this, field, null);
  }

  format() {
    return formatLegacy(this);
  }
}

/** @type {(text: any, parsesQuery?: boolean, slashesDenoteHost?: boolean) => Url} */
export const parseLegacy = (text, parsesQuery = false, slashesDenoteHost = false) => {
  if (text instanceof Url) return text;
  requireType(text, 'string', 'url');
  /** @type {any} */
  const url = new Url();
  /** @type {string} */
  let rest = text.trim().replace(/^[^?#]*/, (/** @type {string} */ it) => it.replaceAll('\\', '/'));
  const protocol = /^[a-z\d.+-]+:/i.exec(rest)?.[0].toLowerCase() ?? '';
  url.protocol = protocol || null;
  rest = rest.slice(protocol.length);
  if (protocol !== 'javascript:') {
    const mayHaveHost = protocol || slashesDenoteHost || /^\/\/[^@/]+@[^@/]/.test(rest);
    if (mayHaveHost && rest.startsWith('//')) [url.slashes, rest] = [true, rest.slice(2)];
    if (url.slashes || (protocol && !SLASHED.test(protocol))) rest = takeAuthority(url, rest);
    rest = escapeUnsafe(rest);
  }
  const [, pathname, search = null, hash = null] = /^([^?#]*)(\?[^#]*)?(#.*)?$/s.exec(rest) ?? [];
  url.hash = hash;
  url.search = search;
  url.query = parsesQuery ? querystring.parse(search?.slice(1)) : (search?.slice(1) ?? null);
  url.pathname = pathname || (url.hostname && SLASHED.test(protocol) ? '/' : null);
  url.path = (url.pathname ?? '') + (search ?? '') || null;
  url.href = url.format();
  return url;
};
