// Tells the person things, and asks them.

import { byId, h } from './dom.js';

/**
 * @param {string} message
 * @param {boolean} isError
 */
export function toast(message, isError = false) {
  const line = h('p', { className: isError ? 'bad' : '' }, message);
  byId('toasts').append(line);
  setTimeout(() => line.remove(), isError ? 9000 : 3000);
}

/**
 * For something that the person asked for, and so must hear of if it fails.
 * @param {() => Promise<unknown>} action
 */
export function reporting(action) {
  return () => action().catch((error) => error.name === 'AbortError' || toast(error.message, true));
}

/**
 * @param {string} label
 * @param {string} subject What it acts on, for those who cannot see its row.
 * @param {() => Promise<unknown>} action
 */
export function rowButton(label, subject, action) {
  return h('button', { className: 'plain', ariaLabel: `${label} ${subject}`, onclick: reporting(action) }, label);
}

/**
 * @param {string} verb
 * @param {string} subject
 * @param {string} consequence
 */
export async function isConfirmed(verb, subject, consequence) {
  byId('confirm-title').textContent = `${verb} ${subject}?`;
  byId('confirm-text').textContent = consequence;
  byId('confirm-yes').textContent = verb;
  return (await show('confirm')) === 'yes';
}

/** @param {boolean} wasRefused */
export async function askForKey(wasRefused) {
  const input = byId('key', HTMLInputElement);
  byId('sign-in-note').textContent = wasRefused ? 'That key is not one of this server’s.' : 'It is kept until you close this tab.';
  await show('sign-in');
  const key = input.value.trim();
  input.value = '';
  return key;
}

/**
 * @param {string} id
 * @returns {Promise<string>} The value of the button that closed it.
 */
export function show(id) {
  const dialog = byId(id, HTMLDialogElement);
  dialog.returnValue = '';
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener('close', () => resolve(dialog.returnValue), { once: true }));
}
