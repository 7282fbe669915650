// The errors that streams raise.

import { codedError, invalidType } from '../../errors.js';

export const calledTwice = () =>
  codedError(Error, 'ERR_MULTIPLE_CALLBACK', 'Callback called multiple times');

export const prematureClose = () =>
  codedError(Error, 'ERR_STREAM_PREMATURE_CLOSE', 'Premature close');

export const nullChunk = () =>
  codedError(TypeError, 'ERR_STREAM_NULL_VALUES', 'May not write null values to stream');

/** @param {string} method */
export const notImplemented = (method) =>
  codedError(Error, 'ERR_METHOD_NOT_IMPLEMENTED', `The ${method}() method is not implemented`);

/** @param {string} method */
export const alreadyDestroyed = (method) =>
  codedError(Error, 'ERR_STREAM_DESTROYED', `Cannot call ${method} after a stream was destroyed`);

/** @param {unknown} chunk */
export const invalidChunk = (chunk) =>
  invalidType('chunk', 'of type string or an instance of Buffer, TypedArray, or DataView', chunk);
