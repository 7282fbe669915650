// Shows a guest's figure, table or value. Nothing in one can run, or load anything.

import { h } from './dom.js';

const MAX_HEIGHT = 420;
const IMAGES = ['image/png', 'image/jpeg', 'image/gif', 'image/webp'];
/** The frame's policy stops these from loading, but some could still make the browser look a name up. */
const INERT = 'script, link, meta, base, iframe, frame, object, embed, template, animate, set';
const LEADING_AWAY = ['href', 'xlink:href', 'action', 'formaction', 'ping', 'autofocus'];

/**
 * @param {Bundle} bundle
 * @returns {HTMLElement}
 */
export function showBundle(bundle) {
  const text = (/** @type {string} */ mime) => (typeof bundle[mime] === 'string' ? bundle[mime] : '');
  const alt = text('text/plain');
  const image = IMAGES.find(text);
  if (image) return h('div', {}, h('img', { src: `data:${image};base64,${text(image)}`, alt }));
  // As an image, an SVG runs no script.
  if (text('image/svg+xml')) return h('div', {}, h('img', { src: `data:image/svg+xml,${encodeURIComponent(text('image/svg+xml'))}`, alt }));

  const json = bundle['application/json'];
  const plain = h('pre', {}, text('text/markdown') || (json === undefined ? alt : JSON.stringify(json, null, 2)));
  if ('application/vnd.plotly.v1+json' in bundle) {
    return h('p', { className: 'quiet' }, 'A Plotly figure, which needs scripts. Save it with write_html(), and download that.');
  }
  return text('text/html') ? framed(text('text/html'), plain) : plain;
}

/**
 * The frame has this page's origin only so that it can be filled and measured: it may run no script.
 * @param {string} html
 * @param {HTMLElement} fallback For HTML that shows nothing without its scripts.
 */
function framed(html, fallback) {
  const frame = h('iframe', { title: 'HTML output', src: 'console/frame.html' });
  frame.sandbox.value = 'allow-same-origin';
  const holder = h('div', {}, frame);
  frame.addEventListener('load', () => {
    const page = frame.contentDocument;
    if (!page) return;
    const { body, documentElement } = page;
    page.addEventListener('keydown', (event) => {
      const isTyping = /** @type {Element} */ (event.target).tagName !== 'BODY';
      if (!isTyping && !frame.dispatchEvent(new KeyboardEvent('keydown', event))) event.preventDefault();
    });
    const parsed = page.createElement('template');
    parsed.innerHTML = html;
    parsed.content.querySelectorAll(INERT).forEach((element) => Element.prototype.remove.call(element));
    // Not the elements' own methods, which a form's fields can hide.
    for (const element of parsed.content.querySelectorAll('*')) {
      LEADING_AWAY.forEach((name) => Element.prototype.removeAttribute.call(element, name));
    }
    body.append(parsed.content);
    if (!body.innerText.trim() && !body.querySelector('img, svg, table, hr')) return holder.replaceWith(fallback);
    const styles = body.querySelectorAll('style, [style], [color], [bgcolor]');
    // Colours of its own were chosen for a white page.
    documentElement.classList.toggle('paper', [...styles].some(setsColours));
    documentElement.style.colorScheme = getComputedStyle(holder).colorScheme;
    // From nothing each time, or content that is as tall as its frame would grow for ever.
    const fit = () => {
      // Its place is kept meanwhile, so that the page does not scroll.
      holder.style.minHeight = frame.style.height;
      frame.style.height = '0';
      frame.style.height = `${Math.min(documentElement.scrollHeight, MAX_HEIGHT)}px`;
      frame.style.height = `${2 * frame.clientHeight - documentElement.clientHeight}px`;
      holder.style.minHeight = '';
    };
    let width = 0;
    new ResizeObserver(() => width !== (width = holder.clientWidth) && requestAnimationFrame(fit)).observe(holder);
    ['load', 'toggle'].forEach((change) => body.addEventListener(change, fit, { capture: true }));
    fit();
  });
  return holder;
}

/** @param {Element} element */
function setsColours(element) {
  const source = element.localName === 'style' ? element.textContent : element.outerHTML.split('>', 1)[0];
  return /color|background/i.test(source);
}

/** @param {string} scheme */
export function recolourFrames(scheme) {
  for (const frame of document.querySelectorAll('iframe')) {
    frame.contentDocument?.documentElement?.style?.setProperty('color-scheme', scheme);
  }
}
