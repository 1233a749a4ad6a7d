// The nodes that an admin has picked. They stay picked across pages and filters.
import { get } from './api.js';
import { move, retag } from './changes.js';
import { h, redraw } from './dom.js';
import { counted, number } from './format.js';
import { button, notice } from './widgets.js';

export const selection = new Set();
let trouble = '';

function pick(names, on) {
  for (const name of names) selection[on ? 'add' : 'delete'](name);
  trouble = '';
  redraw();
}

export function checkbox(label, names) {
  const picked = names.filter((name) => selection.has(name)).length;
  return h('input', {
    type: 'checkbox', 'aria-label': label, checked: picked === names.length, indeterminate: picked > 0 && picked < names.length,
    onchange: (event) => pick(names, event.target.checked),
    // The buttons may be a hundred and fifty stops of Tab away.
    title: 'Space selects. Enter goes to Retag and Move.',
    onkeyup: ({ key }) => {
      if (key === 'Enter') document.querySelector('.selection button')?.focus();
    },
  });
}

async function pickMatching(filter) {
  try {
    const names = await get('dashboard/names', filter);
    selection.clear();
    pick(names, true);
  } catch (error) {
    trouble = error.message;
    redraw();
  }
}

export function selectionBar({ rows }, filter) {
  const names = [...selection];
  const hidden = names.length - rows.items.filter((n) => selection.has(n.name)).length;
  const clear = () => pick(names, false);
  return names.length > 0 && h('div.selection', { role: 'group', 'aria-label': 'Selected nodes' },
    h('strong', { role: 'status' }, `${counted(names.length, 'node')} selected`, hidden > 0 && h('span.muted', `, ${number(hidden)} not on this page`)),
    button('Retag…', () => retag(names, clear), { class: 'primary' }),
    button('Move…', () => move(names, clear), { class: 'primary' }),
    rows.total > rows.items.length && button(`Select all ${number(rows.total)}`, () => pickMatching(filter)),
    button('Clear', clear),
    trouble && notice('bad', trouble));
}
