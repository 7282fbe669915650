// Starts a child, as `execvp` would find it.

import { attempt, STDERR } from '../../host.js';
import { Errno, native } from '../../native.js';
import { briefError } from '../fs/calls.js';
import { SIGNALS } from '../signals.js';
import { giveChildrenATurn } from './children.js';

/** @import { Child } from './children.js' */
/** @import { Descriptor } from '../../descriptor.js' */
/** @import { Plan } from './options.js' */

const DEFAULT_PATH = '/usr/local/bin:/bin:/usr/bin';

/**
 * Returns the child's id, or a failure.
 * @type {(plan: Plan, descriptors: number[][]) => number}
 */
const findAndSpawn = ({ file, args, env, cwd, detached }, descriptors) => {
  const environment = Object.entries(env).map(([name, value]) => `${name}=${value}`);
  const rest = { environment, folder: cwd, descriptors, group: null, new_session: detached };
  /** @type {(path: string, args: string[]) => any} */
  const spawn = (path, args) => attempt({ spawn: { path, args, ...rest } });
  const paths = file.includes('/')
    ? [file]
    : (env.PATH ?? DEFAULT_PATH).split(':').map((folder) => `${folder || '.'}/${file}`);
  let failure = Errno.ENOENT;
  for (const path of paths) {
    let reply = spawn(path, args);
    if (reply === Errno.ENOEXEC) reply = spawn('/bin/sh', ['/bin/sh', path, ...args.slice(1)]);
    if (typeof reply !== 'number') return reply.number;
    if (reply !== Errno.ENOENT && reply !== Errno.ENOTDIR && reply !== Errno.EACCES) return reply;
    if (failure !== Errno.EACCES) failure = reply;
  }
  return failure;
};

/**
 * Fills in the child's pipes. Returns the ends that are for the child itself, or a failure.
 * @type {(child: Child, plan: Plan) => (Descriptor | undefined)[] | number}
 */
const openEnds = (child, { stdio }) => {
  const ends = [];
  child.pipes = stdio.map(() => null);
  for (const [index, joint] of stdio.entries()) {
    if (joint === 'input' || joint === 'output' || joint === 'ipc') {
      const reply = attempt('pipe');
      if (typeof reply === 'number') return reply;
      const [reader, writer] = [child.own(reply.pair[0]), child.own(reply.pair[1])];
      [ends[index], child.pipes[index]] = joint === 'input' ? [reader, writer] : [writer, reader];
    } else if (joint === 'ignore' && index <= STDERR) {
      const fd = native.open('/dev/null', 0, true, true, false);
      if (fd < 0) return fd;
      ends[index] = child.own(fd);
    }
  }
  return ends;
};

/**
 * Returns 0, or a failure. Either way the child must be released.
 * @type {(child: Child, plan: Plan) => number}
 */
export const start = (child, plan) => {
  // Or a loop that starts many short commands would fill the table before any of them had run.
  giveChildrenATurn();
  const ends = openEnds(child, plan);
  if (typeof ends === 'number') return ends;
  const descriptors = plan.stdio.flatMap((joint, index) => {
    const fd = typeof joint === 'number' ? joint : ends[index]?.fd;
    return fd === undefined ? [] : [[index, fd]];
  });
  const pid = findAndSpawn(plan, descriptors);
  if (pid > 0) child.begin(pid);
  for (const end of ends) end?.close();
  if (pid < 0) return pid;
  const watch = attempt({ watch: pid });
  if (typeof watch === 'number') {
    child.kill(SIGNALS.SIGKILL);
    return watch;
  }
  child.watch = child.own(watch.number);
  return 0;
};

/** @type {(failure: number, caller: string, plan: Plan) => Error & {errno: number}} */
export const startError = (failure, caller, { file, args }) =>
  Object.assign(briefError(failure, `${caller} ${file}`), { path: file, spawnargs: args.slice(1) });
