// `stream/web`.

import { withMissing } from '../../../errors.js';
import { ByteLengthQueuingStrategy, CountQueuingStrategy } from './queuing.js';
import { ReadableStream, ReadableStreamDefaultReader } from './readable.js';
import { ReadableByteStreamController, ReadableStreamDefaultController } from './source.js';
import * as transforms from './transform.js';
import {
  WritableStream,
  WritableStreamDefaultController,
  WritableStreamDefaultWriter,
} from './writable.js';

export const webStreams = withMissing(
  {
    ...transforms,
    ByteLengthQueuingStrategy,
    CountQueuingStrategy,
    ReadableByteStreamController,
    ReadableStream,
    ReadableStreamDefaultController,
    ReadableStreamDefaultReader,
    WritableStream,
    WritableStreamDefaultController,
    WritableStreamDefaultWriter,
  },
  'stream/web',
  'ReadableStreamBYOBReader ReadableStreamBYOBRequest',
);
