// `for await` over a stream.

import { abortError } from '../aborting.js';
import { finished } from './finished.js';

/**
 * @param {any} stream
 * @param {boolean} destroysOnReturn
 */
export async function* chunksOf(stream, destroysOnReturn) {
  let wake = () => {};
  /** @type {{error: unknown} | undefined} */
  let ending;
  const onReadable = () => wake();
  stream.on('readable', onReadable);
  const stopWatching = finished(stream, { writable: false }, (/** @type {unknown} */ error) => {
    ending = { error };
    wake();
  });
  try {
    for (;;) {
      const chunk = stream.destroyed ? null : stream.read();
      if (chunk !== null) yield chunk;
      else if (ending?.error) throw ending.error;
      else if (ending) return;
      else await new Promise((resolve) => (wake = () => resolve(null)));
    }
  } finally {
    if (ending?.error || (destroysOnReturn && !ending)) {
      // The watcher stays, to absorb this error.
      stream.destroy(abortError());
    } else {
      stream.off('readable', onReadable);
      stopWatching();
    }
  }
}
