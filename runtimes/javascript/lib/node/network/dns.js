// `dns`, which knows only the loopback's name.

import { defer } from '../../schedule.js';
import { isLoopback, noNetwork } from './absence.js';
import { isIP } from './addresses.js';

const QUERIES =
  `lookupService resolve resolve4 resolve6 resolveAny resolveCaa resolveCname resolveMx
  resolveNaptr resolveNs resolvePtr resolveSoa resolveSrv resolveTxt reverse`.split(/\s+/);

/** @type {(host: string, options?: any) => Promise<any>} */
const lookup = async (host, options) => {
  if (!isIP(host) && !isLoopback(host)) throw noNetwork('getaddrinfo', host);
  const address = isIP(host) ? host : (options?.family ?? options) === 6 ? '::1' : '127.0.0.1';
  const found = { address, family: isIP(address) };
  return options?.all ? [found] : found;
};

/** @param {string} host */
const query = async (host) => {
  throw noNetwork('query', host);
};

/** @type {(operation: (...args: any[]) => Promise<any>) => Function} */
const withCallback = (operation) => {
  /** @param {any[]} args */
  const call = (...args) => {
    const done = args.pop();
    operation(...args).then(
      (found) => defer(() => done(null, ...(found.address ? Object.values(found) : [found]))),
      (error) => defer(() => done(error)),
    );
  };
  return Object.defineProperty(call, Symbol.for('nodejs.util.promisify.custom'), {
    value: operation,
  });
};

/** @type {(adapt: (operation: typeof lookup) => Function) => object} */
const moduleWith = (adapt) => {
  const queries = Object.fromEntries(QUERIES.map((name) => [name, adapt(query)]));
  // With no servers to ask, their list and the order of their answers change nothing.
  const settings = { getServers: () => [], setServers() {}, setDefaultResultOrder() {} };
  class Resolver {}
  Object.assign(Resolver.prototype, queries, settings);
  return { ...queries, ...settings, Resolver, lookup: adapt(lookup), ADDRCONFIG: 32, V4MAPPED: 8 };
};

export const promises = moduleWith((operation) => operation);
export const dns = { ...moduleWith(withCallback), promises };
