// A task's records, with every digit and all of their text.
import { h } from './dom.js';
import { exact, instant } from './precise.js';
import { amended, go } from './route.js';
import { muted, pageButton, panel, table } from './widgets.js';

// JSON has null for NaN and the infinities.
const valueText = (v) => (v === null ? 'not finite' : exact(v));

const pairs = (entries) => h('span.pairs', entries.map(([name, text]) => h('span', muted(name), ' ', h('span.value', text))));

// values shows the first few, if it is given a limit.
export function values(record, limit = Infinity) {
  const all = Object.entries(record.values).map(([name, v]) => [name, valueText(v)]);
  return all.length > 0 && pairs(all.length > limit ? [...all.slice(0, limit), [`and ${all.length - limit} more`]] : all);
}

export const texts = (labels = {}) => Object.keys(labels).length > 0 && pairs(Object.entries(labels));

// recordsTable has a column for the file only if there are several.
export const recordsTable = (label, records) => h('div.records', table(label, [
  ['Time', ({ time }) => h('time', { datetime: time, title: time }, instant(time, 3)), 'name'],
  records.some(({ file }) => file !== records[0].file) && ['File', (r) => r.file, 'long'],
  ['Values', values, 'long'],
  ['Text', (r) => texts(r.labels), 'long'],
], records));

export function recordsPanel({ records, older }, { before }) {
  const step = (text, possible, to) => pageButton(text, possible, () => go(amended({ before: to })));
  return panel(['Records', muted(before ? 'older ones' : 'the latest first')],
    records.length > 0 ? recordsTable('Records', records) : h('p.muted', 'None, in this time.'),
    (older || before) && h('nav.pager', { 'aria-label': 'Pages of records' }, step('Latest', before, ''), step('Older', older, older)));
}
