// Reads the command line of `npm` and `npx`.

import { NpmError } from './output.js';

/** @type {Record<string, string | undefined>} */
const SHORT = {
  ...{ D: 'save-dev', P: 'save-prod', O: 'save-optional', E: 'save-exact', S: 'save', a: 'all' },
  ...{ g: 'global', y: 'yes', f: 'force', s: 'silent', q: 'quiet', v: 'version', h: 'help' },
  ...{ C: 'prefix', c: 'call', w: 'workspace' },
};

const WITH_VALUE =
  `cache call depth include location loglevel omit only pack-destination package preid
  prefix registry tag  workspace`.split(/\s+/);
const SWITCHES = `all dev dry-run force global help if-present ignore-scripts install json
  legacy-peer-deps optional package-lock package-lock-only production save save-dev save-exact
  save-optional save-peer save-prod silent version workspaces yes allow-same-version include-workspace-root`.split(
  /\s+/,
);
const HARMLESS =
  `audit cache color foreground-scripts fund git-tag-version offline prefer-offline prefer-online
  progress quiet update-notifier verbose`.split(/\s+/);

export class Options {
  /** @type {string[]} */
  operands = [];
  /** @type {Map<string, string[]>} */
  given = new Map();
  /** @type {string[]} Those that it does not know. */
  unknown = [];

  /**
   * @param {string[]} args
   * @param {boolean} isNpx Its options end at the first operand, and its `-p` names a package.
   */
  constructor([...args], isNpx = false) {
    for (let word; (word = args.shift()) !== undefined;) {
      if (word === '--') break;
      if (!/^-./.test(word)) this.operands.push(word);
      else if (/^--?ws$/.test(word)) this.#take('workspaces', args);
      else if (/^-\w=/.test(word)) this.#take(`${SHORT[word[1]] ?? word[1]}${word.slice(2)}`, args);
      else if (word.startsWith('--')) this.#take(word.slice(2), args);
      else {
        for (const letter of word.slice(1)) {
          this.#take(isNpx && letter === 'p' ? 'package' : (SHORT[letter] ?? letter), args);
        }
      }
      if (isNpx && this.operands.length > 0) break;
    }
    this.operands.push(...args);
  }

  /** @type {(word: string, rest: string[]) => void} */
  #take(word, rest) {
    const [written, attached] = (word === 'no' ? 'no-yes' : word).split(/=(.*)/s);
    const name = written.replace(/^no-/, '');
    const value = attached ?? (WITH_VALUE.includes(written) ? rest.shift() : `${name === written}`);
    if (value === undefined) throw new NpmError('EUSAGE', `--${name} needs a value`);
    this.given.set(name, [...this.all(name), value]);
    if (![...WITH_VALUE, ...SWITCHES, ...HARMLESS].includes(name)) this.unknown.push(written);
  }

  /** @param {string} name */
  all(name) {
    return this.given.get(name) ?? [];
  }

  /** @param {string} name */
  value(name) {
    return this.all(name).at(-1);
  }

  /** @param {string} name */
  isOn(name, byDefault = false) {
    return this.given.has(name) ? this.value(name) !== 'false' : byDefault;
  }

  get isGlobal() {
    return this.isOn('global') || this.value('location') === 'global';
  }
}
