// `readline` and `readline/promises`.

import { withMissing } from '../../errors.js';
import { defer } from '../../schedule.js';
import { onAbort } from '../aborting.js';
import { Interface } from './interface.js';

const { question } = Interface.prototype;

/** @type {(this: Interface, query: string, options?: {signal?: unknown}) => Promise<string>} */
const promisedQuestion = function (query, options) {
  return new Promise((resolve, reject) => {
    onAbort(options?.signal, reject);
    question.call(this, query, options, resolve);
  });
};
Object.defineProperty(question, Symbol.for('nodejs.util.promisify.custom'), {
  value: promisedQuestion,
});

class PromisesInterface extends Interface {}
PromisesInterface.prototype.question = promisedQuestion;

/** @type {(stream: any, codes: string[], done?: Function) => boolean} */
const control = (stream, codes, done) => {
  if (stream && codes.length > 0)
    return stream.write(codes.map((it) => `\x1b[${it}`).join(''), done);
  if (done) defer(() => done(null));
  return true;
};

/** @type {(distance: number, back: string, forward: string) => string[]} */
const step = (distance, back, forward) =>
  distance ? [`${Math.abs(distance)}${distance < 0 ? back : forward}`] : [];

/** @type {Record<string, (stream: unknown, ...args: any[]) => boolean>} */
const cursor = {
  clearLine: (stream, side, done) =>
    control(stream, [side < 0 ? '1K' : side > 0 ? '0K' : '2K'], done),
  clearScreenDown: (stream, done) => control(stream, ['0J'], done),
  cursorTo: (stream, x, y, done) =>
    typeof y === 'number'
      ? control(stream, [`${y + 1};${x + 1}H`], done)
      : control(stream, typeof x === 'number' ? [`${x + 1}G`] : [], y ?? done),
  moveCursor: (stream, dx, dy, done) =>
    control(stream, [...step(dx, 'D', 'C'), ...step(dy, 'A', 'B')], done),
};

const promises = {
  Interface: PromisesInterface,
  createInterface: (/** @type {unknown[]} */ ...args) => new PromisesInterface(...args),
};
withMissing(promises, 'readline/promises', 'Readline');

export const readline = {
  ...cursor,
  Interface,
  createInterface: (/** @type {unknown[]} */ ...args) => new Interface(...args),
  promises,
};
withMissing(readline, 'readline', 'emitKeypressEvents');
