// The way to an act that has no plan: one dialog, which says what the act does.
import { session } from './api.js';
import { Dialog, closeDialog, showError } from './dialog.js';
import { h } from './dom.js';
import { button, single, valuesOf } from './widgets.js';

export const announceChange = () => dispatchEvent(new Event('changed'));

// ask shows body(values, redraw), and on yes calls send(values). A refusal leaves the form as it was.
export function ask({ title, body, yes, send, danger = () => true, values = {} }) {
  const dialog = new Dialog();
  let busy = false;

  async function submit(form) {
    if (busy) return;
    busy = true;
    draw();
    try {
      await send(valuesOf(form));
      if (dialog.open) closeDialog();
    } catch (error) {
      busy = false;
      if (dialog.open) draw(error);
      else if (session.token) showError(title, error.message);
    }
    announceChange();
  }

  function draw(error) {
    const oninput = (event) => {
      values = Object.fromEntries(new FormData(event.target.form));
      draw();
    };
    dialog.draw({
      title, submit, trouble: error?.message, body: h('div.fields', { oninput }, body(values, draw)),
      buttons: [
        button('Leave it', closeDialog, { autofocus: true }),
        h('button', { class: danger(values) ? 'danger' : 'primary', 'aria-disabled': String(busy), onclick: single() }, yes),
      ],
    });
  }

  draw();
}
