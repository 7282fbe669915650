// `Intl.Collator`.

import { unavailable } from '../../errors.js';
import { remembered } from '../data.js';
import { Options } from '../options.js';
import { Choice, service } from '../service.js';
import { canonicalTag, printTag } from '../tags.js';
import { comparer, findOrder, traitsOf } from './order.js';

const CASE_ORDERS = ['upper', 'lower', 'false'];

/** Those whose letters are the same for searching as for sorting, or are German's phone book's. */
const SEARCHABLE = /^(?:de|en|fr|id|it|ms|nl|pt|sw|zu)$/;

// Code often makes a new collator for each comparison, so those with equal rules share their keys.
const sharedComparer = remembered((/** @type {string} */ json) => {
  const [name, rules] = JSON.parse(json);
  return comparer(name, rules);
}, 8);

/** The locales that keep their region in a collator's `resolvedOptions`. */
const REGIONAL = /^(?:ar-SA|de-AT|en-US|fa-AF|fr-CA|nb-NO|pa|sr|zh)\b/;

/** @type {(locale: Choice, collation?: string) => string} */
const reportedName = ({ name }, collation) => {
  const tag = canonicalTag(name);
  return printTag({
    ...tag,
    region: REGIONAL.test(name) ? tag.region : undefined,
    keywords: collation ? { ...tag.keywords, co: collation } : tag.keywords,
  });
};

/** @type {(locales: unknown, options: Options) => {resolved: object, compare: (left: string, right: string) => number}} */
const resolve = (locales, options) => {
  const locale = new Choice(locales, options);
  const { tag } = locale;
  const usage = options.choice('usage', ['sort', 'search'], 'sort');
  const collation = locale.keyword('co', options.keyword('collation'), (it) =>
    Boolean(usage === 'sort' && findOrder(tag, it)),
  );
  if (usage === 'search' && !SEARCHABLE.test(tag.language)) {
    throw unavailable(`The search collation of '${locale.name}'`, "Leave out usage: 'search'");
  }
  const order = findOrder(tag, usage === 'search' ? 'phonebk' : collation) ?? 'und';
  const traits = traitsOf(order);
  const isNumeric = options.flag('numeric');
  const numericWord = isNumeric === undefined ? undefined : isNumeric ? '' : 'false';
  const caseFirst = options.choice('caseFirst', CASE_ORDERS);
  const sensitivity = options.choice(
    'sensitivity',
    ['base', 'accent', 'case', 'variant'],
    'variant',
  );
  const rules = {
    sensitivity,
    ignorePunctuation: options.flag('ignorePunctuation') || traits.ignorePunctuation,
    collation: collation ?? 'default',
    numeric: locale.keyword('kn', numericWord, (it) => it === '' || it === 'false') === '',
    caseFirst:
      locale.keyword('kf', caseFirst, (it) => CASE_ORDERS.includes(it)) ?? traits.caseFirst,
  };
  return {
    resolved: { locale: reportedName(locale, collation), usage, ...rules },
    compare: sharedComparer(JSON.stringify([order, rules])),
  };
};

/** @type {(caller: string, locales: unknown, options: unknown) => (left: string, right: string) => number} */
export const textComparer = (caller, locales, options) =>
  resolve(locales, new Options(caller, options)).compare;

export const Collator = service(
  class Collator {
    #resolved;
    /** @type {(left: unknown, right: unknown) => number} */
    #compare;

    /** @param {unknown[]} args */
    constructor(...[locales, options]) {
      const { resolved, compare } = resolve(locales, new Options('Intl.Collator', options));
      this.#resolved = resolved;
      this.#compare = (left, right) => compare(`${left}`, `${right}`);
    }

    resolvedOptions() {
      return { ...this.#resolved };
    }

    get compare() {
      return this.#compare;
    }
  },
  { callable: true },
);
