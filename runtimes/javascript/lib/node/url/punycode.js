// The ASCII form of an international domain label (RFC 3492).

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

/** @param {string} label */
export function asciiLabel(label) {
  const points = Array.from(label, (character) => character.codePointAt(0) ?? 0);
  const plain = String.fromCharCode(...points.filter((point) => point < 128));
  if (plain === label) return label;
  let text = plain ? `xn--${plain}-` : 'xn--';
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
