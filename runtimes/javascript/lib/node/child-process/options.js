// Checks the arguments of `spawn` and its kin, and works out what to start.

import {
  codedError,
  invalidType,
  invalidValue,
  requireInteger,
  requireType,
  unavailable,
} from '../../errors.js';
import { STDERR } from '../../host.js';
import { DescriptorReader, DescriptorWriter } from '../descriptor-streams.js';
import { pathText } from '../fs/calls.js';
import { process } from '../process.js';
import { signalNumber } from '../signals.js';
import { FROM_PARENT, TO_PARENT } from './channel.js';

/** @typedef {Record<string, any>} Options */

/**
 * What one of a child's descriptors is joined to: a pipe that it reads, one that it writes, the one
 * that it sends messages on, nothing, or one of ours.
 * @typedef {'input' | 'output' | 'ipc' | 'ignore' | number} Joint
 */

/**
 * @typedef {object} Plan
 * @property {string} file
 * @property {string[]} args The first is the name that it is called by.
 * @property {Record<string, string>} env
 * @property {string | null} cwd
 * @property {Joint[]} stdio With `ipc`, the last is the one that it gets messages on.
 * @property {boolean} detached
 * @property {number} timeout 0 for none.
 * @property {number} killSignal
 */

const MAX_BUFFER = 1024 * 1024;

/** @type {(text: string, name: string) => string} */
const withoutNul = (text, name) => {
  if (text.includes('\0')) throw invalidValue(name, text);
  return text;
};

/**
 * Either may be left out.
 * @type {(args: any, options: any) => [args: unknown[], options: Options]}
 */
export const splitArguments = (args, options) => {
  if (!Array.isArray(args) && args !== undefined && args !== null) {
    if (typeof args !== 'object') throw invalidType('args', 'of type object', args);
    [args, options] = [[], args];
  }
  if (options !== undefined && options !== null) requireType(options, 'object', 'options');
  return [args ?? [], options ?? {}];
};

/** @type {(given: any, index: number) => Joint} */
const toJoint = (given, index) => {
  given ??= index <= STDERR ? 'pipe' : 'ignore';
  if (given === 'pipe' || given === 'overlapped') return index === 0 ? 'input' : 'output';
  if (given === 'ignore' || (given === 'ipc' && index > STDERR)) return given;
  if (given === 'inherit') return index;
  if (given === 'ipc') throw unavailable('An IPC channel in place of a standard stream');
  const isPipe = given instanceof DescriptorReader || given instanceof DescriptorWriter;
  const fd = isPipe ? given.descriptor.fd : (given.fd ?? given);
  if (!Number.isInteger(fd) || fd < 0) throw invalidValue('stdio', given);
  return fd;
};

/** @param {unknown} stdio */
function toJoints(stdio) {
  const isName = typeof stdio === 'string' && /^(?:pipe|overlapped|ignore|inherit)$/.test(stdio);
  const list = isName ? [stdio, stdio, stdio] : stdio;
  if (!Array.isArray(list)) throw invalidValue('stdio', stdio);
  return Array.from({ length: Math.max(list.length, 3) }, (_, i) => toJoint(list[i], i));
}

/** @param {Record<string, unknown>} given Inherited properties count too. */
function toEnvironment(given) {
  /** @type {Record<string, string>} */
  const env = Object.create(null);
  for (const name in given) {
    if (given[name] === undefined) continue;
    const label = `options.env['${name}']`;
    env[withoutNul(name, label)] = withoutNul(`${given[name]}`, label);
  }
  return env;
}

/** @type {(file: any, args: unknown[], options: Options) => Plan} */
export const toPlan = (file, args, options) => {
  requireType(file, 'string', 'file');
  if (file === '') {
    const message = "The argument 'file' cannot be empty. Received ''";
    throw codedError(TypeError, 'ERR_INVALID_ARG_VALUE', message);
  }
  if ((options.uid ?? options.gid ?? null) !== null) throw unavailable('Changing user or group');
  let words = [withoutNul(file, 'file'), ...args.map((it, i) => withoutNul(`${it}`, `args[${i}]`))];
  const { shell } = options;
  if (shell) words = [typeof shell === 'string' ? shell : '/bin/sh', '-c', words.join(' ')];
  const env = toEnvironment(options.env || process.env);
  const stdio = toJoints(options.stdio ?? 'pipe');
  if (stdio.includes('ipc')) {
    if (options.serialization === 'advanced') throw unavailable('Advanced serialization');
    env[TO_PARENT] = String(stdio.indexOf('ipc'));
    env[FROM_PARENT] = String(stdio.push('input') - 1);
  }
  return {
    file: words[0],
    args: words.with(0, options.argv0 ?? words[0]),
    env,
    cwd: options.cwd ? pathText(options.cwd) : null,
    stdio,
    detached: Boolean(options.detached),
    timeout: requireInteger(options.timeout ?? 0, 'timeout'),
    killSignal: signalNumber(options.killSignal ?? 'SIGTERM'),
  };
};

/** @type {(options: Options) => number} */
export const maxBufferOf = ({ maxBuffer = MAX_BUFFER }) => {
  if (maxBuffer === null || maxBuffer === Infinity) return Infinity;
  return requireInteger(
    typeof maxBuffer === 'number' ? Math.floor(maxBuffer) : maxBuffer,
    'options.maxBuffer',
  );
};

/** @type {(options: Options | undefined) => Options} */
export const withShell = (options) => ({
  ...options,
  shell: typeof options?.shell === 'string' ? options.shell : true,
});
