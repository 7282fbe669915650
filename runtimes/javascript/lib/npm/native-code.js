// Tells whether a package needs machine code.

import { commandsOf } from './project.js';

/** @import { Manifest } from './project.js' */

const PLATFORM_BUILD = /linux(?:musl)?[-_](?:x64|x86_64|amd64|64)\b/;

/**
 * `os` and `cpu` list what is allowed, or with `!` what is not.
 * @type {(listed: unknown, actual: string) => boolean}
 */
const allows = (listed, actual) => {
  const names = [listed ?? []].flat().map(String);
  const allowed = names.filter((name) => !name.startsWith('!'));
  if (names.includes(`!${actual}`)) return false;
  return allowed.length === 0 || allowed.includes(actual) || allowed.includes('any');
};

/**
 * The evidence, if there is any.
 * @type {(manifest: Manifest, files?: string[], binaries?: string[]) => string | undefined}
 */
export const nativeCodeIn = (manifest, files = [], binaries = []) => {
  const { os, cpu, gypfile, optionalDependencies = {} } = manifest;
  if (!allows(os, 'linux') || !allows(cpu, 'wasm32')) {
    return `it is built for ${[os ?? [], cpu ?? []].flat().join(', ')}`;
  }
  const build = Object.keys(optionalDependencies).find((name) => PLATFORM_BUILD.test(name));
  if (build) return `it needs a platform's binary, such as ${build}`;
  if (files.includes('binding.gyp') && gypfile !== false) return 'it is compiled from binding.gyp';
  const addon = files.find((file) => file.endsWith('.node'));
  if (addon) return `it has the addon ${addon}`;
  const program = commandsOf(manifest).find(([, file]) => binaries.includes(file));
  return program && `its command ${program[0]} is machine code`;
};
