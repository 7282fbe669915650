// Between a URL's text and its parts, by the WHATWG standard.

import { parseHost } from './host.js';
import {
  escapeControls,
  escapeCredential,
  escapeFragment,
  escapeQuery,
  escapeSegment,
  escapeSpecialQuery,
} from './percent.js';

/**
 * @typedef {object} Parts
 * @property {string} scheme
 * @property {string} username
 * @property {string} password
 * @property {string | null} host
 * @property {string} port Empty for the scheme's own.
 * @property {string[] | string} path A string when it has no segments, as in `mailto:`.
 * @property {string | null} query
 * @property {string | null} fragment
 */

/** The special schemes. */
const DEFAULT_PORTS = new Map(
  Object.entries({ file: '', ftp: '21', http: '80', https: '443', ws: '80', wss: '443' }),
);
const OUTLINE = /^(?:([a-z][a-z\d+.-]*):)?([^?#]*)(?:\?([^#]*))?(?:#(.*))?$/is;
const DRIVE = /^[a-z][:|]$/i;

/** @param {Parts} url */
export const isSpecial = (url) => DEFAULT_PORTS.has(url.scheme);

/** @param {string} text */
export const withoutBreaks = (text) => text.replace(/[\t\n\r]/g, '');

/** @type {(text: string) => [host: string, port: string | undefined]} */
export const splitPort = (text) => {
  const colon = text.indexOf(':', text.startsWith('[') ? text.indexOf(']') : 0);
  return colon < 0 ? [text, undefined] : [text.slice(0, colon), text.slice(colon + 1)];
};

/** @type {(url: Parts, digits: string) => boolean} */
export const setPort = (url, digits) => {
  if (!/^\d*$/.test(digits) || Number(digits) > 65535) return false;
  const port = digits && String(Number(digits));
  url.port = port === DEFAULT_PORTS.get(url.scheme) ? '' : port;
  return true;
};

/** @type {(url: Parts, text: string) => boolean} */
export const setHost = (url, text) => {
  const isFile = url.scheme === 'file';
  const host = isFile && !text ? '' : parseHost(text, isSpecial(url));
  if (host !== null) url.host = isFile && host === 'localhost' ? '' : host;
  return host !== null;
};

/** @type {(url: Parts, text: string) => void} */
export const setQuery = (url, text) => {
  url.query = isSpecial(url) ? escapeSpecialQuery(text) : escapeQuery(text);
};

/** @type {(url: Parts, text: string, folders?: string[]) => void} */
export const setPath = (url, text, folders = []) => {
  const path = text.startsWith('/') ? [] : [...folders];
  const segments = text || isSpecial(url) ? text.replace(/^\//, '').split('/') : [];
  const isFile = url.scheme === 'file';
  for (const [index, segment] of segments.entries()) {
    const dots = segment.replace(/%2e/gi, '.');
    if (dots === '..' && !(isFile && path.length === 1 && DRIVE.test(path[0]))) path.pop();
    if (isFile && path.length === 0 && DRIVE.test(segment)) path.push(`${segment[0]}:`);
    else if (dots !== '.' && dots !== '..') path.push(escapeSegment(segment));
    else if (index === segments.length - 1) path.push('');
  }
  url.path = path;
};

/** @type {(url: Parts, text: string) => boolean} */
const setAuthorityAndPath = (url, text) => {
  const [authority] = text.split('/', 1);
  if (url.scheme === 'file') {
    const host = DRIVE.test(authority) ? '' : authority;
    setPath(url, text.slice(host.length));
    return setHost(url, host);
  }
  setPath(url, text.slice(authority.length));
  const at = authority.lastIndexOf('@');
  const [username, ...password] = authority.slice(0, Math.max(at, 0)).split(':');
  url.username = escapeCredential(username);
  url.password = escapeCredential(password.join(':'));
  const [host, port = ''] = splitPort(authority.slice(at + 1));
  return (host !== '' || authority === '') && setHost(url, host) && setPort(url, port);
};

/**
 * Sets all that lies between the scheme and the query.
 * @type {(url: Parts, text: string, base: Parts | null) => boolean}
 */
const setLocation = (url, text, base) => {
  const needsHost = isSpecial(url) && url.scheme !== 'file';
  if (isSpecial(url)) text = text.replaceAll('\\', '/');
  if (text.startsWith('//') || (needsHost && !base)) {
    return setAuthorityAndPath(url, needsHost ? text.replace(/^\/+/, '') : text.slice(2));
  }
  if (base) {
    const { username, password, host, port, path, query } = base;
    Object.assign(url, { username, password, host, port }, !text && { path, query });
    if (text) setPath(url, text, [...path].slice(0, -1));
  } else if (url.scheme === 'file' || text.startsWith('/')) {
    if (url.scheme === 'file') url.host = '';
    setPath(url, text);
  } else {
    url.path = escapeControls(text);
  }
  return true;
};

/** @type {(text: string, base?: Parts | null) => Parts | null} */
export const parseUrl = (text, base = null) => {
  const trimmed = withoutBreaks(text).replace(/^[\0- ]+|[\0- ]+$/g, '');
  const [, ownScheme, location, query, fragment] = OUTLINE.exec(trimmed) ?? [];
  const scheme = ownScheme?.toLowerCase() ?? base?.scheme;
  if (!scheme) return null;
  const isRelative = !ownScheme || (DEFAULT_PORTS.has(scheme) && scheme === base?.scheme);
  if (isRelative && typeof base?.path === 'string' && !trimmed.startsWith('#')) return null;
  /** @type {Parts} */
  const url = {
    scheme,
    username: '',
    password: '',
    host: null,
    port: '',
    path: [],
    query: null,
    fragment: fragment === undefined ? null : escapeFragment(fragment),
  };
  if (!setLocation(url, location, isRelative ? base : null)) return null;
  if (query !== undefined) setQuery(url, query);
  return url;
};

/** @param {Parts} url */
export const pathOf = ({ path }) =>
  typeof path === 'string' ? path : path.map((segment) => `/${segment}`).join('');

/** @param {Parts} url */
export const hostOf = ({ host, port }) => (host ?? '') + (port && `:${port}`);

/** @param {Parts} url */
export function serialise(url) {
  const { scheme, username, password, host, query, fragment } = url;
  const path = pathOf(url);
  const credentials = username || password ? `${username}${password && `:${password}`}@` : '';
  // Without the dot, such a path would be read back as a host.
  const guard = path.startsWith('//') ? '/.' : '';
  const authority = host === null ? guard : `//${credentials}${hostOf(url)}`;
  const tail = (query === null ? '' : `?${query}`) + (fragment === null ? '' : `#${fragment}`);
  return `${scheme}:${authority}${path}${tail}`;
}
