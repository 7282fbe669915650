// `url`.

import { invalidType, refuseOptions, requireType, withMissing } from '../../errors.js';
import { path } from '../path.js';
import { fileHref, fileURLToPath } from './file.js';
import { parseHost } from './host.js';
import { formatLegacy, parseLegacy, Url } from './legacy.js';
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

export const url = withMissing(
  {
    URL,
    URLSearchParams,
    Url,
    domainToASCII: (/** @type {unknown} */ domain) => parseHost(`${domain}`, true) ?? '',
    fileURLToPath,
    format,
    parse: parseLegacy,
    pathToFileURL,
  },
  'url',
  'domainToUnicode resolve resolveObject urlToHttpOptions',
);
