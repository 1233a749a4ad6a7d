// The list of operations.
import { get } from './api.js';
import { h } from './dom.js';
import { number, took } from './format.js';
import { href, operationHref } from './route.js';
import { ago, badge, code, empty, field, filters, heading, link, pageSize, pager, select, stateBar, stateOptions, table } from './widgets.js';

export const partStates = ['succeeded', 'running', 'failed', 'skipped', 'cancelled', 'pending'];

export const underWay = (op) => op.state === 'running' || op.state === 'paused';

export function progress({ counts }) {
  const all = Object.values(counts).reduce((sum, n) => sum + n, 0);
  return h('div.progress', stateBar(counts, partStates), h('span.amount', `${number(counts.succeeded ?? 0)} / ${number(all)}`));
}

export const operations = {
  title: () => 'Operations',
  load: ({ params }, signal) => get('dashboard/operations', params, signal),
  period: (page) => (page.items.some(underWay) ? 1000 : 3000),
  head: ({ params }) => heading('Operations',
    filters(field('State', select('state', params.state, stateOptions(['running', 'paused', 'succeeded', 'failed', 'cancelled']))))),
  body(page, { params }) {
    if (page.total === 0) {
      return params.state ? empty(`No operation is in the state ${params.state}.`, link(href('operations'), 'Show all'))
        : empty('Nothing has been changed yet.', 'Each retag or move is listed here as it runs, whether it starts on this page or with ', code('attrctl'), '.');
    }
    return h('section.panel', table('Operations', [
      ['Operation', (op) => [link(operationHref(op.id), op.summary), h('small', op.id, op.request.reason && ` · ${op.request.reason}`)], 'name'],
      ['State', (op) => badge(op.state)],
      ['Nodes done', progress, 'use'],
      ['By', (op) => op.by, 'minor'],
      ['Started', (op) => ago(op.created), 'minor number'],
      ['Took', (op) => took(op.created, op.finished), 'minor number'],
    ], page.items, (op) => op.id), pager('operations', page, pageSize));
  },
};
