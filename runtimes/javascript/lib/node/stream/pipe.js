// `pipe` and `unpipe`.

import { defer } from '../../schedule.js';

/**
 * @typedef {object} Connection
 * @property {any} target
 * @property {boolean} isFull
 * @property {() => void} disconnect
 */

/** @type {WeakMap<object, Connection[]>} */
const connections = new WeakMap();

/** `pipe` leaves these open. */
export const standardOutputs = new Set();

/** @param {object} source */
export const connectionsOf = (source) => connections.get(source) ?? [];

/** @param {any} source */
function resumeIfRoom(source) {
  const all = connectionsOf(source);
  if (all.length > 0 && !all.some(({ isFull }) => isFull)) source.resume?.();
}

/** @type {(this: any, target?: any) => any} */
export const unpipe = function (target) {
  const all = connectionsOf(this);
  const removed = all.filter((connection) => !target || connection.target === target);
  const kept = all.filter((connection) => !removed.includes(connection));
  connections.set(this, kept);
  for (const { disconnect } of removed) disconnect();
  if (removed.length > 0 && kept.length === 0) this.pause?.();
  else if (removed.some(({ isFull }) => isFull)) resumeIfRoom(this);
  for (const connection of removed) connection.target.emit('unpipe', this);
  return this;
};

/** @type {(this: any, target: any, options?: {end?: boolean}) => any} */
export const pipe = function (target, options) {
  const leave = () => unpipe.call(this, target);
  const onEnd = options?.end === false || standardOutputs.has(target) ? leave : () => target.end();
  const waitForRoom = () => {
    connection.isFull = true;
    this.pause?.();
  };
  /** @param {unknown} chunk */
  const onData = (chunk) => {
    if (target.write(chunk) === false && connectionsOf(this).includes(connection)) waitForRoom();
  };
  const onDrain = () => {
    if (!connection.isFull) return;
    connection.isFull = false;
    resumeIfRoom(this);
  };
  /** @param {unknown} error */
  const onError = (error) => {
    leave();
    // Listening here must not hide an error that nothing else handles.
    if (target.listenerCount('error') === 0) target.emit('error', error);
  };
  const disconnect = () => {
    this.off('data', onData).off('end', onEnd);
    target.off('drain', onDrain).off('error', onError).off('close', leave).off('finish', leave);
  };
  const connection = { target, isFull: false, disconnect };
  connections.set(this, [...connectionsOf(this), connection]);

  if (this.readableEnded) defer(onEnd);
  else this.once('end', onEnd);
  this.on('data', onData);
  target.prependListener('error', onError);
  target.on('drain', onDrain).on('close', leave).on('finish', leave);
  target.emit('pipe', this);
  if (target.writableNeedDrain) waitForRoom();
  else this.resume?.();
  return target;
};
