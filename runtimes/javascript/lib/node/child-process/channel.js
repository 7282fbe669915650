// The channel behind `send` and `message`: lines of JSON, over one pipe in each direction.

import { Descriptor } from '../../descriptor.js';
import { codedError, invalidType, unavailable } from '../../errors.js';
import { defer } from '../../schedule.js';
import { DescriptorReader, DescriptorWriter } from '../descriptor-streams.js';

const { parse, stringify } = JSON;

/** They give a child its descriptors. */
export const TO_PARENT = 'NODE_CHANNEL_FD';
export const FROM_PARENT = 'BELLJAR_CHANNEL_INPUT_FD';

/** @param {unknown} message */
function toLine(message) {
  if (message === undefined) {
    throw codedError(TypeError, 'ERR_MISSING_ARGS', 'The "message" argument must be specified');
  }
  if (!['string', 'object', 'number', 'boolean'].includes(typeof message)) {
    throw invalidType('message', 'one of type string, object, number, or boolean', message);
  }
  return `${stringify(message)}\n`;
}

/**
 * Messages are kept until there is a listener for them.
 * @type {(owner: any, reader: any) => void}
 */
const deliverMessages = (owner, reader) => {
  /** @type {string[]} */
  const lines = [];
  let partial = '';
  const deliverOne = () => {
    if (lines.length === 0 || owner.listenerCount('message') === 0) return;
    defer(deliverOne);
    owner.emit('message', parse(/** @type {string} */ (lines.shift())), undefined);
  };
  owner.on('newListener', (/** @type {unknown} */ name) => name === 'message' && defer(deliverOne));
  reader.setEncoding('utf8').on('data', (/** @type {string} */ text) => {
    const [first, ...rest] = text.split('\n');
    partial += first;
    for (const next of rest) {
      lines.push(partial);
      partial = next;
    }
    while (lines.length > 0 && owner.listenerCount('message') > 0) deliverOne();
  });
};

/**
 * @param {any} owner `process`, or a `ChildProcess`.
 * @param {any} reader
 * @param {any} writer
 */
export function attachChannel(owner, reader, writer) {
  owner.connected = true;
  owner.channel = { ref: () => void reader.ref(), unref: () => void reader.unref() };
  /** @type {(message: unknown, ...rest: any[]) => boolean} */
  owner.send = (message, ...rest) => {
    if (rest[0] && typeof rest[0] !== 'function') throw unavailable('Sending a handle');
    const line = toLine(message);
    const done =
      rest.find((argument) => typeof argument === 'function') ??
      ((/** @type {unknown} */ error) => error && owner.emit('error', error));
    if (owner.connected) writer.write(line, (/** @type {unknown} */ error) => done(error ?? null));
    else defer(() => done(codedError(Error, 'ERR_IPC_CHANNEL_CLOSED', 'Channel closed')));
    return owner.connected;
  };
  const hangUp = () => {
    if (!owner.connected) return;
    owner.connected = false;
    owner.channel = null;
    writer.end();
    reader.destroy();
    defer(() => owner.emit('disconnect'));
  };
  owner.disconnect = () => {
    if (owner.connected) return hangUp();
    const message = 'IPC channel is already disconnected';
    owner.emit('error', codedError(Error, 'ERR_IPC_DISCONNECTED', message));
  };
  // Each write reports its own failure.
  writer.on('error', () => {});
  reader.on('end', hangUp);
  deliverMessages(owner, reader);
}

/**
 * The channel keeps a child alive only while it listens. Its own children do not inherit it.
 * @param {any} process
 */
export function connectToParent(process) {
  const [input, output] = [FROM_PARENT, TO_PARENT].map((name) => Number(process.env[name]));
  if (!input || !output) return;
  delete process.env[FROM_PARENT];
  delete process.env[TO_PARENT];
  const reader = new DescriptorReader(new Descriptor(input)).unref();
  attachChannel(process, reader, new DescriptorWriter(new Descriptor(output)));
  const events = ['message', 'disconnect'];
  process.on('newListener', (/** @type {string} */ name) => events.includes(name) && reader.ref());
  process.on('removeListener', () => {
    if (events.every((name) => process.listenerCount(name) === 0)) reader.unref();
  });
}
