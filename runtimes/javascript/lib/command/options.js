// Reads the command line of `node`.

/**
 * @typedef {object} CommandLine
 * @property {Map<string, string[]>} options By long name, each with every value that it was given.
 * @property {string[]} execArgv The words that were options.
 * @property {string[]} operands
 */

export const USAGE = `Usage: node [options] [file | -e code | -p code | -] [arguments]
       node --test [options] [files and folders]

With no file or code, the program is read from standard input.

  -c, --check               check the syntax, and run nothing
  -e, --eval CODE           run this code
  -p, --print CODE          run this code, and print its value
  -r, --require MODULE      require a module first
  --env-file FILE           add the variables in a file to the environment
  --import MODULE           import a module first
  --input-type TYPE         take code or standard input as a module or as commonjs
  --no-deprecation          drop deprecation warnings
  --no-warnings             print no warnings
  --test                    run test files
  --test-name-pattern TEXT  run only the tests whose names match
  --test-only               run only the tests that are marked "only"
  --test-reporter NAME      tap or spec
  -h, --help                print this
  -v, --version             print the version of Node that is followed
`;

/** @type {Record<string, string | undefined>} */
const LONG_NAMES = {
  '-c': '--check',
  '-e': '--eval',
  '-h': '--help',
  '-p': '--print',
  '-pe': '--print',
  '-r': '--require',
  '-v': '--version',
};

/** @param {string} names */
const optionSet = (names) => names.split(/\s+/).map((name) => `--${name}`);

const WITH_VALUE = optionSet(`env-file eval experimental-loader import input-type loader require
  test-concurrency test-name-pattern test-reporter unhandled-rejections`);
const SWITCHES = optionSet('check help no-deprecation no-warnings print test test-only version');
/** They tune V8, add detail to reports, or turn on what is always on. */
const HARMLESS = optionSet(`enable-source-maps experimental-detect-module experimental-json-modules
  experimental-modules experimental-require-module experimental-strip-types
  experimental-transform-types experimental-fetch experimental-global-webcrypto harmony
  max-old-space-size max-semi-space-size
  no-experimental-fetch pending-deprecation stack-size stack-trace-limit trace-deprecation
  trace-uncaught trace-warnings`);
const NOT_IN_ENVIRONMENT = optionSet('check eval help print test version');
const CONFLICTS = [
  ['--check', '--eval'],
  ['--test', '--check'],
  ['--test', '--eval'],
];

export class UsageError extends Error {}

/** @param {string | undefined} word */
const isOption = (word) => word !== undefined && word.startsWith('-') && word !== '-';

/**
 * Takes the options off the front of `words`, and returns their long names.
 * @type {(words: string[], options: CommandLine['options']) => string[]}
 */
const takeOptions = (words, options) => {
  const names = [];
  /** @type {(name: string, value: string) => void} */
  const add = (name, value) => void options.set(name, [...(options.get(name) ?? []), value]);
  while (isOption(words[0]) && words[0] !== '--') {
    const word = /** @type {string} */ (words.shift());
    const [, given = word, attached] = /^(--[^=]+)=(.*)$/s.exec(word) ?? [];
    const name = LONG_NAMES[given] ?? given.replaceAll('_', '-');
    const takeValue = () =>
      attached ?? (isOption(words[0]) ? undefined : words.shift()?.replace(/^\\-/, '-'));
    if (WITH_VALUE.includes(name)) {
      const value = takeValue();
      if (value === undefined) throw new UsageError(`${given} requires an argument`);
      add(name, value);
    } else if (SWITCHES.includes(name)) {
      add(name, '');
      const code = name === '--print' ? takeValue() : undefined;
      if (code !== undefined) add('--eval', code);
    } else if (!HARMLESS.includes(name)) {
      throw new UsageError(`bad option: ${word} (node --help lists those that this sandbox has)`);
    }
    names.push(name);
  }
  return names;
};

/** @param {string} text Double quotes keep spaces. */
const splitWords = (text) =>
  (text.match(/(?:"(?:\\.|[^"\\])*"|[^\s"])+/g) ?? []).map((word) =>
    word.replace(/"((?:\\.|[^"\\])*)"/g, (_, quoted) => quoted.replace(/\\(.)/g, '$1')),
  );

/** @param {CommandLine['options']} options */
function checkOptions(options) {
  const conflict = CONFLICTS.find((pair) => pair.every((name) => options.has(name)));
  if (conflict) throw new UsageError(`either ${conflict.join(' or ')} can be used, not both`);
  if (options.get('--input-type')?.some((type) => type !== 'module' && type !== 'commonjs')) {
    throw new UsageError('--input-type must be "module" or "commonjs"');
  }
  if (
    options.get('--unhandled-rejections')?.some((mode) => mode !== 'throw' && mode !== 'strict')
  ) {
    throw new UsageError('--unhandled-rejections must be "throw" or "strict" in this sandbox');
  }
  const loaders = ['--loader', '--experimental-loader'].flatMap((name) => options.get(name) ?? []);
  if (loaders.some((loader) => !/^(?:tsx|ts-node)(?:\/|$)/.test(loader))) {
    throw new UsageError('--loader is not available in this sandbox, but TypeScript needs none');
  }
  const [reporter = 'tap', another] = options.get('--test-reporter') ?? [];
  if (another || (reporter !== 'tap' && reporter !== 'spec')) {
    throw new UsageError('--test-reporter must be one of "tap" and "spec" in this sandbox');
  }
}

/**
 * @param {string[]} args Without the command's name.
 * @param {string} nodeOptions The variable `NODE_OPTIONS`.
 * @returns {CommandLine}
 */
export function parseCommandLine(args, nodeOptions = '') {
  const options = new Map();
  const inherited = takeOptions(splitWords(nodeOptions), options);
  const barred = inherited.find((name) => NOT_IN_ENVIRONMENT.includes(name));
  if (barred) throw new UsageError(`${barred} is not allowed in NODE_OPTIONS`);
  const operands = [...args];
  takeOptions(operands, options);
  const execArgv = args.slice(0, args.length - operands.length);
  if (operands[0] === '--') operands.shift();
  checkOptions(options);
  return { options, execArgv, operands };
}
