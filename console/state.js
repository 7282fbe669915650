// What the parts of the page share, and how they ask for it to be fetched or drawn again.

import { pasts } from './history.js';

/** A slow refresh is followed by a longer rest, but the page must not fall far behind. */
const MAX_REST_MS = 1000;

export const state = {
  /** The id of the sandbox that is shown, which may be gone. */
  selected: '',
  /** @type {Map<string, Sandbox>} */
  sandboxes: new Map(),
};

/** Undefined if it is gone, or none is selected. */
export const liveSandbox = () => state.sandboxes.get(state.selected);

/** @param {string} id */
export function labelOf(id) {
  const metadata = state.sandboxes.get(id)?.metadata ?? pasts.get(id)?.metadata;
  return metadata?.name || metadata?.mcp_client || id.slice(0, 8);
}

/**
 * Makes a refresh that can be asked for at any rate: one runs at a time, with a rest between, and the
 * last request is never lost. A failure is let pass, since the page says when the server is away.
 * @param {() => Promise<void>} refresh
 * @param {number} restMs
 */
export function coalesced(refresh, restMs = 150) {
  let isRunning = false;
  let isWanted = false;
  return async () => {
    isWanted = true;
    if (isRunning) return;
    for (isRunning = true; isWanted; ) {
      isWanted = false;
      const started = performance.now();
      await refresh().catch(console.warn);
      await new Promise((resolve) => setTimeout(resolve, Math.max(restMs, Math.min(4 * (performance.now() - started), MAX_REST_MS))));
    }
    isRunning = false;
  };
}
