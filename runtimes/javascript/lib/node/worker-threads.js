// `worker_threads`. A worker is a child process, so it can share no memory.

import { refuseOptions, withMissing } from '../errors.js';
import { spawn } from './child-process/spawn.js';
import { EventEmitter } from './events.js';
import { pathText } from './fs/calls.js';
import { readFile } from './fs/contents.js';
import { process } from './process.js';
import { deserialize, serialize } from './serialization.js';
import {
  BroadcastChannel,
  MessageChannel,
  MessagePort,
  receiveMessageOnPort,
} from './web/messaging.js';

/** Marks a process as a worker. Its settings come on standard input. */
const WORKER_VARIABLE = 'BELLJAR_WORKER';
const SHARE_ENV = Symbol.for('nodejs.worker_threads.SHARE_ENV');

const isMainThread = !process.env[WORKER_VARIABLE];
delete process.env[WORKER_VARIABLE];
const {
  threadId = 0,
  workerData = null,
  environmentData = new Map(),
} = isMainThread ? {} : deserialize(String(readFile(0, 'utf8')));
let lastId = threadId;

class Worker extends EventEmitter {
  threadId = ++lastId;
  /** @type {any} */
  #child;

  /**
   * @param {unknown} source A path, or code if `eval` is set.
   * @param {Record<string, any>} [options]
   */
  constructor(source, options = {}) {
    super();
    refuseOptions('a Worker', options, ['stdin']);
    const settings = serialize({
      threadId: this.threadId,
      workerData: options.workerData,
      environmentData,
    });
    const program = options.eval ? ['-e', source, '--'] : [pathText(source)];
    const env = {
      ...(typeof options.env === 'object' ? options.env : process.env),
      [WORKER_VARIABLE]: '1',
    };
    const outputs = [options.stdout, options.stderr].map((isPiped) =>
      isPiped ? 'pipe' : 'inherit',
    );
    const words = ['-r', 'worker_threads', ...program, ...(options.argv ?? [])];
    const child = (this.#child = spawn(process.execPath, words, {
      env,
      stdio: ['pipe', ...outputs, 'ipc'],
    }));
    // A worker that is terminated at once never reads its settings.
    child.stdin.on('error', () => {}).end(settings);
    [this.stdout, this.stderr] = [child.stdout, child.stderr];
    child.on('spawn', () => this.emit('online'));
    child.on('error', (/** @type {unknown} */ error) => this.emit('error', error));
    child.on('message', (/** @type {string[]} */ [event, text]) =>
      this.emit(event, deserialize(text)),
    );
    child.on('close', (/** @type {number | null} */ code) => {
      this.threadId = -1;
      this.emit('exit', code ?? 1);
    });
  }

  /** @param {unknown} value */
  postMessage(value) {
    this.#child.send(serialize(value), () => {});
  }

  async terminate() {
    if (this.threadId < 0) return undefined;
    this.#child.kill('SIGKILL');
    return new Promise((resolve) => this.ref().once('exit', resolve));
  }

  ref() {
    for (const part of [this.#child, this.#child.channel]) part?.ref();
    return this;
  }

  unref() {
    for (const part of [this.#child, this.#child.channel]) part?.unref();
    return this;
  }
}

/** Takes the process's channel for itself. */
function connectToParent() {
  const { port1: own, port2: parentPort } = new MessageChannel();
  const { send } = process;
  delete process.send;
  /** @param {string} text */
  const receive = (text) => own.postMessage(deserialize(text));
  /** @param {boolean} isListening */
  const listen = (isListening) => {
    process.off('message', receive);
    if (isListening) process.on('message', receive);
    return parentPort;
  };
  const { addEventListener, removeEventListener, close } = parentPort;
  let listeners = 0;
  /** @type {(method: Function, step: number) => (...args: unknown[]) => void} */
  const counting =
    (method, step) =>
    (...args) => {
      method.apply(parentPort, args);
      if (args[0] === 'message') listen((listeners = Math.max(listeners + step, 0)) > 0);
    };
  process.on('uncaughtException', (/** @type {unknown} */ error) => {
    if (process.listenerCount('uncaughtException') === 1)
      send(['error', serialize(error)], () => process.exit(1));
  });
  return Object.assign(parentPort, {
    addEventListener: counting(addEventListener, 1),
    removeEventListener: counting(removeEventListener, -1),
    postMessage: (/** @type {unknown} */ value) =>
      void send(['message', serialize(value)], () => {}),
    close: () => close.call(listen(false)),
    unref: () => (process.channel?.unref(), parentPort),
  });
}

export const workerThreads = withMissing(
  {
    BroadcastChannel,
    MessageChannel,
    MessagePort,
    SHARE_ENV,
    Worker,
    getEnvironmentData: (/** @type {unknown} */ key) => environmentData.get(key),
    isMainThread,
    parentPort: isMainThread ? null : connectToParent(),
    receiveMessageOnPort,
    resourceLimits: {},
    /** @type {(key: unknown, value: unknown) => void} */
    setEnvironmentData: (key, value) => void environmentData.set(key, value),
    threadId,
    workerData,
  },
  'worker_threads',
  'markAsUntransferable moveMessagePortToContext',
);
