// Exact decimal numbers, and rounding them.

/**
 * The value is 0.DIGITS × 10 ** point. No digit at either end is 0, so zero has none.
 * @typedef {{isNegative: boolean, digits: string, point: number, special?: 'nan' | 'infinity'}} Decimal
 */

/** @type {(isNegative: boolean, digits: string, point: number) => Decimal} */
const normalised = (isNegative, digits, point) => {
  let [start, end] = [0, digits.length];
  while (digits[start] === '0') start++;
  while (end > start && digits[end - 1] === '0') end--;
  return { isNegative, digits: digits.slice(start, end), point: end > start ? point - start : 1 };
};

/** @type {(value: any) => Decimal} */
export const toDecimal = (value) => {
  if (Object(value) === value)
    value = typeof value.valueOf() === 'bigint' ? value.valueOf() : +value;
  const number = Number(value);
  const isNegative = number < 0 || Object.is(number, -0);
  if (typeof value !== 'bigint' && !Number.isFinite(number)) {
    return { isNegative, digits: '', point: 1, special: Number.isNaN(number) ? 'nan' : 'infinity' };
  }
  const isExact = typeof value === 'bigint' || (typeof value === 'string' && number !== 0);
  let text = isExact ? `${value}`.trim() : `${number}`;
  if (isExact && /^0[box]/i.test(text)) text = `${BigInt(text)}`;
  const [, integer, fraction, exponent = 0] = /** @type {string[]} */ (
    /^[-+]?(\d*)\.?(\d*)(?:e(.+))?$/i.exec(text)
  );
  return normalised(isNegative, integer + fraction, integer.length + Number(exponent));
};

/** @type {(value: Decimal, powerOfTen: number) => Decimal} */
export const scaled = (value, powerOfTen) =>
  value.digits && powerOfTen ? { ...value, point: value.point + powerOfTen } : value;

/**
 * Whether each mode leads away from zero.
 * @type {Record<string, (isNegative: boolean, isOdd: boolean) => boolean>}
 */
const DIRECTIONS = {
  ceil: (isNegative) => !isNegative,
  floor: (isNegative) => isNegative,
  expand: () => true,
  trunc: () => false,
  halfCeil: (isNegative) => !isNegative,
  halfFloor: (isNegative) => isNegative,
  halfExpand: () => true,
  halfTrunc: () => false,
  halfEven: (_, isOdd) => isOdd,
};

export const ROUNDING_MODES = Object.keys(DIRECTIONS);

/**
 * Rounds to a multiple of `increment` × 10 ** `magnitude`.
 * @type {(value: Decimal, magnitude: number, mode: string, increment?: number) => Decimal}
 */
export const rounded = (value, magnitude, mode, increment = 1) => {
  const { isNegative, digits, point } = value;
  const kept = point - magnitude;
  if (!digits || (increment === 1 && kept >= digits.length)) return value;
  const units = BigInt(kept > 0 ? digits.slice(0, kept).padEnd(kept, '0') : 0);
  const rest = kept < 0 ? '01' : digits.slice(kept);
  const step = BigInt(increment);
  // Quarters of a unit are enough to tell "under", "at" and "over" a half.
  const quarters = Number(units % step) * 4 + (!rest ? 0 : rest < '5' ? 1 : rest === '5' ? 2 : 3);
  if (!quarters) return value;
  const steps = units / step;
  const isClear = mode.startsWith('half') && quarters !== increment * 2;
  const goesUp = isClear ? quarters > increment * 2 : DIRECTIONS[mode](isNegative, steps % 2n > 0n);
  const result = `${(goesUp ? steps + 1n : steps) * step}`;
  return normalised(isNegative, result, result.length + magnitude);
};

/** @type {(value: Decimal, integerDigits: number, fractionDigits: number) => {integer: string, fraction: string}} */
export const padded = ({ digits, point }, integerDigits, fractionDigits) => {
  const integer = point > 0 ? digits.slice(0, point).padEnd(point, '0') : '';
  const fraction = point > 0 ? digits.slice(point) : '0'.repeat(-point) + digits;
  return {
    integer: integer.padStart(integerDigits, '0'),
    fraction: fraction.padEnd(fractionDigits, '0'),
  };
};
