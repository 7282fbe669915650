// The HTTP behind `fetch`.

import { loadPart } from '../../lazy.js';
import { finished } from '../stream/finished.js';
import { pipeline } from '../stream/pipeline.js';
import { URL } from '../url/url.js';
import { fromNodeReadable } from '../web/streams/adapters.js';
import { ClientRequest } from './http.js';

const USUAL_HEADERS = {
  accept: '*/*',
  'accept-encoding': 'gzip, deflate',
  'accept-language': '*',
  'sec-fetch-mode': 'cors',
  'user-agent': 'node',
};
const MAX_REDIRECTS = 20;

/** @typedef {{url: string, method: string, headers: Record<string, string>, body?: Uint8Array}} Message */

/** @type {(message: Message, signal: any) => Promise<any>} */
const send = ({ url, method, headers, body }, signal) =>
  new Promise((resolve, reject) => {
    const request = new ClientRequest(
      url,
      { method, headers: { ...USUAL_HEADERS, ...headers } },
      resolve,
    );
    const abort = () => (request.res ?? request).destroy(signal.reason);
    signal.addEventListener('abort', abort);
    request.on('close', () => signal.removeEventListener('abort', abort));
    request.on('error', reject).end(body);
  });

/** @param {any} response */
function decompressed(response) {
  const coding = String(response.headers['content-encoding']).toLowerCase();
  if (!['br', 'deflate', 'gzip', 'x-gzip'].includes(coding)) return response;
  const { zlib } = loadPart('node/zlib/index.js');
  // A failure reaches the reader through the last stream.
  return pipeline(
    response,
    coding === 'br' ? zlib.createBrotliDecompress() : zlib.createUnzip(),
    () => {},
  );
}

/**
 * Gives the last response, with its body as a web stream.
 * @type {(message: Message, redirect: string, signal: any) => Promise<Record<string, any>>}
 */
export const exchange = async (message, redirect, signal) => {
  for (let count = 0; count <= MAX_REDIRECTS; count++) {
    signal.throwIfAborted();
    const response = await send(message, signal);
    const { statusCode: status, statusMessage: statusText, headers, rawHeaders } = response;
    if (![301, 302, 303, 307, 308].includes(status) || !headers.location || redirect === 'manual') {
      const isEmpty = message.method === 'HEAD' || [204, 205, 304].includes(status);
      const body = isEmpty ? null : fromNodeReadable(decompressed(response));
      if (isEmpty) finished(response.resume(), () => {});
      return { status, statusText, rawHeaders, body, url: message.url, redirected: count > 0 };
    }
    response.resume();
    if (redirect === 'error') throw new Error('unexpected redirect');
    message = { ...message, url: new URL(headers.location, message.url).href };
    if (status === 303 || (status < 303 && message.method === 'POST')) {
      const kept = Object.entries(message.headers).filter(([name]) => !name.startsWith('content-'));
      message = { url: message.url, method: 'GET', headers: Object.fromEntries(kept) };
    }
  }
  throw new Error('redirect count exceeded');
};
