// Brings a URL's host into its one standard spelling. Each function gives null for a bad one.

import { escapeControls, percentDecode } from './percent.js';
import { asciiLabel } from './punycode.js';

const FORBIDDEN = /[\0\t\n\r #/:<>?@[\\\]^|]/;
const INVISIBLE = /[\u00ad\u200b\u2060\ufeff]|\p{Variation_Selector}/gu;
const DOTTED_QUAD = /(?<=:)(?:(?:0|[1-9]\d*)\.){3}(?:0|[1-9]\d*)$/;

/** @param {string} part */
function ipv4Number(part) {
  if (/^0x[\da-f]*$/.test(part)) return parseInt(`0${part.slice(2)}`, 16);
  if (/^0[0-7]*$/.test(part)) return parseInt(part, 8);
  return /^[1-9]\d*$/.test(part) ? Number(part) : NaN;
}

/** @param {string} text */
function ipv4(text) {
  const leading = text.replace(/\.$/, '').split('.').map(ipv4Number);
  const last = leading.pop() ?? NaN;
  const fits = leading.every((part) => part < 256) && last < 256 ** (4 - leading.length);
  if (leading.length > 3 || !fits) return null;
  const address = leading.reduce((sum, part, index) => sum + part * 256 ** (3 - index), last);
  return [24, 16, 8, 0].map((shift) => (address >>> shift) & 255).join('.');
}

/** @param {string} text */
function ipv6(text) {
  const inHex = text.replace(DOTTED_QUAD, (quad) => {
    const bytes = quad.split('.').map((byte) => Number(byte).toString(16).padStart(2, '0'));
    return bytes.some((byte) => byte.length > 2) ? quad : bytes.toSpliced(2, 0, ':').join('');
  });
  const [head, tail, extra] = inHex.split('::').map((half) => (half ? half.split(':') : []));
  const gap = 8 - head.length - (tail?.length ?? 0);
  if (extra || (tail ? gap < 1 : gap !== 0)) return null;
  const groups = [...head, ...Array(gap).fill('0'), ...(tail ?? [])];
  if (!groups.every((group) => /^[\da-f]{1,4}$/i.test(group))) return null;
  const full = groups.map((group) => parseInt(group, 16).toString(16)).join(':');
  const [zeros] = [...full.matchAll(/\b0(?::0)+\b/g)].sort((a, b) => b[0].length - a[0].length);
  if (!zeros) return `[${full}]`;
  const before = full.slice(0, Math.max(zeros.index - 1, 0));
  return `[${before}::${full.slice(zeros.index + zeros[0].length + 1)}]`;
}

/** @param {string} domain */
export const asciiDomain = (domain) =>
  domain
    .normalize('NFKC')
    .replace(INVISIBLE, '')
    .replaceAll('Σ', 'σ') // Lowering would make it a final sigma at the end of a word.
    .toLowerCase()
    .split(/[.。]/)
    .map(asciiLabel)
    .join('.');

/** @type {(text: string, isSpecial: boolean) => string | null} */
export const parseHost = (text, isSpecial) => {
  if (text.startsWith('[')) return text.endsWith(']') ? ipv6(text.slice(1, -1)) : null;
  if (!isSpecial) return FORBIDDEN.test(text) ? null : escapeControls(text);
  const decoded = percentDecode(text);
  const domain = asciiDomain(decoded);
  if (!domain || FORBIDDEN.test(domain) || /[%\p{Cc}\ufffd]/u.test(decoded)) return null;
  return /(?:^|\.)(?:\d+|0x[\da-f]*)\.?$/.test(domain) ? ipv4(domain) : domain;
};
