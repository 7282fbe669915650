// There is no network. A process can reach only the servers that it has started itself.

/** @type {(syscall: string, target: string) => Error} */
export const noNetwork = (syscall, target) => {
  const [code, errno] = syscall === 'connect' ? ['ENETUNREACH', -101] : ['ENOTFOUND', -3008];
  const error = new Error(`${syscall} ${code} ${target}: this sandbox has no network`);
  return Object.assign(error, { errno, code, syscall });
};

/** @param {string} host */
export const isLoopback = (host) =>
  /^(?:localhost|127(?:\.\d+){3}|0\.0\.0\.0|\[?::1?\]?)$/i.test(host);
