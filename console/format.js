// Sizes and times, as people read them.

/** How far the server's clock is ahead of this one, in milliseconds. */
let skew = 0;

/** @param {string | null} date A reply's `Date` header, which is good only to the second. */
export function setClock(date) {
  const difference = date ? Date.parse(date) + 500 - Date.now() : 0;
  skew = Math.abs(difference) > 2000 ? difference : 0;
}

/** @param {string} instant */
export function secondsUntil(instant) {
  return Math.max(0, Math.round((Date.parse(instant) - Date.now() - skew) / 1000));
}

/** @param {number} seconds */
export function countdown(seconds) {
  return seconds >= 3600 ? span(seconds) : `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, '0')}`;
}

/** @param {number} seconds */
export function span(seconds) {
  if (seconds >= 172800) return `${Math.round(seconds / 86400)} days`;
  if (seconds >= 3600) return `${Math.round(seconds / 3600)} h`;
  return seconds >= 60 ? `${Math.round(seconds / 60)} min` : `${seconds} s`;
}

/** @param {number} milliseconds */
export function duration(milliseconds) {
  if (milliseconds >= 1000) return `${(milliseconds / 1000).toFixed(1)} s`;
  return `${milliseconds.toFixed(milliseconds < 10 ? 1 : 0)} ms`;
}

/** @param {number} bytes */
export function size(bytes) {
  const power = Math.min(3, Math.floor(Math.log10(Math.max(bytes, 1)) / 3));
  return `${Number((bytes / 1000 ** power).toFixed(1))} ${['B', 'kB', 'MB', 'GB'][power]}`;
}

/** @param {string} instant */
export function moment(instant) {
  const date = new Date(instant);
  const isToday = date.toDateString() === new Date().toDateString();
  return date.toLocaleString([], isToday ? { timeStyle: 'medium' } : { dateStyle: 'medium', timeStyle: 'short' });
}

/** @param {string} path */
export function fromHome(path) {
  return path.replace(/^\/home\/user\/?/, '');
}
