// Reads and checks the options of a service, with V8's messages.

export class Options {
  /**
   * @param {string} caller As messages name it.
   * @param {any} given
   */
  constructor(caller, given) {
    if (given === null) throw new TypeError(`${caller} called on null or undefined`);
    this.caller = caller;
    /** @type {Record<string, any>} */
    this.given = given === undefined ? Object.create(null) : Object(given);
  }

  /**
   * The newer services take nothing but an object.
   * @param {string} caller
   * @param {any} given
   */
  static strict(caller, given) {
    if (given !== undefined && Object(given) !== given) {
      throw new TypeError('Incorrect options information provided');
    }
    return new Options(caller, given);
  }

  /** @param {string} name */
  text(name) {
    const value = this.given[name];
    return value === undefined ? undefined : `${value}`;
  }

  /** @param {string} name */
  flag(name) {
    const value = this.given[name];
    return value === undefined ? undefined : Boolean(value);
  }

  /**
   * @template {string | undefined} [T=undefined]
   * @param {string} name
   * @param {string[]} allowed
   * @param {T} [fallback]
   * @returns {string | T}
   */
  choice(name, allowed, fallback) {
    const value = this.text(name);
    if (value === undefined) return /** @type {T} */ (fallback);
    if (allowed.includes(value)) return value;
    throw new RangeError(`Value ${value} out of range for ${this.caller} options property ${name}`);
  }

  /** @type {(name: string, lowest: number, highest: number) => number | undefined} */
  integer(name, lowest, highest) {
    const value = this.given[name];
    if (value === undefined) return undefined;
    if (+value >= lowest && +value <= highest) return Math.floor(value);
    throw outOfRange(name);
  }

  /**
   * A value that could stand in a locale's `-u-` extension.
   * @param {string} name
   */
  keyword(name) {
    const value = this.text(name);
    if (value === undefined || /^[a-z\d]{3,8}(?:-[a-z\d]{3,8})*$/i.test(value)) {
      return value?.toLowerCase();
    }
    throw new RangeError(`Invalid ${name} : ${value}`);
  }
}

export const WIDTHS = ['long', 'short', 'narrow'];

/** @param {string} name */
export const outOfRange = (name) => new RangeError(`${name} value is out of range.`);

/** @param {Record<string, unknown>} object */
export const withoutUndefined = (object) =>
  Object.fromEntries(Object.entries(object).filter(([, value]) => value !== undefined));
