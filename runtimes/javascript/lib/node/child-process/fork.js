// `fork`: another `node`, with a channel to it.

import { codedError } from '../../errors.js';
import { pathText } from '../fs/calls.js';
import { process } from '../process.js';
import { splitArguments } from './options.js';
import { spawn } from './spawn.js';

/** Without any code that we were given, which the child would run in place of its file. */
const inheritedOptions = () =>
  /** @type {string[]} */ (process.execArgv).filter(
    (word, index, all) =>
      !/^(?:-e|-p|-pe|--(?:eval|print)(?:=.*)?)$/s.test(word) &&
      (word.startsWith('-') || !/^(?:-e|-p|-pe|--eval|--print)$/.test(all[index - 1])),
  );

/** @type {(file: unknown, args?: any, options?: any) => ReturnType<typeof spawn>} */
export const fork = (file, ...rest) => {
  const [args, options] = splitArguments(rest[0], rest[1]);
  const given = options.stdio ?? (options.silent ? 'pipe' : 'inherit');
  const stdio = Array.isArray(given) ? given : [given, given, given, 'ipc'];
  if (!stdio.includes('ipc')) {
    const message =
      "Forked processes must have an IPC channel, missing value 'ipc' in options.stdio";
    throw codedError(Error, 'ERR_CHILD_PROCESS_IPC_REQUIRED', message);
  }
  const words = [...(options.execArgv ?? inheritedOptions()), pathText(file), ...args];
  return spawn(options.execPath ?? process.execPath, words, { ...options, stdio, shell: false });
};
