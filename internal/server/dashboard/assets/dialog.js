// The page's one modal dialog. The browser keeps the focus inside it, closes it
// on Escape, and gives the focus back.
import { h, patch } from './dom.js';
import { prose } from './prose.js';
import { button, focusView, notice } from './widgets.js';

const dialog = document.querySelector('dialog');
let latest;

// The control that opened it may have gone meanwhile.
dialog.addEventListener('close', () => dialog.open || document.activeElement.closest('#app') || focusView());

export function closeDialog() {
  dialog.close();
  patch(dialog);
}

export const isDialogOpen = () => dialog.open;

// A Dialog opens at once, in place of any other.
export class Dialog {
  #step;

  constructor() {
    latest = this;
    patch(dialog);
    dialog.showModal();
  }

  get open() {
    return latest === this && dialog.open;
  }

  // Each step has a key, and starts with the focus on what it marks with autofocus.
  // The trouble stands outside the body, which may be scrolled to anywhere.
  draw({ key = '', title, body, trouble, buttons, submit }) {
    if (!this.open) return;
    const onsubmit = (event) => {
      event.preventDefault();
      submit?.(event.currentTarget);
    };
    patch(dialog, h('form', { key, onsubmit },
      h('h2', { id: 'dialog-title' }, title), body && h('div.body', body), trouble && notice('bad', prose(trouble)), h('div.buttons', buttons)));
    if (this.#step !== key || !dialog.contains(document.activeElement)) dialog.querySelector('[autofocus]').focus();
    this.#step = key;
  }
}

export function showError(title, trouble) {
  new Dialog().draw({ title, trouble, buttons: button('Close', closeDialog, { autofocus: true }) });
}
