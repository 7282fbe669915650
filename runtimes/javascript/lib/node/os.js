// `os`: describes the sandbox, never the machine that it runs on.

import { withMissing } from '../errors.js';
import { process } from './process.js';
import { SIGNALS } from './signals.js';

const { env } = process;

const homedir = () => env.HOME ?? '/home/user';

export const os = withMissing(
  {
    EOL: '\n',
    constants: { signals: SIGNALS },
    devNull: '/dev/null',
    arch: () => process.arch,
    availableParallelism: () => 1,
    cpus: () => [
      { model: 'WebAssembly', speed: 0, times: { user: 0, nice: 0, sys: 0, idle: 0, irq: 0 } },
    ],
    endianness: () => 'LE',
    homedir,
    hostname: () => 'sandbox',
    machine: () => process.arch,
    networkInterfaces: () => ({}),
    platform: () => process.platform,
    tmpdir: () => env.TMPDIR?.replace(/(?<=.)\/$/, '') || '/tmp',
    type: () => 'Linux',
    uptime: process.uptime,
    userInfo: () => ({ uid: 1000, gid: 1000, username: 'user', homedir: homedir(), shell: null }),
  },
  'os',
  'freemem getPriority loadavg release setPriority totalmem version',
);
