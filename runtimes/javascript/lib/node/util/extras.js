// The less used parts of `util`.

import { invalidValue, requireInteger, requireType } from '../../errors.js';
import { format } from '../../inspect/format.js';
import { inspect } from '../../inspect/inspect.js';
import { checkSignal } from '../aborting.js';
import { systemErrors } from '../fs/calls.js';
import { readFile } from '../fs/contents.js';
import { process } from '../process.js';

const ENV_LINE = /^[ \t]*(?:export[ \t]+)?([^\s=#]+)[ \t]*=[ \t]*(?:(["'`])([^]*?)\2|([^#\n]*))/gm;

/** @type {(formats: string | string[], text: string, options?: {validateStream?: boolean, stream?: any}) => string} */
export const styleText = (formats, text, options) => {
  requireType(text, 'string', 'text');
  const codes = [formats].flat().map((name) => {
    if (inspect.colors[name]) return inspect.colors[name];
    throw invalidValue('format', name);
  });
  const isForced = /^(?:|[123]|true)$/.test(process.env.FORCE_COLOR);
  if (options?.validateStream !== false && !isForced && !options?.stream?.isTTY) return text;
  return codes.reduceRight((inner, [on, off]) => `\x1b[${on}m${inner}\x1b[${off}m`, text);
};

/** @param {string} content */
export function parseEnv(content) {
  requireType(content, 'string', 'content');
  const entries = [...content.replaceAll('\r', '').matchAll(ENV_LINE)].map(
    ([, name, quote, quoted, bare]) => [
      name,
      quote === '"' ? quoted.replaceAll('\\n', '\n') : (quoted ?? bare.trim()),
    ],
  );
  return Object.fromEntries(entries.sort(([a], [b]) => Number(a > b) - Number(a < b)));
}

export const getSystemErrorMap = () =>
  new Map(systemErrors().map(([code, number, words]) => [-number, [code, words]]));

/** @param {number} errno */
export const getSystemErrorName = (errno) =>
  getSystemErrorMap().get(requireInteger(errno, 'err', -Infinity, -1))?.[0] ??
  `Unknown system error ${errno}`;

/** @param {string} section */
export function debuglog(section) {
  const patterns = (process.env.NODE_DEBUG ?? '')
    .replace(/[^\w*,-]/g, '')
    .replaceAll('*', '.*')
    .replaceAll(',', '|');
  const enabled = new RegExp(`^(?:${patterns})$`, 'i').test(section);
  /** @param {unknown[]} values */
  const log = (...values) => {
    if (enabled)
      process.stderr.write(`${section.toUpperCase()} ${process.pid}: ${format(...values)}\n`);
  };
  return Object.assign(log, { enabled });
}

/** @param {any} signal */
export async function aborted(signal) {
  checkSignal(signal ?? null);
  if (!signal.aborted)
    await new Promise((resolve) => signal.addEventListener('abort', resolve, { once: true }));
}

/** @param {unknown} [path] */
export function loadEnvFile(path = '.env') {
  for (const [name, value] of Object.entries(parseEnv(String(readFile(path, 'utf8')))))
    process.env[name] ??= value;
}
