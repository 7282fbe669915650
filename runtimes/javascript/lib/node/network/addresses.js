// `net.isIP` and its kin.

import { parseHost } from '../url/host.js';

const IPV4 = /^(?:(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)(?:\.(?!$)|$)){4}$/;

/** @param {string} text */
export const isIPv4 = (text) => IPV4.test(text);

/** @param {string} text */
export const isIPv6 = (text) =>
  Boolean(parseHost(`[${String(text).replace(/%[\w.:-]+$/, '')}]`, true));

/** @param {string} text */
export const isIP = (text) => (isIPv4(text) ? 4 : isIPv6(text) ? 6 : 0);
