// Calls the server. Addresses are relative, so that the console also works under a proxy's prefix.

import { setClock } from './format.js';

const KEY = 'belljar-key';

export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const hasKey = () => sessionStorage.getItem(KEY) !== null;

/** @param {string | null} key */
export function setKey(key) {
  if (key) sessionStorage.setItem(KEY, key);
  else sessionStorage.removeItem(KEY);
}

/**
 * @param {string} path
 * @param {Omit<RequestInit, 'headers'> & { headers?: Record<string, string> }} options
 */
export async function send(path, options = {}) {
  const key = sessionStorage.getItem(KEY);
  const headers = { 'Belljar-Client': 'console', ...(key && { Authorization: `Bearer ${key}` }), ...options.headers };
  const response = await fetch(`v1/${path}`, { ...options, headers, cache: 'no-store' });
  setClock(response.headers.get('Date'));
  if (response.ok) return response;
  const reply = await response.json().catch(() => null);
  throw new Refusal(response.status, reply?.error?.message ?? `the server answered ${response.status}`);
}

/**
 * @param {string} method
 * @param {string} path
 * @param {object} [body]
 * @returns {Promise<any>}
 */
export async function call(method, path, body) {
  const response = await send(path, { method, body: body && JSON.stringify(body) });
  return response.status === 204 ? null : response.json();
}

/**
 * Every page of a list.
 * @param {'sandboxes' | 'checkpoints' | 'artifacts'} kind
 * @returns {Promise<any[]>}
 */
export async function list(kind) {
  const pages = [await call('GET', `${kind}?limit=10000`)];
  while (pages.at(-1).next) pages.push(await call('GET', `${kind}?limit=10000&after=${pages.at(-1).next}`));
  return pages.flatMap((page) => page[kind]);
}

/**
 * Saves a reply as a file.
 * @param {string} path
 * @param {string} name
 */
export async function download(path, name) {
  const link = Object.assign(document.createElement('a'), { download: name, href: `v1/${path}` });
  // A link cannot carry a key, so then the file must pass through memory.
  if (hasKey()) {
    // With its own type, a guest's page would have this origin if the address were ever opened.
    link.href = URL.createObjectURL(new Blob([await (await send(path)).blob()], { type: 'application/octet-stream' }));
    setTimeout(URL.revokeObjectURL, 60_000, link.href);
  }
  link.click();
}
