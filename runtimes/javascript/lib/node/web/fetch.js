// `Request`, `Response`, and a `fetch` that reaches only `data:` URLs and this process's servers.

import { loadPart } from '../../lazy.js';
import { encode } from '../encodings.js';
import { isLoopback, noNetwork } from '../network/absence.js';
import { URL } from '../url/url.js';
import { AbortSignal } from './abort.js';
import { Body, splitBody } from './body.js';
import { Headers } from './lists.js';
import { showAs } from './show.js';

const REQUEST_SETTINGS = {
  destination: '',
  referrer: 'about:client',
  referrerPolicy: '',
  mode: 'cors',
  credentials: 'same-origin',
  cache: 'default',
  redirect: 'follow',
  integrity: '',
  keepalive: false,
  duplex: 'half',
};

/** @type {(object: object, fields: object) => void} */
const fix = (object, fields) => {
  for (const [name, value] of Object.entries(fields)) {
    Object.defineProperty(object, name, { value, configurable: true });
  }
};

/** @param {unknown} text */
function parseUrl(text) {
  try {
    return new URL(String(text)).href;
  } catch (cause) {
    throw new TypeError(`Failed to parse URL from ${text}`, { cause });
  }
}

export class Request extends Body {
  /**
   * @param {any} input
   * @param {Record<string, any>} [options]
   */
  constructor(input, options) {
    /** @type {any} */
    const base = input instanceof Request ? input : { ...REQUEST_SETTINGS, url: parseUrl(input) };
    const given = String(options?.method ?? base.method ?? 'GET');
    const method = /^(?:delete|get|head|options|post|put)$/i.test(given)
      ? given.toUpperCase()
      : given;
    const body = options?.body ?? base.body ?? null;
    if (body !== null && (method === 'GET' || method === 'HEAD')) {
      throw new TypeError('Request with GET/HEAD method cannot have body.');
    }
    super(body, options?.headers ?? base.headers);
    const signal = AbortSignal.any([options?.signal ?? base.signal].filter(Boolean));
    const settings = Object.keys(REQUEST_SETTINGS).map((it) => [it, options?.[it] ?? base[it]]);
    fix(this, { ...Object.fromEntries(settings), method, url: base.url, signal });
  }

  clone() {
    return new Request(this, { body: splitBody(this) });
  }
}
showAs(Request, `method url headers ${Object.keys(REQUEST_SETTINGS).join(' ')} signal`);

export class Response extends Body {
  /**
   * @param {unknown} [body]
   * @param {Record<string, any>} [options]
   */
  constructor(body = null, options = undefined) {
    const status = Number(options?.status ?? 200);
    if (!(status >= 200 && status <= 599)) {
      throw new RangeError('init["status"] must be in the range of 200 to 599, inclusive.');
    }
    if (body !== null && [204, 205, 304].includes(status)) {
      throw new TypeError(`Response constructor: Invalid response status code ${status}`);
    }
    super(body, options?.headers);
    const statusText = String(options?.statusText ?? '');
    fix(this, {
      status,
      statusText,
      ok: status < 300,
      redirected: false,
      type: 'default',
      url: '',
    });
  }

  /** @type {(data: unknown, options?: Record<string, any>) => Response} */
  static json(data, options) {
    const text = JSON.stringify(data);
    if (text === undefined) throw new TypeError('Value is not JSON serializable');
    const headers = new Headers(options?.headers);
    if (!headers.has('content-type')) headers.set('content-type', 'application/json');
    return new Response(text, { ...options, headers });
  }

  /** @type {(url: unknown, status?: number) => Response} */
  static redirect(url, status = 302) {
    if (![301, 302, 303, 307, 308].includes(status))
      throw new RangeError(`Invalid status code ${status}`);
    return new Response(null, { status, headers: { location: parseUrl(url) } });
  }

  static error() {
    const response = new Response();
    fix(response, { status: 0, ok: false, type: 'error' });
    return response;
  }

  clone() {
    const { status, statusText, ok, type, url, headers } = /** @type {any} */ (this);
    const copy = new Response(splitBody(this), { headers });
    fix(copy, { status, statusText, ok, type, url });
    return copy;
  }
}
showAs(Response, 'status statusText headers body bodyUsed ok redirected type url');

/** @param {string} url */
function readDataUrl(url) {
  const [, type, isBase64, data = ''] = /^data:(.*?)(;base64)?,([^#]*)/i.exec(url) ?? [];
  const text = data.replace(/%([\da-f]{2})/gi, (_, hex) => String.fromCharCode(parseInt(hex, 16)));
  const headers = { 'content-type': type || 'text/plain;charset=US-ASCII' };
  const response = new Response(encode(text, isBase64 ? 'base64' : 'latin1'), { headers });
  fix(response, { statusText: 'OK', type: 'basic', url });
  return response;
}

/** @param {any} request */
async function askOwnServer(request) {
  const { url, method, redirect, signal } = request;
  const body = request.body ? await request.bytes() : undefined;
  const message = { url, method, headers: Object.fromEntries(request.headers), body };
  const {
    rawHeaders,
    body: content,
    ...fields
  } = await loadPart('node/network/exchange.js').exchange(message, redirect, signal);
  const headers = new Headers();
  for (let i = 0; i < rawHeaders.length; i += 2) headers.append(rawHeaders[i], rawHeaders[i + 1]);
  const response = new Response(content, { headers });
  fix(response, { ...fields, ok: fields.status < 300, type: 'basic' });
  return response;
}

/** @type {(input: unknown, options?: object) => Promise<Response>} */
export const fetch = async (input, options) => {
  /** @type {any} */
  const request = new Request(input, options);
  request.signal.throwIfAborted();
  const { protocol, host, hostname, href } = new URL(request.url);
  if (protocol === 'data:') return readDataUrl(href);
  if (protocol !== 'http:' || !isLoopback(hostname)) {
    const message = `fetch failed: this sandbox has no network, so it cannot reach ${href}`;
    throw new TypeError(message, { cause: noNetwork('connect', host) });
  }
  return askOwnServer(request).catch((cause) => {
    throw request.signal.aborted ? request.signal.reason : new TypeError('fetch failed', { cause });
  });
};
