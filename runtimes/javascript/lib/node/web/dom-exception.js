// `DOMException`. The engine has one, but its `stack` has no heading and it takes no cause.

// Their old numeric codes count from 1.
const NAMES = `IndexSize - HierarchyRequest WrongDocument InvalidCharacter - NoModificationAllowed
  NotFound NotSupported InUseAttribute InvalidState Syntax InvalidModification Namespace
  InvalidAccess - TypeMismatch Security Network Abort URLMismatch QuotaExceeded Timeout
  InvalidNodeType DataClone`.split(/\s+/);

export class DOMException extends Error {
  #name;

  /**
   * @param {unknown} [message]
   * @param {string | {name?: string, cause?: unknown}} [options]
   */
  constructor(message = '', options = 'Error') {
    super(String(message), typeof options === 'object' ? options : undefined);
    this.#name = String(typeof options === 'object' ? (options.name ?? 'Error') : options);
  }

  get name() {
    return #name in this ? this.#name : 'Error';
  }

  get code() {
    return NAMES.findIndex((name) => `${name}Error` === this.name) + 1;
  }

  get [Symbol.toStringTag]() {
    return 'DOMException';
  }
}
