// The page's one modal dialog. The browser keeps the focus inside it, closes it
// on Escape, and gives the focus back.
import { h, patch } from './dom.js';
import { button, notice } from './widgets.js';

const dialog = document.querySelector('dialog');
let opened = new AbortController();

export function closeDialog() {
  dialog.close();
  patch(dialog);
}

// openDialog returns a function that draws the dialog, until it has closed.
// Each step has a key, and starts with the focus on what it marks with autofocus.
export function openDialog() {
  opened.abort();
  const { signal } = (opened = new AbortController());
  let step;
  patch(dialog);
  dialog.showModal();
  return ({ key = '', title, body, buttons, submit }) => {
    if (signal.aborted || !dialog.open) return;
    const onsubmit = (event) => {
      event.preventDefault();
      submit?.(event.currentTarget);
    };
    patch(dialog, h('form', { key, onsubmit }, h('h2', { id: 'dialog-title' }, title), h('div.body', body), h('div.buttons', buttons)));
    if (step !== key || !dialog.contains(document.activeElement)) dialog.querySelector('[autofocus]').focus();
    step = key;
  };
}

export const isDialogOpen = () => dialog.open;

export function showError(title, error) {
  openDialog()({ title, body: notice('bad', error.message), buttons: button('Close', closeDialog, { autofocus: true }) });
}

// ask does something that cannot be taken back, once the user has agreed.
export function ask(title, text, yes, act) {
  const draw = openDialog();
  const show = (error) => draw({
    title,
    body: [h('p', text), error && notice('bad', error.message)],
    buttons: [button('Leave it', closeDialog, { autofocus: true }), h('button.danger', yes)],
    submit: () => act().then(closeDialog, show),
  });
  show();
}
