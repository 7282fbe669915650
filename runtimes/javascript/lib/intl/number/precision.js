// How many digits a number is shown with.

import { outOfRange } from '../options.js';
import { padded, rounded, ROUNDING_MODES } from './decimal.js';

/** @typedef {import('./decimal.js').Decimal} Decimal */

const INCREMENTS = [1, 2, 5, 10, 20, 25, 50, 100, 200, 250, 500, 1000, 2000, 2500, 5000];
const PRIORITIES = ['auto', 'morePrecision', 'lessPrecision'];

export class Precision {
  /**
   * @param {import('../options.js').Options} options
   * @param {[number, number]} usualFraction The least and the most digits after the point.
   * @param {boolean} [isCompact]
   */
  constructor(options, usualFraction, isCompact) {
    this.integer = options.integer('minimumIntegerDigits', 1, 21) ?? 1;
    this.priority = options.choice('roundingPriority', PRIORITIES, 'auto');
    this.increment = options.integer('roundingIncrement', 1, 5000) ?? 1;
    if (!INCREMENTS.includes(this.increment)) throw outOfRange('roundingIncrement');
    this.mode = options.choice('roundingMode', ROUNDING_MODES, 'halfExpand');
    this.zeros = options.choice('trailingZeroDisplay', ['auto', 'stripIfInteger'], 'auto');

    const fewest = options.integer('minimumSignificantDigits', 1, 21);
    const most = options.integer('maximumSignificantDigits', fewest ?? 1, 21);
    const usesBoth = this.priority !== 'auto';
    if (usesBoth || fewest || most) this.significant = [fewest ?? 1, most ?? 21];
    if (usesBoth || !this.significant) {
      const low = options.integer('minimumFractionDigits', 0, 20);
      const high = options.integer('maximumFractionDigits', 0, 20);
      const least = low ?? Math.min(usualFraction[0], high ?? Infinity);
      this.fraction = [least, high ?? Math.max(usualFraction[this.increment === 1 ? 1 : 0], least)];
      if (least > this.fraction[1]) throw outOfRange('maximumFractionDigits');
      if (isCompact && !usesBoth && low === undefined && high === undefined) {
        [this.fraction, this.significant, this.priority] = [[0, 0], [1, 2], 'morePrecision'];
      }
    }
    if (this.increment === 1) return;
    if (this.significant) throw new TypeError('RoundingType is not fractionDigits');
    if (this.fraction?.[0] !== this.fraction?.[1]) {
      throw new RangeError('maximumFractionDigits not equal to minimumFractionDigits');
    }
  }

  /** @param {Decimal} exact */
  round(exact) {
    const { significant, fraction } = this;
    let bySignificance = !fraction;
    if (significant && fraction) {
      const isFiner = exact.point - significant[1] <= -fraction[1];
      bySignificance = isFiner === (this.priority === 'morePrecision');
    }
    const [least, most] = /** @type {number[]} */ (bySignificance ? significant : fraction);
    const magnitude = bySignificance ? exact.point - most : -most;
    const value = rounded(exact, magnitude, this.mode, this.increment);
    const strips = this.zeros !== 'auto' && value.digits.length <= value.point;
    const fractionDigits = strips ? 0 : bySignificance ? least - value.point : least;
    const digits = padded(value, this.integer, fractionDigits);
    return { value, integer: digits.integer, fraction: digits.fraction };
  }

  resolvedDigits() {
    return {
      minimumIntegerDigits: this.integer,
      minimumSignificantDigits: this.significant?.[0],
      maximumSignificantDigits: this.significant?.[1],
      minimumFractionDigits: this.fraction?.[0],
      maximumFractionDigits: this.fraction?.[1],
    };
  }
}
