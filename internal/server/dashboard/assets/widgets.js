// The pieces that views are made of.
import { h } from './dom.js';
import { duration, number, shownNames } from './format.js';
import { amended, current, go } from './route.js';

const tones = new Map(Object.entries({
  ready: 'good', succeeded: 'good', changing: 'busy', running: 'busy', keep: 'good', move: 'busy',
  drifted: 'warn', unready: 'warn', paused: 'warn', skipped: 'warn', cordoned: 'warn', wait: 'warn',
  healthy: 'good', joining: 'busy', leaving: 'busy', 'no offers': 'warn', 'not healthy': 'warn', absent: 'warn', warning: 'warn',
  unhealthy: 'bad', gone: 'bad', critical: 'bad',
  offline: 'bad', failed: 'bad', evict: 'bad', vacant: 'vacant',
}));

export const badge = (state, text = state) => h('span.badge', { class: tones.get(state) }, text);

export const link = (href, ...text) => h('a', { href }, text);

export const muted = (...text) => h('span.muted', text);

// A long line of code breaks after its punctuation, and not in a word.
const breakable = (text) => text.split(/(?<=[=:;,/])/).map((part) => [part, h('wbr')]);

export const code = (text) => h('code', typeof text === 'string' ? breakable(text) : text);

export const button = (text, onclick, props) => h('button', { type: 'button', onclick, ...props }, text);

// single makes a click handler that sits out the rest of a double click, for a
// button that may take the place of the one that was aimed at.
export const single = (act) => (event) => (event.detail > 1 ? event.preventDefault() : act?.());

export const ago = (time) => h('time', { datetime: time, title: new Date(time).toLocaleString() }, `${duration(Date.now() - new Date(time))} ago`);

export const notice = (tone, ...text) => h('div.notice', { class: tone, role: tone === 'bad' ? 'alert' : null }, text);

export const empty = (title, ...advice) => h('div.empty', h('strong', title), h('div', advice));

export const heading = (title, ...rest) => h('div.heading', h('h1', { tabindex: -1 }, title), rest);

export const focusView = () => document.querySelector('main h1[tabindex]')?.focus();

export const panel = (title, ...body) => h('section.panel', h('h2', title), body);

// facts lists [name, value] pairs, less those that have no value.
export const facts = (...pairs) => h('dl.facts', pairs.map(([name, value]) => value && h('div', h('dt', name), h('dd', value))));

// totals takes each as [name, figure, note].
export const totals = (...all) => h('dl.totals.panel', all.map(([name, value, note]) => h('div', h('dt', name), h('dd', h('strong', value), note))));

// few shows the first of some items, and the rest when they are asked for.
export const few = (items, limit, show = (item) => item) => [
  items.slice(0, limit).map(show),
  items.length > limit && h('details.rest', h('summary', `${number(items.length - limit)} more`), h('div.chips', items.slice(limit).map(show))),
];

// names is few for plain text, of which there may be thousands.
export const names = (all) => [
  all.slice(0, shownNames).join(', '),
  all.length > shownNames && [' ', h('details.rest', h('summary', `${number(all.length - shownNames)} more`), all.slice(shownNames).join(', '))],
];

export function meter(label, used, total, text) {
  const share = total > 0 ? Math.min(used / total, 1) : 0;
  return h('div.meter', label && muted(label), h('span.track', { 'aria-hidden': 'true' }, h('span', { '--share': share })), h('span.amount', text));
}

// stateBar shows how many of some nodes are in each state: a cell for each if they are few.
export function stateBar(counts, order, cells = false) {
  const present = order.filter((state) => counts?.[state]);
  const label = present.map((state) => `${number(counts[state])} ${state}`).join(', ') || 'no nodes';
  const part = (state, count) => h('span', { class: tones.get(state), '--count': count });
  return h('div.states', { role: 'img', 'aria-label': label, title: label, class: cells && 'cells' },
    present.map((state) => (cells ? Array.from({ length: counts[state] }, () => part(state, 1)) : part(state, counts[state]))));
}

// On a narrow screen, each row of a table with more columns than this, or with a long one, becomes a card.
const narrowColumns = 3;

// table takes columns as [title, cell, class]. In a card, a cell of the class 'long' has a line to itself.
export function table(label, columns, rows, key = () => null) {
  columns = columns.filter(Boolean);
  const cards = columns.length > narrowColumns || columns.some(([, , style]) => style === 'long');
  const cellOf = (row) => ([title, cell, style]) => h('td', { class: style, 'data-label': typeof title === 'string' && title }, cell(row));
  return h('div.scroll', h('table', { 'aria-label': label, class: cards && 'cards' },
    h('thead', h('tr', columns.map(([title, , style]) => h('th', { scope: 'col', class: style }, title)))),
    h('tbody', rows.map((row) => h('tr', { key: key(row) }, columns.map(cellOf(row)))))));
}

// A pageButton is never disabled outright, which would drop the focus.
export const pageButton = (text, possible, turn) => button(text, () => possible && turn(), { 'aria-disabled': String(!possible) });

// pager steps through a page's list.
export function pager(label, { items, offset, total }, size, turn = (to) => go(amended({ offset: to }))) {
  return total > items.length && h('nav.pager', { 'aria-label': `Pages of ${label}` },
    muted(`${number(offset + 1)}–${number(offset + items.length)} of ${number(total)} ${label}`),
    pageButton('Previous', offset > 0, () => turn(Math.max(offset - size, 0))),
    pageButton('Next', offset + size < total, () => turn(offset + size)));
}

export const pageSize = 50;

// pageOf cuts a list that the server sends whole.
export function pageOf(all, offset, size = pageSize) {
  offset = offset > 0 && offset < all.length ? Number(offset) : 0;
  return { items: all.slice(offset, offset + size), offset, total: all.length };
}

// listPanel shows a list that the server sends whole. Its page is in the address, under its title.
export function listPanel(title, none, columns, rows = [], key = undefined) {
  const page = pageOf(rows, current().params[title]);
  return panel([title, rows.length > 0 && muted(number(rows.length))],
    rows.length > 0 ? table(title, columns, page.items, key) : h('p.muted', none),
    pager(title.toLowerCase(), page, pageSize, (to) => go(amended({ [title]: to }))));
}

// intro opens a form that has no field of its own to take the focus.
export const intro = (...text) => h('p', { tabindex: -1, autofocus: true }, text);

export const choice = (props, name, text) => h('label.choice', { class: props.type }, h('input', props), h('strong', name), h('span.muted', text));

export const field = (label, control, help) => h('label.field', h('span', label), control, help && h('small', help));

export const input = (name, value, props) => h('input', { name, value, autocomplete: 'off', autocapitalize: 'off', spellcheck: 'false', ...props });

// select takes options as [value, text].
export const select = (name, value, options, props) => h('select', { name, value: value ?? '', ...props }, options.map(([v, text]) => h('option', { key: v, value: v }, text)));

export const stateOptions = (states) => [['', 'Any'], ...states.map((state) => [state, state])];

export const valuesOf = (form) => Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, value.trim()]));

// filters puts its fields into the address, and goes back to the first page.
export function filters(...fields) {
  const apply = (event) => {
    event.preventDefault();
    go(amended({ ...valuesOf(event.currentTarget), offset: 0, pools: 0 }));
  };
  return h('form.filters', { role: 'search', onsubmit: apply, onchange: apply }, fields, h('button', { hidden: true }));
}
