// The children that have yet to be reaped, and what becomes of them when a cell is cut short.
//
// A stopped cell skips `finally`, so whatever is opened for a child is listed here at once.

import { Descriptor } from '../../descriptor.js';
import { attempt } from '../../host.js';
import { native } from '../../native.js';
import { signalName } from '../signals.js';

/** @typedef {{status: number | null, signal: string | null}} Ending */

/** A killed process needs one turn to end. The rest are for those that were just starting. */
const TURNS_TO_DIE = 8;

/**
 * By id.
 * @type {Map<number, Child>}
 */
const unreaped = new Map();

/**
 * Those that the running cell has started, and that still have something open.
 * @type {Set<Child>}
 */
const recent = new Set();

export class Child {
  pid = 0;
  /**
   * Our ends, by the child's numbers.
   * @type {(Descriptor | null)[]}
   */
  pipes = [];
  /**
   * Reaches its end when the child does.
   * @type {Descriptor | undefined}
   */
  watch;
  /** @type {Ending | undefined} */
  ending;
  /** @type {Descriptor[]} */
  #opened = [];

  /** Called if the cell that started it is cut short. */
  onAbandoned = () => this.release();

  constructor() {
    recent.add(this);
  }

  /** @param {number} fd */
  own(fd) {
    const descriptor = new Descriptor(fd);
    this.#opened.push(descriptor);
    return descriptor;
  }

  /** @param {number} pid */
  begin(pid) {
    this.pid = pid;
    unreaped.set(pid, this);
  }

  /** @param {number} signal */
  kill(signal) {
    return unreaped.has(this.pid) && attempt({ kill: [this.pid, signal] }) === 'done';
  }

  /** Closes all that was opened for it. */
  release() {
    for (const descriptor of this.#opened) descriptor.close();
    recent.delete(this);
  }
}

/** @type {(status: number) => Ending} */
const toEnding = (status) =>
  status & 0x7f
    ? { status: null, signal: signalName(status & 0x7f) }
    : { status: status >> 8, signal: null };

/** A child counts against the limit on processes until this has been done. */
export function reapChildren() {
  while (unreaped.size > 0) {
    const { pair } = attempt({ wait: { pid: -1, block: false } });
    if (!pair) return;
    const child = unreaped.get(pair[0]);
    if (child) child.ending = toEnding(pair[1]);
    unreaped.delete(pair[0]);
  }
}

/** Lets the other processes run, and reaps those that end. It does not count as waiting. */
export function giveChildrenATurn() {
  if (unreaped.size > 0) native.poll([], 0);
  reapChildren();
}

/** @param {boolean} wereKilled By the host, which does so when a cell times out. */
export function abandonChildren(wereKilled) {
  const isDying = () => wereKilled && recent.values().some(({ pid }) => unreaped.has(pid));
  for (let turn = 0; turn < TURNS_TO_DIE && isDying(); turn++) giveChildrenATurn();
  for (const child of recent) child.onAbandoned();
}

/** The cell is over, so no later one's failure concerns its children. */
export function keepChildren() {
  recent.clear();
}
