// `child_process`.

import { exec, execFile } from './exec.js';
import { fork } from './fork.js';
import { ChildProcess, spawn } from './spawn.js';
import { execFileSync, execSync, spawnSync } from './sync.js';

export const childProcess = {
  ChildProcess,
  exec,
  execFile,
  execFileSync,
  execSync,
  fork,
  spawn,
  spawnSync,
};
