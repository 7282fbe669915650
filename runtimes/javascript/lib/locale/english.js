// The limits of locale support: American English, and a listed few options.
//
// The engine's own methods ignore their arguments, which would be a silently wrong answer.

import { unavailable } from '../errors.js';

/** @param {string} what */
export const needsIntl = (what) => unavailable('Intl', `It is needed for ${what}`);

/**
 * @param {string} method
 * @param {unknown} locales
 * @param {any} options
 * @param {Record<string, unknown[] | true>} supported The values that each option may have.
 * @returns {Record<string, any>}
 */
export function checkedOptions(method, locales, options, supported) {
  const locale = Array.isArray(locales) ? locales[0] : locales;
  if (locale !== undefined && !/^(?:en|en-us|default)$/i.test(String(locale))) {
    throw needsIntl(`${method} in the locale '${locale}'; only en-US is built in`);
  }
  for (const [name, value] of Object.entries(options ?? {})) {
    const allowed = supported[name];
    if (value === undefined || allowed === true || allowed?.includes(value)) continue;
    throw needsIntl(`${method} with ${name}: ${JSON.stringify(value)}`);
  }
  return options ?? {};
}

/**
 * @type {(prototype: object, methods: Record<string, (this: any, ...args: any[]) => unknown>) => void}
 */
export const replaceMethods = (prototype, methods) => {
  for (const [name, value] of Object.entries(methods))
    Object.defineProperty(prototype, name, { value });
};
