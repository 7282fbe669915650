// `Intl.Locale` and `Intl.supportedValuesOf`.

import { findOrder } from './collation/order.js';
import { recordNumbers } from './collation/tables.js';
import { localeTable, table } from './data.js';
import { CALENDARS, calendarsOf } from './date/calendars.js';
import { usualHourCycle } from './date/settings.js';
import { simpleUnits } from './number/measures.js';
import { digitsOf, Numerals } from './number/numerals.js';
import { Options } from './options.js';
import { Choice, define } from './service.js';
import { baseName, canonicalTag, hyphenated, maximized, minimized, printTag } from './tags.js';
import { zoneList } from './zone/zones.js';

const WEEKDAYS = ['mon', 'tue', 'wed', 'thu', 'fri', 'sat', 'sun'];
const SUBTAGS = {
  language: /^(?:[a-z]{2,3}|[a-z]{5,8})$/i,
  script: /^[a-z]{4}$/i,
  region: /^(?:[a-z]{2}|\d{3})$/i,
};

const collations = () => [
  ...new Set([...recordNumbers('metadata').keys()].flatMap((name) => name.split('/').slice(1))),
];

/** @param {string} [region] */
const zonesIn = (region) =>
  zoneList()
    .filter((zone) => zone.region && (!region || zone.region === region))
    .map((zone) => zone.names.split(' ')[0]);

/** @type {Record<string, () => string[]>} */
const SUPPORTED = {
  calendar: () => Object.keys(CALENDARS),
  collation: collations,
  currency: () => Object.keys(localeTable('currencies', 'en')),
  numberingSystem: () => Object.keys(table('numbering-systems')).filter(digitsOf),
  timeZone: zonesIn,
  unit: simpleUnits,
};

/** @param {unknown} given */
export function supportedValuesOf(given) {
  const key = `${given}`;
  if (!Object.hasOwn(SUPPORTED, key)) throw new RangeError(`Invalid key : ${key}`);
  return SUPPORTED[key]().sort();
}

export class Locale {
  #tag;

  /**
   * @param {unknown} name
   * @param {unknown} [given]
   */
  constructor(name, given = undefined) {
    if (typeof name !== 'string' && Object(name) !== name) {
      throw new TypeError("First argument to Intl.Locale constructor can't be empty or missing");
    }
    if (name === '')
      throw new RangeError("First argument to Intl.Locale constructor can't be empty or missing");
    const options = new Options('Intl.Locale', given);
    const tag = { ...canonicalTag(`${name}`) };
    for (const [subtag, syntax] of Object.entries(SUBTAGS)) {
      const value = options.text(subtag);
      if (value === undefined) continue;
      if (!syntax.test(value)) throw new RangeError('Incorrect locale information provided');
      Reflect.set(tag, subtag, value);
    }
    const keywords = Object.entries({
      ca: options.keyword('calendar'),
      co: options.keyword('collation'),
      hc: options.choice('hourCycle', ['h11', 'h12', 'h23', 'h24']),
      kf: options.choice('caseFirst', ['upper', 'lower', 'false']),
      kn: options.flag('numeric')?.toString(),
      nu: options.keyword('numberingSystem'),
    });
    tag.keywords = { ...tag.keywords };
    for (const [key, value] of keywords) if (value) tag.keywords[key] = value;
    this.#tag = canonicalTag(printTag(tag));
  }

  get #likelyRegion() {
    return maximized(this.#tag).region ?? '001';
  }

  toString() {
    return printTag(this.#tag);
  }

  maximize() {
    return new Locale(printTag(maximized(this.#tag)));
  }

  minimize() {
    return new Locale(printTag(minimized(this.#tag)));
  }

  get language() {
    return this.#tag.language;
  }

  get script() {
    return this.#tag.script;
  }

  get region() {
    return this.#tag.region;
  }

  get baseName() {
    return baseName(this.#tag);
  }

  get calendar() {
    return this.#tag.keywords.ca;
  }

  get caseFirst() {
    return this.#tag.keywords.kf;
  }

  get collation() {
    return this.#tag.keywords.co;
  }

  get hourCycle() {
    return this.#tag.keywords.hc;
  }

  get numeric() {
    return this.#tag.keywords.kn === '';
  }

  get numberingSystem() {
    return this.#tag.keywords.nu;
  }

  get calendars() {
    return this.calendar ? [this.calendar] : calendarsOf(this.#likelyRegion);
  }

  get collations() {
    if (this.collation) return [this.collation];
    return collations()
      .filter((name) => findOrder(this.#tag, name))
      .sort();
  }

  get hourCycles() {
    return [this.hourCycle ?? usualHourCycle(this.language, this.#likelyRegion)];
  }

  get numberingSystems() {
    if (this.numberingSystem) return [this.numberingSystem];
    const options = new Options('Intl.Locale', undefined);
    const name = hyphenated(this.language, this.script, this.region);
    return [new Numerals(new Choice(name, options), options).system];
  }

  get textInfo() {
    const facts = table('script-facts')[maximized(this.#tag).script ?? ''];
    return { direction: facts?.rtl === 'YES' ? 'rtl' : 'ltr' };
  }

  get timeZones() {
    return this.region && zonesIn(this.region).sort();
  }

  get weekInfo() {
    /** @param {string} name */
    const fact = (name) => table('weeks')[name][this.#likelyRegion] ?? table('weeks')[name]['001'];
    /** @param {string} name */
    const day = (name) => WEEKDAYS.indexOf(fact(name)) + 1;
    const weekend = [...new Set([day('weekendStart'), day('weekendEnd')])].sort();
    return { firstDay: day('firstDay'), weekend, minimalDays: Number(fact('minDays')) };
  }
}
define(Locale.prototype, Symbol.toStringTag, 'Intl.Locale', false);
