// A sub-cluster's size and demand over time.
import { get } from './api.js';
import { chart } from './chart.js';
import { h } from './dom.js';
import { moment } from './format.js';
import { field, filters, muted, select } from './widgets.js';

const windows = [['', '15 minutes'], ['3h', '3 hours'], ['24h', '24 hours'], ['7d', '7 days']];

export const loadHistory = (name, params, signal) => get(`dashboard/history/${encodeURIComponent(name)}`, { window: params.window || '15m' }, signal);

// Each chart has a title, and its lines as [name, colour, the value in a sample, dashed].
const supply = (of) => [['capacity', 2, (s) => of(s).capacity], ['allocated', 0, (s) => of(s).used], ['waiting', 1, (s) => of(s).waiting, true]];
const inGB = ({ capacity, used, waiting }) => ({ capacity: capacity / 1024, used: used / 1024, waiting: waiting / 1024 });
const charts = [
  ['Nodes', [['in service', 2, (s) => s.ready], ['wanted', 1, (s) => s.wanted, true]]],
  ['CPUs', supply((s) => s.cpus)],
  ['Memory, in GB', supply((s) => inGB(s.mem))],
];

export function history({ since, start, step, samples }, params) {
  const line = ([name, colour, value, dashed]) => ({ name, colour, dashed, points: samples.map((sample) => sample && value(sample)) });
  return h('section.history',
    h('div.heading', h('h2', 'Size and demand'),
      muted('the highest in each step', new Date(since) > start && `, kept since ${moment(since)}`),
      filters(field('The last', select('window', params.window, windows)))),
    samples.some(Boolean) ? h('div.charts', charts.map(([title, lines]) => chart({ title, lines: lines.map(line), start, step, stairs: true })))
      : h('p.muted', 'The first sample comes within a few seconds.'));
}
