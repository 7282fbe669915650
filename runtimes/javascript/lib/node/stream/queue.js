// A first-in, first-out list. An array's `shift` moves every other item.

/** @template T */
export class Queue {
  /** @type {T[]} */
  #incoming = [];
  /**
   * In reverse, so that the first is the cheapest to remove.
   * @type {T[]}
   */
  #outgoing = [];

  get length() {
    return this.#incoming.length + this.#outgoing.length;
  }

  get first() {
    return this.#outgoing.length > 0
      ? this.#outgoing[this.#outgoing.length - 1]
      : this.#incoming[0];
  }

  /** @param {T} item */
  push(item) {
    this.#incoming.push(item);
  }

  /** @param {T} item */
  unshift(item) {
    this.#outgoing.push(item);
  }

  shift() {
    if (this.#outgoing.length === 0) {
      [this.#outgoing, this.#incoming] = [this.#incoming.reverse(), this.#outgoing];
    }
    return /** @type {T} */ (this.#outgoing.pop());
  }

  takeAll() {
    return this.#outgoing.splice(0).reverse().concat(this.#incoming.splice(0));
  }

  toArray() {
    return this.#outgoing.toReversed().concat(this.#incoming);
  }
}
