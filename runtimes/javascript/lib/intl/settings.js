// What the environment says about language and time.

export const settings = {
  /** As in `LANG`. */
  language: '',
  /**
   * As in `TZ`.
   * @type {string | undefined}
   */
  timeZone: undefined,
};
