// The list of operations.
import { get } from './api.js';
import { h } from './dom.js';
import { number, took } from './format.js';
import { href, nodeHref, operationHref } from './route.js';
import { ago, badge, code, empty, field, filters, heading, input, link, muted, pageSize, pager, select, stateBar, stateOptions, table } from './widgets.js';

export const changeStates = ['succeeded', 'running', 'failed', 'skipped', 'cancelled', 'pending'];

export const underWay = (op) => op.state === 'running' || op.state === 'paused';

const shownNodes = 3;

const nodeCount = ({ counts }) => Object.values(counts).reduce((sum, n) => sum + n, 0);

export const progress = (op) => h('div.progress', stateBar(op.counts, changeStates), h('span.amount', `${number(op.counts.succeeded ?? 0)} / ${number(nodeCount(op))}`));

export function undoState(undo) {
  if (underWay(undo)) return 'being undone';
  return undo.state === 'succeeded' ? 'undone' : 'partly undone';
}

export const stateBadges = (op) => [badge(op.state), op.undo && badge(undoState(op.undo))];

function firstNodes(op) {
  const shown = op.node_names?.slice(0, shownNodes) ?? [];
  const rest = nodeCount(op) - shown.length;
  return h('span.chips.names', shown.map((name) => link(nodeHref(name), name)),
    rest > 0 && link(operationHref(op.id), muted(`${number(rest)} more`)), shown.length === 0 && muted('none'));
}

export const operationTable = (ops) => table('Operations', [
  ['Operation', (op) => [link(operationHref(op.id), op.summary), h('small', op.id, op.request.reason && ` · ${op.request.reason}`)], 'name'],
  ['State', (op) => h('span.chips', stateBadges(op))],
  ['Nodes', firstNodes],
  ['Nodes done', progress, 'use'],
  ['By', (op) => op.by],
  ['Started', (op) => ago(op.created), 'number'],
  ['Took', (op) => took(op.created, op.finished), 'number'],
], ops, (op) => op.id);

export const operations = {
  title: () => 'Operations',
  load: ({ params }, signal) => get('dashboard/operations', params, signal),
  period: (page) => (page.items.some(underWay) ? 1000 : 3000),
  head: ({ params }) => heading('Operations', filters(
    field('Node', input('node', params.node)),
    field('State', select('state', params.state, stateOptions(['running', 'paused', 'succeeded', 'failed', 'cancelled']))))),
  body(page, { params }) {
    if (page.total > 0) return h('section.panel', operationTable(page.items), pager('operations', page, pageSize));
    return params.state || params.node ? empty('No operation matches.', link(href('operations'), 'Show all'))
      : empty('Nothing has been changed yet.', 'Each change is listed here as it runs, whether it starts on this page or with ', code('attrctl'), '.');
  },
};
