// The nodes that an admin has picked. They stay picked across pages and filters.
import { get, queryString } from './api.js';
import { changeButtons } from './changes.js';
import { h, redraw } from './dom.js';
import { counted, number } from './format.js';
import { prose } from './prose.js';
import { current } from './route.js';
import { button, notice } from './widgets.js';

export const selection = new Set();
let trouble = '';

function pick(names, on) {
  for (const name of names) selection[on ? 'add' : 'delete'](name);
  trouble = '';
  redraw();
}

function checkbox(label, names, choose) {
  const picked = names.filter((name) => selection.has(name)).length;
  return h('input', {
    type: 'checkbox', 'aria-label': label, checked: picked === names.length, indeterminate: picked > 0 && picked < names.length,
    onchange: (event) => choose(event.target.checked),
    // The buttons may be a hundred and fifty stops of Tab away.
    title: 'Space selects. Enter goes to the buttons.',
    onkeyup: ({ key }) => {
      if (key === 'Enter') document.querySelector('.selection button')?.focus();
    },
  });
}

export const nodeCheckbox = (name) => checkbox(`Select ${name}`, [name], (on) => pick([name], on));

const managedNames = (rows) => rows.items.filter((n) => n.state !== 'unmanaged').map((n) => n.name);

// A filter that was typed takes effect as its field is left, which is just before a click
// lands. The rows are then still those of the filter before, so the server is asked.
async function readFiltered(path, use) {
  try {
    use(await get(path, current().params));
  } catch (error) {
    trouble = error.message;
    redraw();
  }
}

// filter is the one that the rows answer.
export const pageCheckbox = (rows, filter) => checkbox('Select this page', managedNames(rows), (on) => {
  if (queryString(filter) === queryString(current().params)) pick(managedNames(rows), on);
  else readFiltered('dashboard/fleet', (fleet) => pick(managedNames(fleet.rows), on));
});

const pickMatching = () => readFiltered('dashboard/names', (names) => {
  selection.clear();
  pick(names, true);
});

export function selectionBar(rows) {
  const names = [...selection];
  const hidden = names.length - rows.items.filter((n) => selection.has(n.name)).length;
  const clear = () => pick(names, false);
  return names.length > 0 && h('div.selection', { role: 'group', 'aria-label': 'Selected nodes' },
    h('strong', { role: 'status' }, `${counted(names.length, 'node')} selected`, hidden > 0 && h('span.muted', `, ${number(hidden)} not on this page`)),
    changeButtons(names, clear),
    rows.total > rows.items.length && button(`Select all ${number(rows.total)}`, pickMatching, { class: 'inline' }),
    button('Clear', clear, { class: 'inline' }),
    trouble && notice('bad', prose(trouble)));
}
