// `util.parseArgs`.

import { codedError, invalidType } from '../../errors.js';
import { process } from '../process.js';

/** @typedef {Record<string, {type: string, short?: string, multiple?: boolean, default?: unknown}>} Options */
/** @typedef {Record<string, any>} Token */

/** @type {(code: string, message: string) => Error} */
const usageError = (code, message) => codedError(TypeError, `ERR_PARSE_ARGS_${code}`, message);

/** @type {(args: string[], options: Options) => Generator<Token>} */
const tokenise = function* (args, options) {
  const longName = (/** @type {string} */ letter) =>
    Object.keys(options).find((name) => options[name].short === letter) ?? letter;
  const takesValue = (/** @type {string} */ name) =>
    Object.hasOwn(options, name) && options[name].type === 'string';
  let areOptionsOver = false;
  for (let next = 0; next < args.length;) {
    const index = next++;
    const text = args[index];
    /** @type {(name: string, rawName: string, inline: string | undefined) => Token} */
    const option = (name, rawName, inline) => {
      const value = inline ?? (takesValue(name) ? args[next++] : undefined);
      const inlineValue = value === undefined ? undefined : inline !== undefined;
      return { kind: 'option', name, rawName, index, value, inlineValue };
    };
    if (areOptionsOver || !/^-./s.test(text)) {
      yield { kind: 'positional', index, value: text };
    } else if (text === '--') {
      areOptionsOver = true;
      yield { kind: 'option-terminator', index };
    } else if (text.startsWith('--')) {
      const [, name, value] = /^--(.[^=]*)(?:=(.*))?$/s.exec(text) ?? [];
      yield option(name, `--${name}`, value);
    } else {
      for (let at = 1; at < text.length; at++) {
        const name = longName(text[at]);
        yield option(name, `-${text[at]}`, (takesValue(name) && text.slice(at + 1)) || undefined);
        if (takesValue(name)) break;
      }
    }
  }
};

/** @type {(token: Token, options: Options, allowsPositionals: boolean) => void} */
const checkUsage = ({ name, rawName, value, inlineValue }, options, allowsPositionals) => {
  if (!Object.hasOwn(options, name)) {
    const advice = `. To specify a positional argument starting with a '-', place it at the end of the command after '--', as in '-- ${JSON.stringify(rawName)}`;
    throw usageError(
      'UNKNOWN_OPTION',
      `Unknown option '${rawName}'${allowsPositionals ? advice : ''}`,
    );
  }
  const { type, short } = options[name];
  const names = `${short ? `-${short}, ` : ''}--${name}`;
  if (type === 'string' && value === undefined) {
    throw usageError('INVALID_OPTION_VALUE', `Option '${names} <value>' argument missing`);
  }
  if (type === 'boolean' && value !== undefined) {
    throw usageError('INVALID_OPTION_VALUE', `Option '${names}' does not take an argument`);
  }
  if (inlineValue === false && /^-./s.test(value)) {
    const example = `'--${name}=-XYZ'${rawName.startsWith('--') ? '' : ` or '${rawName}-XYZ'`}`;
    const lines = [
      `Option '${rawName}' argument is ambiguous.`,
      `Did you forget to specify the option argument for '${rawName}'?`,
      `To specify an option argument starting with a dash use ${example}.`,
    ];
    throw usageError('INVALID_OPTION_VALUE', lines.join('\n'));
  }
};

/** @param {Record<string, any>} [config] */
export function parseArgs(config = {}) {
  const isEvaluating = process.execArgv.some((/** @type {string} */ it) =>
    /^(?:-p?e|-p|--eval|--print)\b/.test(it),
  );
  const { args = process.argv.slice(isEvaluating ? 1 : 2), options = {}, strict = true } = config;
  const { allowPositionals = !strict, allowNegative = false } = config;
  for (const [name, { type }] of Object.entries(options)) {
    if (type !== 'string' && type !== 'boolean')
      throw invalidType(`options.${name}.type`, "('string|boolean')", type);
  }
  const tokens = [...tokenise(args, options)];
  const values = Object.create(null);
  const positionals = [];
  for (const token of tokens) {
    if (token.kind === 'positional') {
      if (!allowPositionals) {
        const message = `Unexpected argument '${token.value}'. This command does not take positional arguments`;
        throw usageError('UNEXPECTED_POSITIONAL', message);
      }
      positionals.push(token.value);
    } else if (token.kind === 'option') {
      const isNegated = allowNegative && token.name.startsWith('no-') && token.value === undefined;
      if (isNegated) token.name = token.name.slice('no-'.length);
      if (strict) checkUsage(token, options, allowPositionals);
      const value = token.value ?? !isNegated;
      if (options[token.name]?.multiple) (values[token.name] ??= []).push(value);
      else if (token.name !== '__proto__') values[token.name] = value;
    }
  }
  for (const [name, option] of Object.entries(options)) {
    if (option.default !== undefined) values[name] ??= option.default;
  }
  return { values, positionals, ...(config.tokens && { tokens }) };
}
