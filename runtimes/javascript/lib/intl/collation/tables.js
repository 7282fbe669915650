// ICU's compiled collation tables, as src/setup/javascript/intl/collation.rs stores them.

import { readBinary, remembered } from '../data.js';

/** @type {(view: DataView, index: number) => number} */
export const at16 = (view, index) => view.getUint16(index * 2, true);

/** @type {(view: DataView, index: number) => number} */
export const at32 = (view, index) => view.getUint32(index * 4, true);

/** The fields of a record. */
export const record = remembered((/** @type {string} */ path) => {
  const file = readBinary(`collation/${path}`);
  const fields = [];
  for (let at = 0; at < file.byteLength;) {
    const length = file.getUint32(at, true);
    fields.push(new DataView(file.buffer, file.byteOffset + at + 4, length));
    at += 4 + Math.ceil(length / 4) * 4;
  }
  return fields;
});

/** The number of each record of a kind, by `locale` or `locale/collation`. */
export const recordNumbers = remembered((/** @type {string} */ kind) => {
  const [trie] = record(`${kind}/index`);
  /** @type {Map<string, number>} */
  const numbers = new Map();
  /** @type {(key: string, at: number, end: number) => void} */
  const walk = (key, at, end) => {
    while (at < end) {
      const lead = trie.getUint8(at++);
      if (lead < 0x80) {
        key += String.fromCharCode(lead);
        continue;
      }
      const isBranch = lead >= 0xc0;
      const limit = isBranch ? 0x20 : 0x10;
      let number = lead % limit;
      for (let goesOn = lead & limit; goesOn; goesOn = trie.getUint8(at++) & 0x80) {
        number = (number << 7) + (trie.getUint8(at) & 0x7f) + limit;
      }
      if (isBranch) return branch(key, at, end, number & 0xff, (number >> 8) + 1);
      numbers.set(key.replace('\x1e', '/'), number);
    }
  };
  /** @type {(key: string, at: number, end: number, count: number, width: number) => void} */
  const branch = (key, at, end, count, width) => {
    const first = at + count + width * (count - 1);
    for (let child = 0, start = first; child < count; child++) {
      let offset = 0;
      for (let row = 0; row < width && child < count - 1; row++) {
        offset = offset * 256 + trie.getUint8(at + count + row * (count - 1) + child);
      }
      const stop = child < count - 1 ? first + offset : end;
      walk(key + String.fromCharCode(trie.getUint8(at + child)), start, stop);
      start = stop;
    }
  };
  walk('', 0, trie.byteLength);
  return numbers;
});

/**
 * Every string in a trie of UTF-16 units, with its value.
 * @type {(units: DataView, start: number) => Map<string, number>}
 */
const trieEntries = (units, start) => {
  const entries = new Map();
  let at = start;
  const next = () => at16(units, at++);
  /** @type {(lead: number, twoUnits: number, threeUnits: number) => number} */
  const number = (lead, twoUnits, threeUnits) => {
    if (lead < twoUnits) return lead;
    return (lead < threeUnits ? lead - twoUnits : next()) * 0x10000 + next();
  };
  /** @type {(key: string, count: number) => void} */
  const branch = (key, count) => {
    if (count > 5) {
      next();
      const jump = number(next(), 0xfc00, 0xffff);
      const upper = at;
      at += jump;
      branch(key, count >> 1);
      at = upper;
      return branch(key, count - (count >> 1));
    }
    for (; count > 1; count--) {
      const [longer, lead] = [key + String.fromCharCode(next()), next()];
      const value = number(lead & 0x7fff, 0x4000, 0x7fff);
      const resume = at;
      if (lead & 0x8000) entries.set(longer, value);
      else {
        at += value;
        node(longer);
      }
      at = resume;
    }
    node(key + String.fromCharCode(next()));
  };
  /** @type {(key: string) => void} */
  const node = (key) => {
    let lead = next();
    if (lead & 0x8000) return void entries.set(key, number(lead & 0x7fff, 0x4000, 0x7fff));
    if (lead >= 0x40) {
      entries.set(key, lead < 0x4040 ? (lead >> 6) - 1 : number(lead >> 6, 0x101, 0x1ff));
      lead &= 0x3f;
    }
    if (lead < 0x30) return branch(key, (lead || next()) + 1);
    for (; lead >= 0x30; lead--) key += String.fromCharCode(next());
    node(key);
  };
  node('');
  return entries;
};

/** The root order, or a language's changes to it. Each character has a 32-bit entry. */
export class Mappings {
  #highStart;
  #index;
  #values;
  #contexts;

  /** The entry that applies by default, and those that apply beside other characters. */
  context = remembered((/** @type {number} */ at) => {
    const entries = trieEntries(this.#contexts, at + 2);
    const longest = Math.max(...[...entries.keys()].map((key) => key.length));
    const alone = at16(this.#contexts, at) * 0x10000 + at16(this.#contexts, at + 1);
    return { alone, entries, longest };
  });

  /** @param {string} path */
  constructor(path) {
    const fields = record(path);
    this.#highStart = at32(fields[0], 0);
    this.#index = fields[5];
    this.#values = fields[6];
    this.longElements = fields[7];
    this.entries = fields[8];
    this.#contexts = fields[9];
  }

  /** @param {number} code */
  entryOf(code) {
    const [index, values] = [this.#index, this.#values];
    if (code < 0x1000) return at32(values, at16(index, code >> 6) + (code & 63));
    if (code >= this.#highStart) return at32(values, values.byteLength / 4 - 2);
    const block = at16(index, at16(index, 64 + (code >> 14)) + ((code >> 9) & 31));
    const slot = (code >> 4) & 31;
    if (block < 0x8000) return at32(values, at16(index, block + slot) + (code & 15));
    // Offsets of 18 bits come in eights, after a unit that holds their top bits.
    const group = (block & 0x7fff) + (slot >> 3) * 9;
    const top = (at16(index, group) << (2 + 2 * (slot & 7))) & 0x30000;
    return at32(values, top + at16(index, group + 1 + (slot & 7)) + (code & 15));
  }
}
