// `punycode`: the ASCII form of an international domain label (RFC 3492).

const DIGITS = 'abcdefghijklmnopqrstuvwxyz0123456789';
const BASE = DIGITS.length;

/** @type {(delta: number, count: number, isFirst: boolean) => number} */
const nextBias = (delta, count, isFirst) => {
  let scaled = Math.floor(delta / (isFirst ? 700 : 2));
  scaled += Math.floor(scaled / count);
  let bias = 0;
  for (; scaled > 455; bias += BASE) scaled = Math.floor(scaled / (BASE - 1));
  return bias + Math.floor((BASE * scaled) / (scaled + 38));
};

/** @type {(value: number, bias: number) => string} */
const variableLength = (value, bias) => {
  let text = '';
  for (let place = BASE; ; place += BASE) {
    const threshold = Math.min(Math.max(place - bias, 1), 26);
    if (value < threshold) return text + DIGITS[value];
    text += DIGITS[threshold + ((value - threshold) % (BASE - threshold))];
    value = Math.floor((value - threshold) / (BASE - threshold));
  }
};

/** @param {string} text */
const codePoints = (text) => Array.from(text, (character) => character.codePointAt(0) ?? 0);

/** @param {string} label */
function encode(label) {
  const points = codePoints(label);
  const plain = String.fromCharCode(...points.filter((point) => point < 128));
  let text = plain ? `${plain}-` : '';
  let [placed, reached, delta, bias] = [plain.length, 128, 0, 72];
  for (const next of [...new Set(points)].filter((point) => point >= 128).sort((a, b) => a - b)) {
    delta += (next - reached) * (placed + 1);
    for (const point of points) {
      if (point < next) delta++;
      if (point !== next) continue;
      text += variableLength(delta, bias);
      bias = nextBias(delta, placed + 1, placed === plain.length);
      placed++;
      delta = 0;
    }
    delta++;
    reached = next + 1;
  }
  return text;
}

/** @param {string} text */
function decode(text) {
  const split = text.lastIndexOf('-');
  const points = codePoints(text.slice(0, Math.max(split, 0)));
  let [reached, place, bias] = [128, 0, 72];
  for (let at = split + 1; at < text.length; place++) {
    const before = place;
    for (let weight = 1, step = BASE; ; step += BASE) {
      const digit = DIGITS.indexOf(text[at++]?.toLowerCase());
      if (digit < 0) throw new RangeError('Invalid input');
      place += digit * weight;
      const threshold = Math.min(Math.max(step - bias, 1), 26);
      if (digit < threshold) break;
      weight *= BASE - threshold;
    }
    bias = nextBias(place - before, points.length + 1, before === 0);
    reached += Math.floor(place / (points.length + 1));
    place %= points.length + 1;
    points.splice(place, 0, reached);
  }
  return String.fromCodePoint(...points);
}

/** @param {string} label */
export const asciiLabel = (label) => (/\P{ASCII}/u.test(label) ? `xn--${encode(label)}` : label);

/** @type {(convert: (label: string) => string) => (domain: string) => string} */
const byLabel = (convert) => (domain) =>
  domain.replace(/[^@]*$/, (host) =>
    host
      .split(/[.。．｡]/)
      .map(convert)
      .join('.'),
  );

export const punycode = {
  decode,
  encode,
  toASCII: byLabel(asciiLabel),
  toUnicode: byLabel((label) =>
    label.startsWith('xn--') ? decode(label.slice(4).toLowerCase()) : label,
  ),
  ucs2: {
    decode: codePoints,
    encode: (/** @type {number[]} */ points) => String.fromCodePoint(...points),
  },
};
