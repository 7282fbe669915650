// Between `file:` URLs and absolute paths.

import { codedError, invalidType } from '../../errors.js';
import { escapeFilePath } from './percent.js';
import { URL } from './url.js';

/** @param {string} absolutePath */
export const fileHref = (absolutePath) => `file://${escapeFilePath(absolutePath)}`;

/** @param {unknown} location */
export function fileURLToPath(location) {
  const url = typeof location === 'string' ? new URL(location) : location;
  if (!(url instanceof URL)) throw invalidType('path', 'of type string or an instance of URL', url);
  if (url.protocol !== 'file:') {
    throw codedError(TypeError, 'ERR_INVALID_URL_SCHEME', 'The URL must be of scheme file');
  }
  if (url.hostname) {
    const message = 'File URL host must be "localhost" or empty on linux';
    throw codedError(TypeError, 'ERR_INVALID_FILE_URL_HOST', message);
  }
  if (/%2f/i.test(url.pathname)) {
    const message = 'File URL path must not include encoded / characters';
    throw codedError(TypeError, 'ERR_INVALID_FILE_URL_PATH', message);
  }
  return decodeURIComponent(url.pathname);
}
