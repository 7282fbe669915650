// `spawn`, and the `ChildProcess` that it returns.

import { withMissing } from '../../errors.js';
import { STDERR } from '../../host.js';
import { Errno } from '../../native.js';
import { defer } from '../../schedule.js';
import { onAbort } from '../aborting.js';
import { DescriptorReader, DescriptorWriter } from '../descriptor-streams.js';
import { EventEmitter } from '../events.js';
import { briefError } from '../fs/calls.js';
import { signalNumber } from '../signals.js';
import { stdin } from '../stdio.js';
import { timers } from '../timers.js';
import { attachChannel } from './channel.js';
import { Child, reapChildren } from './children.js';
import { splitArguments, toPlan } from './options.js';
import { start, startError } from './start.js';

/** @import { Descriptor } from '../../descriptor.js' */
/** @import { Joint, Plan } from './options.js' */

/** These come as an `error` event. Other failures to start are thrown. */
const EXPECTED_FAILURES = [Errno.EACCES, Errno.EAGAIN, Errno.EMFILE, Errno.ENOENT];

/**
 * The outputs that another child has been given to read.
 * @type {WeakSet<object>}
 */
const handedOver = new WeakSet();

/** @type {(pipe: Descriptor | null, joint: Joint) => any} */
const toStream = (pipe, joint) => {
  if (!pipe) return null;
  if (joint === 'input') return new DescriptorWriter(pipe);
  const stream = new DescriptorReader(pipe);
  stream.read(0);
  return stream;
};

export class ChildProcess extends EventEmitter {
  connected = false;
  /** @type {string | null} */
  signalCode = null;
  /** @type {number | null} */
  exitCode = null;
  killed = false;
  #child = new Child();
  /** @type {any[]} */
  #streams;
  #hasExited = false;
  #hasClosed = false;
  /** @type {{close(): unknown} | undefined} */
  #timer;

  /** @param {Plan} plan */
  constructor(plan) {
    super();
    const child = this.#child;
    const failure = start(child, plan);
    if (failure && !EXPECTED_FAILURES.includes(failure)) {
      child.release();
      throw briefError(failure, 'spawn');
    }
    this.spawnfile = plan.file;
    this.spawnargs = plan.args;
    this.pid = failure ? undefined : child.pid;
    this.#streams = child.pipes.map((pipe, index) => toStream(pipe, plan.stdio[index]));
    this.stdio = [...this.#streams];
    const channel = plan.stdio.indexOf('ipc');
    if (channel >= 0) attachChannel(this, this.stdio.splice(channel, 1, null)[0], this.stdio.pop());
    for (const [index, extra] of this.stdio.entries()) {
      if (extra && index > STDERR) withMissing(extra, `stdio[${index}]`, 'write end');
    }
    [this.stdin, this.stdout, this.stderr] = this.stdio;
    for (const output of this.#outputs) output.on('close', () => this.#closeIfDone());
    if (failure) {
      const error = startError(failure, 'spawn', plan);
      defer(() => this.#failToStart(error));
      return;
    }
    child.watch?.whenReady(false, () => this.#exit());
    child.onAbandoned = () => this.#abandon();
    if (plan.timeout)
      this.#timer = timers.setTimeout(() => this.kill(plan.killSignal), plan.timeout);
    defer(() => this.emit('spawn'));
  }

  /** @param {number | string} [signal] */
  kill(signal = 'SIGTERM') {
    const wasSent = this.#child.kill(signalNumber(signal));
    this.killed ||= wasSent;
    return wasSent;
  }

  ref() {
    if (this.#child.watch) this.#child.watch.task.isRef = true;
  }

  unref() {
    if (this.#child.watch) this.#child.watch.task.isRef = false;
  }

  get #outputs() {
    return this.#streams.filter((stream) => stream instanceof DescriptorReader);
  }

  /** @param {{errno: number}} error */
  #failToStart(error) {
    this.exitCode = error.errno;
    this.#child.release();
    for (const output of this.#outputs) output.push(null);
    this.#finish('error', error);
  }

  #exit() {
    reapChildren();
    this.#child.watch?.close();
    this.exitCode = this.#child.ending?.status ?? null;
    this.signalCode = this.#child.ending?.signal ?? null;
    this.#finish('exit', this.exitCode, this.signalCode);
  }

  /** @type {(event: string, ...details: unknown[]) => void} */
  #finish(event, ...details) {
    this.#timer?.close();
    this.stdin?.destroy();
    this.#hasExited = true;
    // Output that nobody reads would keep `close` from ever coming.
    defer(() => {
      for (const output of this.#outputs) {
        if (handedOver.has(output) && !output.readableFlowing) output.destroy();
        else if (output.readable) output.resume();
      }
    });
    this.emit(event, ...details);
    this.#closeIfDone();
  }

  #closeIfDone() {
    if (this.#hasClosed || !this.#hasExited) return;
    if (!this.#outputs.every((output) => output.closed)) return;
    this.#hasClosed = true;
    this.#child.release();
    this.emit('close', this.exitCode, this.signalCode);
  }

  /** As when Node exits, the child goes on without its pipes. Later cells can still await it. */
  #abandon() {
    this.removeAllListeners();
    this.connected = false;
    for (const stream of this.#streams) stream?.removeAllListeners().destroy();
    if (this.#child.ending) this.#exit();
  }
}

/** @type {(file: unknown, args?: any, options?: any) => ChildProcess} */
export const spawn = (file, ...rest) => {
  const [args, options] = splitArguments(rest[0], rest[1]);
  const plan = toPlan(file, args, options);
  for (const given of Array.isArray(options.stdio) ? options.stdio : []) {
    if (!(given instanceof DescriptorReader) || given === stdin) continue;
    handedOver.add(given);
    given.stopReading();
  }
  const child = new ChildProcess(plan);
  /** @param {Error} error */
  const abort = (error) => defer(() => child.kill(plan.killSignal) && child.emit('error', error));
  if (options.signal) child.once('exit', onAbort(options.signal, abort));
  return child;
};
