// `os`: describes the sandbox, never the machine that it runs on.

import { withMissing } from '../errors.js';
import { systemErrors, USER_ID } from './fs/calls.js';
import { readFile } from './fs/contents.js';
import { process } from './process.js';
import { SIGNALS } from './signals.js';

const { env } = process;

const homedir = () => env.HOME ?? '/home/user';

/** @param {string} name */
const kernelFile = (name) => String(readFile(`/proc/${name}`, 'utf8')).trim();

/** @param {string} field */
const memory = (field) => 1024 * parseInt(kernelFile('meminfo').split(`${field}:`)[1]);

export const os = withMissing(
  {
    EOL: '\n',
    constants: {
      errno: Object.fromEntries(systemErrors().map(([code, number]) => [code, number])),
      signals: SIGNALS,
    },
    devNull: '/dev/null',
    arch: () => process.arch,
    availableParallelism: () => 1,
    cpus: () => [
      { model: 'WebAssembly', speed: 0, times: { user: 0, nice: 0, sys: 0, idle: 0, irq: 0 } },
    ],
    endianness: () => 'LE',
    freemem: () => memory('MemAvailable'),
    getPriority: () => 0,
    homedir,
    hostname: () => 'belljar',
    loadavg: () => kernelFile('loadavg').split(' ', 3).map(Number),
    machine: () => process.arch,
    networkInterfaces: () => ({}),
    platform: () => process.platform,
    release: () => '6.1.0-belljar',
    tmpdir: () => env.TMPDIR?.replace(/(?<=.)\/$/, '') || '/tmp',
    totalmem: () => memory('MemTotal'),
    type: () => 'Linux',
    uptime: process.uptime,
    version: () => '#1',
    userInfo: () => ({
      uid: USER_ID,
      gid: USER_ID,
      username: 'user',
      homedir: homedir(),
      shell: null,
    }),
  },
  'os',
  'setPriority',
);
