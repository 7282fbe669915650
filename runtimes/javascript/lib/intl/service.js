// What the services share: choosing a locale, and the shape of a constructor.

import { unavailable } from '../errors.js';
import { remembered, table } from './data.js';
import { Options } from './options.js';
import { settings } from './settings.js';
import {
  baseName,
  canonicalTag,
  getCanonicalLocales,
  hyphenated,
  maximized,
  parseTag,
  printTag,
} from './tags.js';

/** @typedef {import('./tags.js').Tag} Tag */

/** These are also known without their script, as `zh-TW` is. */
const MULTI_SCRIPT = /^(?:az|bs|kk|kok|pa|sd|sr|uz|yue|zh)$/;

/** @param {string} name */
const isInstalled = (name) => Object.hasOwn(table('locales'), name);

/** @param {string} name */
const parentOf = (name) => name.slice(0, Math.max(0, name.lastIndexOf('-')));

/**
 * The locale whose files hold the data of one that CLDR knows.
 * @type {(name: string) => string | undefined}
 */
const holderOf = (name) => {
  if (isInstalled(name)) return name;
  if (table('default-locales').includes(name)) return holderOf(parentOf(name));
  return name !== 'und' && table('all-locales').includes(name) ? name : undefined;
};

/** The longest start of a name that CLDR knows, and the locale that holds its data. */
const match = remembered((/** @type {string} */ requested) => {
  if (requested === 'en-US') return { name: requested, data: 'en' };
  for (let name = requested; name; name = parentOf(name)) {
    const tag = canonicalTag(name);
    const lacksScript = MULTI_SCRIPT.test(tag.language) && tag.region && !tag.script;
    const full = lacksScript ? baseName(maximized(tag)) : name;
    const data = holderOf(full) ?? holderOf(name);
    if (data) return { name, data };
  }
  return null;
});

function defaultTag() {
  const tag = parseTag(settings.language.replace(/[.@].*/, '').replace('_', '-'));
  return tag && match(baseName(tag)) ? tag : canonicalTag('en-US');
}

/** The locale that a service has settled on. */
export class Choice {
  /** @type {Record<string, string>} */
  #asked;
  /** @type {Record<string, string>} */
  #used = {};
  #name;

  /**
   * @param {unknown} locales
   * @param {Options} options
   */
  constructor(locales, options) {
    const requested = getCanonicalLocales(locales).map(canonicalTag);
    options.choice('localeMatcher', ['lookup', 'best fit']);
    const known = requested.filter((tag) => match(baseName(tag)));
    const { name, data } = /** @type {{name: string, data: string}} */ (
      match(baseName(known[0] ?? defaultTag()))
    );
    // Node would use this locale, so to pass on to the next would give a different answer.
    if (!isInstalled(data)) {
      throw unavailable(
        `The locale '${name}'`,
        `${options.caller} has only the locales that CLDR covers in full`,
      );
    }
    this.#name = name;
    this.#asked = known[0]?.keywords ?? {};
    /** Names the files that hold its data. */
    this.data = data;
    this.tag = canonicalTag(name);
  }

  get region() {
    return this.tag.region ?? maximized(this.tag).region ?? '001';
  }

  /**
   * Settles something that both an option and the `-u-` extension can ask for.
   * @param {string} key
   * @param {string | undefined} option
   * @param {(value: string) => boolean} isKnown
   */
  keyword(key, option, isKnown) {
    const asked = this.#asked[key];
    const value = [option, asked].find((it) => it !== undefined && isKnown(it));
    if (value !== undefined && value === asked) this.#used[key] = value;
    return value;
  }

  /** As `resolvedOptions` gives it. */
  get name() {
    const extension = printTag({ ...canonicalTag('und'), keywords: this.#used }).slice(4);
    return hyphenated(this.#name, extension);
  }
}

/** @type {(object: object, name: string | symbol, value: unknown, writable?: boolean) => void} */
export const define = (object, name, value, writable = true) => {
  Object.defineProperty(object, name, { value, writable, configurable: true });
};

/**
 * Completes the class of a service.
 * @param {new (...args: any[]) => object} Class
 * @param {{callable?: boolean}} [traits] The three oldest work without `new` too.
 */
export function service(Class, { callable = false } = {}) {
  const { name, prototype } = Class;
  /** @type {(...args: unknown[]) => object} */
  const construct = function (...args) {
    return Reflect.construct(Class, args, new.target ?? Class);
  };
  const Service = callable ? Object.assign(construct, { prototype }) : Class;
  const statics = {
    /** @type {(locales: unknown, options?: unknown) => string[]} */
    supportedLocalesOf(locales, options = undefined) {
      const requested = getCanonicalLocales(locales);
      const caller = `Intl.${name}.supportedLocalesOf`;
      new Options(caller, options).choice('localeMatcher', ['lookup', 'best fit']);
      return requested.filter((it) => isInstalled(match(baseName(canonicalTag(it)))?.data ?? ''));
    },
  };
  define(Service, 'name', name, false);
  define(Service, 'supportedLocalesOf', statics.supportedLocalesOf);
  define(prototype, 'constructor', Service);
  define(prototype, Symbol.toStringTag, `Intl.${name}`, false);
  return Service;
}
