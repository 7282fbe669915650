// How many terminal columns a text takes.

// eslint-disable-next-line no-control-regex
const COLOUR_CODE = /\x1b\[[\d;?]*[A-Za-z]/g;
const ZERO_WIDTH = /[\p{Cc}\p{Cf}\p{Me}\p{Mn}\p{Emoji_Modifier}]/u;
const DOUBLE_WIDTH =
  /[\p{Emoji_Presentation}\u1100-\u115f\u2e80-\u303e\u3041-\u4dbf\u4e00-\ua4cf\uac00-\ud7a3\uf900-\ufaff\ufe30-\ufe6b\uff01-\uff60\uffe0-\uffe6\u{20000}-\u{3fffd}]/u;

/** @param {string} text */
export const stripColours = (text) => text.replace(COLOUR_CODE, '');

/** @param {string} text */
export function displayWidth(text) {
  if (!/[^ -~]/.test(text)) return text.length;
  let width = 0;
  for (const character of stripColours(text).normalize('NFC')) {
    if (!ZERO_WIDTH.test(character)) width += DOUBLE_WIDTH.test(character) ? 2 : 1;
  }
  return width;
}
