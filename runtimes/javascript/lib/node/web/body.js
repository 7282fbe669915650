// The body of a `Request` or a `Response`.

import { concat } from '../buffer.js';
import { bytesOf, decode, encode } from '../encodings.js';
import { TextDecoder } from '../text-coding.js';
import { URLSearchParams } from '../url/search-params.js';
import { Blob, contentsOf, File } from './blob.js';
import { FormData, Headers } from './lists.js';
import { ReadableStream, sourceOf, streamOfBytes } from './streams/readable.js';

/** @param {string} name */
const quote = (name) => `"${name.replace(/["\r\n]/g, encodeURIComponent)}"`;

/** @param {FormData} form */
function multipart(form) {
  const boundary = `----formdata-${String(Math.random()).slice(2)}`;
  const parts = [...form].flatMap(([name, value]) => {
    const heading = `--${boundary}\r\nContent-Disposition: form-data; name=${quote(name)}`;
    if (typeof value === 'string')
      return `${heading}\r\n\r\n${value.replace(/\r?\n|\r/g, '\r\n')}\r\n`;
    const type = `Content-Type: ${value.type || 'application/octet-stream'}`;
    return [`${heading}; filename=${quote(value.name)}\r\n${type}\r\n\r\n`, value, '\r\n'];
  });
  return new Blob([...parts, `--${boundary}--\r\n`], {
    type: `multipart/form-data; boundary=${boundary}`,
  });
}

/** @type {(bytes: Uint8Array, boundary: string) => FormData} */
const parseMultipart = (bytes, boundary) => {
  const form = new FormData();
  for (const part of `\r\n${decode(bytes, 'latin1')}`.split(`\r\n--${boundary}`).slice(1, -1)) {
    const split = part.indexOf('\r\n\r\n');
    const head = decode(encode(part.slice(0, split), 'latin1'));
    const content = encode(part.slice(split + 4), 'latin1');
    const [name, fileName] = [/; name="(.*?)"/, /; filename="(.*?)"/].map((pattern) =>
      pattern.exec(head)?.[1].replace(/%(?:22|0A|0D)/g, decodeURIComponent),
    );
    if (split < 0 || name === undefined) throw new TypeError('Failed to parse body as FormData.');
    const type = /^content-type: *(.*)/im.exec(head)?.[1] ?? 'text/plain';
    form.append(
      name,
      fileName === undefined ? decode(content) : new File([content], fileName, { type }),
    );
  }
  return form;
};

/** @type {(content: any) => [stream: ReadableStream, type?: string]} */
const extract = (content) => {
  if (content instanceof ReadableStream) return [content];
  if (content instanceof FormData) content = multipart(content);
  if (content instanceof Blob)
    return [streamOfBytes(new Uint8Array(contentsOf(content))), content.type];
  if (content[Symbol.asyncIterator]) return [ReadableStream.from(content)];
  const bytes = bytesOf(content);
  if (bytes) return [streamOfBytes(bytes.slice())];
  const type =
    content instanceof URLSearchParams ? 'application/x-www-form-urlencoded' : 'text/plain';
  return [streamOfBytes(encode(String(content))), `${type};charset=UTF-8`];
};

/**
 * Leaves the owner one branch of its body, and gives the other.
 * @type {(owner: Body) => ReadableStream | null}
 */
export let splitBody;

export class Body {
  /** @type {ReadableStream | null} */
  #stream = null;
  /** @type {Headers} */
  #headers;

  static {
    splitBody = (owner) => {
      if (owner.bodyUsed || owner.body?.locked) {
        throw new TypeError(`${owner.constructor.name}.clone: Body has already been consumed.`);
      }
      const [own = null, other = null] = owner.#stream?.tee() ?? [];
      owner.#stream = own;
      return other;
    };
  }

  /**
   * @param {unknown} content
   * @param {unknown} headers
   */
  constructor(content, headers) {
    this.#headers = new Headers(headers);
    if (content === undefined || content === null) return;
    const [stream, type] = extract(content);
    this.#stream = stream;
    if (type && !this.#headers.has('content-type')) this.#headers.set('content-type', type);
  }

  get headers() {
    return this.#headers;
  }

  get body() {
    return this.#stream;
  }

  get bodyUsed() {
    return this.#stream !== null && sourceOf(this.#stream).isDisturbed;
  }

  async bytes() {
    if (this.bodyUsed || this.#stream?.locked)
      throw new TypeError('Body is unusable: Body has already been read');
    const chunks = await Array.fromAsync(this.#stream ?? [], (it) =>
      typeof it === 'string' ? encode(it) : it,
    );
    return new Uint8Array(concat(chunks).buffer);
  }

  async arrayBuffer() {
    return (await this.bytes()).buffer;
  }

  async text() {
    return new TextDecoder().decode(await this.bytes());
  }

  async json() {
    return JSON.parse(await this.text());
  }

  async blob() {
    return new Blob([await this.bytes()], { type: this.#headers.get('content-type') ?? '' });
  }

  async formData() {
    const type = this.#headers.get('content-type') ?? '';
    const boundary = /^multipart\/form-data;.*boundary="?([^";]+)/i.exec(type)?.[1];
    if (boundary) return parseMultipart(await this.bytes(), boundary);
    if (!/^application\/x-www-form-urlencoded/i.test(type)) {
      throw new TypeError(
        'Content-Type was not one of "multipart/form-data" or "application/x-www-form-urlencoded".',
      );
    }
    const form = new FormData();
    for (const [name, value] of new URLSearchParams(await this.text())) form.append(name, value);
    return form;
  }
}
