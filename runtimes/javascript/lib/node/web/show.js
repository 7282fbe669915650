// How the web's classes, whose state is private, are printed.

/**
 * Tags a class with its name, and prints its instances as the given properties.
 * @type {(Kind: Function, names: string) => void}
 */
export const showAs = (Kind, names) => {
  /** @type {(this: any, depth: number, options: object, inspect: Function) => string} */
  const value = function (depth, options, inspect) {
    const { name } = this.constructor;
    if (depth < 0) return `[${name}]`;
    const fields = Object.fromEntries((names.match(/\w+/g) ?? []).map((it) => [it, this[it]]));
    return `${name} ${inspect(fields, options)}`;
  };
  Object.defineProperties(Kind.prototype, {
    [Symbol.toStringTag]: { value: Kind.name, configurable: true },
    [Symbol.for('nodejs.util.inspect.custom')]: { value, writable: true, configurable: true },
  });
};
