// `toLocaleString` for numbers, and for lists of them.

import { checkedOptions, replaceMethods } from './english.js';

/** @type {Record<string, string>} */
const CURRENCY_SIGNS = { USD: '$', EUR: '€', GBP: '£', INR: '₹' };

/** @type {Record<string, unknown[] | true>} */
const SUPPORTED = {
  style: ['decimal', 'percent', 'currency'],
  currency: Object.keys(CURRENCY_SIGNS),
  useGrouping: [true, false],
  minimumIntegerDigits: true,
  minimumFractionDigits: true,
  maximumFractionDigits: true,
};

/**
 * The value times a power of ten, rounded half up from its shortest decimal form.
 * @type {(magnitude: number | bigint, power: number) => bigint}
 */
const scaled = (magnitude, power) => {
  const [mantissa, exponent = '0'] = String(magnitude).split('e');
  const [whole, fraction = ''] = mantissa.split('.');
  const shift = power + Number(exponent) - fraction.length;
  const digits = BigInt(whole + fraction);
  const factor = 10n ** BigInt(Math.abs(shift));
  return shift >= 0 ? digits * factor : (digits + factor / 2n) / factor;
};

/** @type {(magnitude: number | bigint, options: Record<string, any>) => string} */
const formatDigits = (magnitude, options) => {
  const { style, minimumFractionDigits, maximumFractionDigits, minimumIntegerDigits = 1 } = options;
  const [usualLeast, usualMost] = style === 'currency' ? [2, 2] : [0, style === 'percent' ? 0 : 3];
  const least = Math.floor(
    minimumFractionDigits ?? Math.min(usualLeast, maximumFractionDigits ?? Infinity),
  );
  const most = Math.floor(maximumFractionDigits ?? Math.max(usualMost, least));
  if (!(least >= 0 && least <= most && most <= 100)) {
    throw new RangeError('maximumFractionDigits value is out of range.');
  }
  const digits = String(scaled(magnitude, most + (style === 'percent' ? 2 : 0))).padStart(
    most + minimumIntegerDigits,
    '0',
  );
  let whole = digits.slice(0, digits.length - most);
  const fraction = digits.slice(whole.length).replace(/0+$/, '').padEnd(least, '0');
  if (options.useGrouping !== false) {
    const lead = whole.length % 3 || 3;
    whole = whole.slice(0, lead) + whole.slice(lead).replace(/.../g, ',$&');
  }
  return fraction ? `${whole}.${fraction}` : whole;
};

/** @type {(value: number | bigint, locales: unknown, given: unknown) => string} */
const formatNumber = (value, locales, given) => {
  const options = checkedOptions('toLocaleString', locales, given, SUPPORTED);
  const { style, currency } = options;
  if (style === 'currency' && !currency)
    throw new TypeError('Currency code is required with currency style.');
  const isNegative = value < 0 || Object.is(value, -0);
  const magnitude = isNegative ? -value : value;
  let text = Number.isNaN(value) ? 'NaN' : '∞';
  if (typeof value === 'bigint' || Number.isFinite(value)) text = formatDigits(magnitude, options);
  if (style === 'currency') text = CURRENCY_SIGNS[currency] + text;
  return `${isNegative ? '-' : ''}${text}${style === 'percent' ? '%' : ''}`;
};

export function installNumberFormats() {
  for (const { prototype } of [Number, BigInt]) {
    const valueOf = /** @type {() => number | bigint} */ (prototype.valueOf);
    replaceMethods(prototype, {
      /** @type {(this: unknown, locales: unknown, options: unknown) => string} */
      toLocaleString(locales, options) {
        return formatNumber(valueOf.call(this), locales, options);
      },
    });
  }
  for (const prototype of [Array.prototype, Object.getPrototypeOf(Uint8Array.prototype)]) {
    replaceMethods(prototype, {
      /** @type {(this: any[], locales: unknown, options: unknown) => string} */
      toLocaleString(locales, options) {
        return Array.from(this, (item) => item?.toLocaleString(locales, options) ?? '').join(',');
      },
    });
  }
}
