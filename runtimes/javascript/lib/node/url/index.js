// `url`.

import { invalidType, refuseOptions, requireType, withMissing } from '../../errors.js';
import { path } from '../path.js';
import { fileHref, fileURLToPath } from './file.js';
import { parseHost } from './host.js';
import { formatLegacy, parseLegacy, Url } from './legacy.js';
import { punycode } from './punycode.js';
import { URLSearchParams } from './search-params.js';
import { URL } from './url.js';

/** @param {string} file */
function pathToFileURL(file) {
  requireType(file, 'string', 'path');
  const absolute = path.resolve(file);
  return new URL(fileHref(file.endsWith('/') && absolute !== '/' ? `${absolute}/` : absolute));
}

/** @type {(url: unknown, options?: {auth?: boolean, fragment?: boolean, search?: boolean}) => string} */
const format = (url, options) => {
  if (typeof url === 'string') return parseLegacy(url).format();
  if (typeof url !== 'object' || url === null) {
    throw invalidType('urlObject', 'of type object or string', url);
  }
  if (!(url instanceof URL)) return formatLegacy(url);
  refuseOptions('url.format', options, ['unicode']);
  const { auth = true, fragment = true, search = true } = options ?? {};
  const copy = new URL(url);
  if (!auth) copy.username = copy.password = '';
  if (!fragment) copy.hash = '';
  if (!search) copy.search = '';
  return copy.href;
};

/** @type {(from: string, to: string) => string} */
const resolve = (from, to) => {
  // The standard's parser needs an absolute base, so a relative one is given a start to lose again.
  const [scheme, root] = ['relative:', 'relative://root'];
  const { href } = new URL(to, new URL(from, `${root}/`));
  if (!href.startsWith(`${root}/`))
    return href.startsWith(scheme) ? href.slice(scheme.length) : href;
  return href.slice(root.length + (from.startsWith('/') || to.startsWith('/') ? 0 : 1));
};

/** @param {any} url */
export function urlToHttpOptions({
  protocol,
  hostname,
  hash,
  search,
  pathname,
  href,
  port,
  username,
  password,
}) {
  const options = {
    protocol,
    hostname: hostname.replace(/^\[(.*)\]$/, '$1'),
    hash,
    search,
    pathname,
    path: pathname + search,
    href,
  };
  const auth = (username || password) && [username, password].map(decodeURIComponent).join(':');
  return Object.assign(
    Object.create(null),
    options,
    port && { port: Number(port) },
    auth && { auth },
  );
}

export const url = withMissing(
  {
    URL,
    URLSearchParams,
    Url,
    domainToASCII: (/** @type {unknown} */ domain) => parseHost(`${domain}`, true) ?? '',
    domainToUnicode: (/** @type {unknown} */ domain) =>
      punycode.toUnicode(parseHost(`${domain}`, true) ?? ''),
    fileURLToPath,
    format,
    parse: parseLegacy,
    pathToFileURL,
    resolve,
    urlToHttpOptions,
  },
  'url',
  'resolveObject',
);
