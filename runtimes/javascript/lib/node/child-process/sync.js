// `spawnSync`, `execFileSync` and `execSync`.

import { codedError, invalidType, requireType } from '../../errors.js';
import { despiteSignals } from '../../host.js';
import { Errno, native } from '../../native.js';
import { concat } from '../buffer.js';
import { bytesOf, decode, encode } from '../encodings.js';
import { now } from '../performance.js';
import { process } from '../process.js';
import { Child, reapChildren } from './children.js';
import { maxBufferOf, splitArguments, toPlan, withShell } from './options.js';
import { start, startError } from './start.js';

/** @import { Descriptor } from '../../descriptor.js' */
/** @import { Options, Plan } from './options.js' */

/** Node's channels hold about this much, so only more is missed by a child that reads nothing. */
const UNNOTICED_INPUT = 200 * 1024;

/** Feeds a child and collects its output, all at once so that neither side waits for ever. */
class Exchange {
  failure = 0;
  /** @type {Uint8Array[][]} */
  chunks;
  #child;
  #killSignal;
  #deadline;
  #input;
  #isInputLarge;
  #room;

  /**
   * @param {Child} child
   * @param {Plan} plan
   * @param {Uint8Array} input
   * @param {number} maxBuffer For all the outputs together.
   */
  constructor(child, plan, input, maxBuffer) {
    this.chunks = child.pipes.map(() => []);
    this.#child = child;
    this.#killSignal = plan.killSignal;
    this.#deadline = plan.timeout ? now() + plan.timeout : Infinity;
    this.#input = input;
    this.#isInputLarge = input.length > UNNOTICED_INPUT;
    this.#room = maxBuffer;
  }

  run() {
    const { pipes, watch } = this.#child;
    for (;;) {
      const open = [...pipes, watch].flatMap((it, index) => (it?.isOpen ? [{ it, index }] : []));
      if (open.length === 0) return reapChildren();
      const ready = despiteSignals(() =>
        native.poll(
          open.map(({ it, index }) => [it.fd, index === 0]),
          this.#deadline - now(),
        ),
      );
      for (const position of /** @type {number[]} */ (ready)) {
        const { it, index } = open[position];
        if (it === watch) it.close();
        else if (it.isOpen && !(index === 0 ? this.#feed(it) : this.#collect(it, index)))
          it.close();
      }
      if (now() >= this.#deadline) this.#giveUp(Errno.ETIMEDOUT);
    }
  }

  /**
   * Returns whether there is more to do, as does `#collect`.
   * @param {Descriptor} pipe
   */
  #feed(pipe) {
    const rest = pipe.write(this.#input);
    if (typeof rest === 'number') {
      if (this.#isInputLarge) this.failure ||= rest;
      return false;
    }
    this.#input = rest;
    return rest.length > 0;
  }

  /** @type {(pipe: Descriptor, index: number) => boolean} */
  #collect(pipe, index) {
    const bytes = pipe.read();
    if (typeof bytes === 'number') return bytes === Errno.EAGAIN;
    this.chunks[index].push(bytes);
    this.#room -= bytes.length;
    if (this.#room < 0) this.#giveUp(Errno.ENOBUFS);
    return bytes.length > 0;
  }

  /** @param {number} failure */
  #giveUp(failure) {
    this.failure = failure;
    this.#deadline = Infinity;
    this.#child.kill(this.#killSignal);
    for (const pipe of this.#child.pipes) pipe?.close();
  }
}

/** @type {(input: unknown, encoding?: string) => Uint8Array} */
const inputBytes = (input, encoding) => {
  const bytes = typeof input === 'string' ? encode(input, encoding) : bytesOf(input);
  if (bytes) return bytes;
  throw invalidType('input', 'a string, Buffer, TypedArray, or DataView', input);
};

/** @type {(file: unknown, args?: any, options?: any) => Record<string, any>} */
export const spawnSync = (file, ...rest) => {
  const [args, options] = splitArguments(rest[0], rest[1]);
  const plan = toPlan(file, args, options);
  const encoding = options.encoding === 'buffer' ? undefined : (options.encoding ?? undefined);
  const input = inputBytes(options.input || '', encoding);
  const maxBuffer = maxBufferOf(options);
  if (options.input) plan.stdio[0] = 'input';
  if (plan.stdio.includes('ipc')) {
    throw codedError(Error, 'ERR_IPC_SYNC_FORK', 'IPC cannot be used with synchronous forks');
  }

  const child = new Child();
  try {
    const refusal = start(child, plan);
    if (refusal) {
      const error = startError(refusal, 'spawnSync', plan);
      return {
        error,
        status: null,
        signal: null,
        output: null,
        pid: 0,
        stdout: null,
        stderr: null,
      };
    }
    const exchange = new Exchange(child, plan, input, maxBuffer);
    exchange.run();
    const output = exchange.chunks.map((chunks, index) => {
      if (index === 0 || !child.pipes[index]) return null;
      return encoding ? decode(concat(chunks), encoding) : concat(chunks);
    });
    const failed = exchange.failure !== 0 && {
      error: startError(exchange.failure, 'spawnSync', plan),
    };
    const [, stdout, stderr] = output;
    return { ...failed, ...child.ending, output, pid: child.pid, stdout, stderr };
  } finally {
    child.release();
  }
};

/** @type {(result: Record<string, any>, command: string, options: Options) => any} */
const outputOrThrow = (result, command, options) => {
  if (!options.stdio && result.stderr?.length) process.stderr.write(result.stderr);
  if (!result.error && result.status === 0) return result.stdout;
  const details = result.stderr?.length ? `\n${result.stderr}` : '';
  throw Object.assign(result.error ?? new Error(`Command failed: ${command}${details}`), result);
};

/** @type {(file: string, args?: any, options?: any) => any} */
export const execFileSync = (file, ...rest) => {
  const [args, options] = splitArguments(rest[0], rest[1]);
  const command = [options.argv0 ?? file, ...args].join(' ');
  return outputOrThrow(spawnSync(file, args, options), command, options);
};

/** @type {(command: string, options?: Options) => any} */
export const execSync = (command, options) => {
  requireType(command, 'string', 'command');
  return outputOrThrow(spawnSync(command, withShell(options)), command, options ?? {});
};
