// The options of `Intl.NumberFormat`.

import { WIDTHS } from '../options.js';
import { currencyDigits, isUnit } from './measures.js';
import { Precision } from './precision.js';

/** @typedef {import('../options.js').Options} Options */

const NOTATIONS = ['standard', 'scientific', 'engineering', 'compact'];
const SIGN_DISPLAYS = ['auto', 'never', 'always', 'exceptZero', 'negative'];
const CURRENCY_DISPLAYS = ['code', 'symbol', 'narrowSymbol', 'name'];

/**
 * @param {Options} options
 * @returns {{style: string} & Record<string, string>}
 */
function readMeasure(options) {
  const style = options.choice('style', ['decimal', 'percent', 'currency', 'unit'], 'decimal');
  const currency = options.text('currency');
  if (currency !== undefined && !/^[a-z]{3}$/i.test(currency)) {
    throw new RangeError(`Invalid currency code : ${currency}`);
  }
  const currencyDisplay = options.choice('currencyDisplay', CURRENCY_DISPLAYS, 'symbol');
  const currencySign = options.choice('currencySign', ['standard', 'accounting'], 'standard');
  const unit = options.text('unit');
  if (unit !== undefined && !isUnit(unit)) {
    throw new RangeError(`Invalid unit argument for ${options.caller}() '${unit}'`);
  }
  const unitDisplay = options.choice('unitDisplay', WIDTHS, 'short');
  if (style === 'currency') {
    if (!currency) throw new TypeError('Currency code is required with currency style.');
    return { style, currency: currency.toUpperCase(), currencyDisplay, currencySign };
  }
  if (style !== 'unit') return { style };
  if (!unit) throw new TypeError(`Invalid unit argument for ${options.caller}() ''`);
  return { style, unit, unitDisplay };
}

/** @type {(options: Options, usual: string) => string | false} */
const readGrouping = (options, usual) => {
  const value = options.given.useGrouping;
  if (value === undefined || value === 'true' || value === 'false') return usual;
  if (value === true) return 'always';
  return value ? options.choice('useGrouping', ['min2', 'auto', 'always'], usual) : false;
};

/** @param {Options} options */
export function readSettings(options) {
  const measure = readMeasure(options);
  const notation = options.choice('notation', NOTATIONS, 'standard');
  const isCompact = notation === 'compact';
  const least = measure.currency ? currencyDigits(measure.currency) : 0;
  const most = measure.currency || measure.style === 'percent' ? least : 3;
  const precision = new Precision(options, [least, most], isCompact);
  const compactDisplay = options.choice('compactDisplay', ['short', 'long'], 'short');
  return {
    measure,
    precision,
    useGrouping: readGrouping(options, isCompact ? 'min2' : 'auto'),
    notation,
    compactDisplay: isCompact ? compactDisplay : undefined,
    signDisplay: options.choice('signDisplay', SIGN_DISPLAYS, 'auto'),
  };
}
