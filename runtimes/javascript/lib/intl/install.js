// `Intl` and the methods that use it. This much is in the warm image; the rest loads on first use.

import { loadPart, withLazy } from '../lazy.js';
import { native } from '../native.js';
import { settings } from './settings.js';

const COLLATOR = 'intl/collation/collator.js';
const DATES = 'intl/date/date-time-format.js';
const NUMBERS = 'intl/number/number-format.js';

const MEMBERS = {
  getCanonicalLocales: 'intl/tags.js',
  supportedValuesOf: 'intl/locale.js',
  DateTimeFormat: DATES,
  NumberFormat: NUMBERS,
  Collator: COLLATOR,
  PluralRules: 'intl/plural-rules.js',
  RelativeTimeFormat: 'intl/relative-time-format.js',
  ListFormat: 'intl/list-format.js',
  Locale: 'intl/locale.js',
  DisplayNames: 'intl/display-names.js',
  Segmenter: 'intl/segmenter.js',
};

const KEPT_FORMATTERS = 32;

/**
 * Each method's formatters. A change of `TZ` outdates them.
 * @type {Map<unknown, Function>[]}
 */
const caches = [];

/** @param {unknown} value */
const isPlain = (value) =>
  typeof value === 'object' && value !== null
    ? Object.getPrototypeOf(value) === Object.prototype || Array.isArray(value)
    : value === undefined || typeof value === 'string';

/**
 * A method such as `toLocaleString` is often called in a loop, so its formatters are kept.
 * @type {(caller: string, path: string, maker: string) => (locales: unknown, options: unknown) => Function}
 */
const formatters = (caller, path, maker) => {
  const kept = new Map();
  caches.push(kept);
  return (locales, options) => {
    const isSimple =
      options === undefined && (locales === undefined || typeof locales === 'string');
    const key = isSimple ? locales : keyOf(locales, options);
    let formatter = kept.get(key);
    if (formatter) return formatter;
    formatter = loadPart(path)[maker](caller, locales, options);
    if (kept.size >= KEPT_FORMATTERS) kept.clear();
    if (key !== null) kept.set(key, formatter);
    return formatter;
  };
};

/**
 * It is null for arguments that text cannot stand for.
 * @type {(locales: any, options: any) => string | null}
 */
const keyOf = (locales, options) => {
  if (!isPlain(locales) || !isPlain(options)) return null;
  let key = `\0${typeof locales} ${locales}`;
  for (const name in options) {
    const value = options[name];
    if (typeof value === 'object' || typeof value === 'symbol') return null;
    key += `\0${name} ${typeof value} ${value}`;
  }
  return key;
};

/** @type {(prototype: object, methods: Record<string, (...args: any[]) => unknown> & ThisType<any>) => void} */
const replaceMethods = (prototype, methods) => {
  for (const [name, value] of Object.entries(methods)) {
    Object.defineProperty(prototype, name, { value });
  }
};

function installForNumbers() {
  for (const { name, prototype } of [Number, BigInt]) {
    const formatter = formatters(`${name}.prototype.toLocaleString`, NUMBERS, 'numberFormatter');
    const valueOf = /** @type {() => unknown} */ (prototype.valueOf);
    replaceMethods(prototype, {
      toLocaleString(locales = undefined, options = undefined) {
        return formatter(locales, options)(valueOf.call(this));
      },
    });
  }
  for (const prototype of [Array.prototype, Object.getPrototypeOf(Uint8Array.prototype)]) {
    replaceMethods(prototype, {
      toLocaleString(locales = undefined, options = undefined) {
        const items = /** @type {any[]} */ (Array.from(this));
        return items.map((item) => item?.toLocaleString(locales, options) ?? '').join(',');
      },
    });
  }
}

function installForDates() {
  const { getTime } = Date.prototype;
  const makers = {
    toLocaleString: 'dateAndTimeFormatter',
    toLocaleDateString: 'dateFormatter',
    toLocaleTimeString: 'timeFormatter',
  };
  for (const [name, maker] of Object.entries(makers)) {
    const formatter = formatters(`Date.prototype.${name}`, DATES, maker);
    replaceMethods(Date.prototype, {
      [name](locales = undefined, options = undefined) {
        const time = getTime.call(this);
        return Number.isNaN(time) ? 'Invalid Date' : formatter(locales, options)(time);
      },
    });
  }
  for (const name of /** @type {const} */ (['toString', 'toTimeString'])) {
    const original = Date.prototype[name];
    replaceMethods(Date.prototype, {
      [name]() {
        return original.call(this).replace('GMT+0000', '$& (Coordinated Universal Time)');
      },
    });
  }
  native.readDatesWith(Date, undefined);
}

/** @type {(value: unknown, method: string) => string} */
const thisText = (value, method) => {
  if (value !== undefined && value !== null) return `${value}`;
  throw new TypeError(`String.prototype.${method} called on null or undefined`);
};

function installForStrings() {
  const comparer = formatters('String.prototype.localeCompare', COLLATOR, 'textComparer');
  replaceMethods(String.prototype, {
    localeCompare(other, locales = undefined, options = undefined) {
      return comparer(locales, options)(thisText(this, 'localeCompare'), `${other}`);
    },
  });
  for (const method of /** @type {const} */ (['toLowerCase', 'toUpperCase'])) {
    const name = method.replace('to', 'toLocale');
    replaceMethods(String.prototype, {
      [name](locales = undefined) {
        return loadPart('intl/letter-case.js').changeCase(thisText(this, name), method, locales);
      },
    });
  }
}

export function installIntl() {
  const intl = Object.defineProperty({}, Symbol.toStringTag, { value: 'Intl', configurable: true });
  for (const [name, path] of Object.entries(MEMBERS)) withLazy(intl, path, name, false);
  Object.defineProperty(globalThis, 'Intl', { value: intl, writable: true, configurable: true });
  installForNumbers();
  installForDates();
  installForStrings();
}

/** @param {string | undefined} name The value of `TZ`. */
export function useTimeZone(name) {
  if ((name ?? 'UTC') === (settings.timeZone ?? 'UTC')) return;
  settings.timeZone = name;
  for (const cache of caches) cache.clear();
  loadPart('intl/zone/local-time.js').applyLocalZone();
}

/** @param {Record<string, string | undefined>} env As the process starts with it. */
export function useLanguageOf(env) {
  settings.language = env.LC_ALL || env.LC_MESSAGES || env.LANG || '';
}
