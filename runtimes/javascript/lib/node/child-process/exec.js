// `exec` and `execFile`, which collect a child's output for a callback.

import { codedError, requireInteger, requireType } from '../../errors.js';
import { concat } from '../buffer.js';
import { decode, encode, isEncoding } from '../encodings.js';
import { signalNumber } from '../signals.js';
import { timers } from '../timers.js';
import { maxBufferOf, splitArguments, withShell } from './options.js';
import { spawn } from './spawn.js';

/** @import { ChildProcess } from './spawn.js' */

/**
 * Returns a function that gives what has been collected.
 * @type {(stream: any, encoding: unknown, limit: number, onOverflow: () => void) => () => unknown}
 */
const collect = (stream, encoding, limit, onOverflow) => {
  /** @type {Uint8Array[]} */
  const chunks = [];
  let room = limit;
  if (isEncoding(encoding)) stream?.setEncoding(encoding);
  stream?.on('data', (/** @type {Uint8Array | string} */ chunk) => {
    const bytes = typeof chunk === 'string' ? encode(chunk, stream.readableEncoding) : chunk;
    chunks.push(bytes.subarray(0, Math.max(room, 0)));
    room -= bytes.length;
    if (room < 0) onOverflow();
  });
  return () => {
    const chosen = stream?.readableEncoding ?? (isEncoding(encoding) && encoding);
    return chosen ? decode(concat(chunks), chosen) : concat(chunks);
  };
};

/** @type {(file: string, ...rest: any[]) => ChildProcess} */
export const execFile = (file, ...rest) => {
  const callback = rest.find((argument) => typeof argument === 'function');
  const [first, second] = rest.filter((argument) => argument !== callback || !callback);
  const [args, { encoding = 'utf8', timeout, ...options }] = splitArguments(first, second);
  const delay = requireInteger(timeout ?? 0, 'timeout');
  const killSignal = signalNumber(options.killSignal ?? 'SIGTERM');
  const limit = maxBufferOf(options);
  const child = spawn(file, args, { ...options, stdio: 'pipe' });
  /** @type {Error | undefined} */
  let fault;

  const stop = () => {
    child.stdout?.destroy();
    child.stderr?.destroy();
    child.kill(killSignal);
  };
  const timer = delay > 0 ? timers.setTimeout(stop, delay) : undefined;
  const outputs = /** @type {const} */ (['stdout', 'stderr']).map((name) =>
    collect(child[name], encoding, limit, () => {
      const message = `${name} maxBuffer length exceeded`;
      fault ??= codedError(RangeError, 'ERR_CHILD_PROCESS_STDIO_MAXBUFFER', message);
      stop();
    }),
  );

  child.on('error', (/** @type {Error} */ error) => (fault ??= error));
  child.on('close', (/** @type {number | null} */ code, /** @type {string | null} */ signal) => {
    timer?.close();
    const [stdout, stderr] = outputs.map((collected) => collected());
    const cmd = [file, ...args].join(' ');
    if (!fault && code !== 0) {
      const { killed } = child;
      fault = Object.assign(new Error(`Command failed: ${cmd}\n${stderr}`), {
        code,
        killed,
        signal,
      });
    }
    callback?.(fault ? Object.assign(fault, { cmd }) : null, stdout, stderr);
  });
  return child;
};

/** @type {(command: string, options?: any, callback?: Function) => ChildProcess} */
export const exec = (command, options, callback) => {
  requireType(command, 'string', 'command');
  if (typeof options === 'function') [options, callback] = [undefined, options];
  return execFile(command, withShell(options), callback);
};

for (const original of /** @type {Function[]} */ ([exec, execFile])) {
  /** @param {unknown[]} args */
  const value = (...args) => {
    const { promise, resolve, reject } = Promise.withResolvers();
    /** @type {(error: Error | null, stdout: unknown, stderr: unknown) => void} */
    const done = (error, stdout, stderr) =>
      error ? reject(Object.assign(error, { stdout, stderr })) : resolve({ stdout, stderr });
    return Object.assign(promise, { child: original(...args, done) });
  };
  Object.defineProperty(original, Symbol.for('nodejs.util.promisify.custom'), { value });
}
