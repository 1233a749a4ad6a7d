// The first view: all that needs attention, worst first.
import { freeze } from './admin.js';
import { get, isAdmin, session } from './api.js';
import { h } from './dom.js';
import { counted, number } from './format.js';
import { nextStep } from './next.js';
import { operationTable } from './operations.js';
import { poolCards } from './pools.js';
import { prose } from './prose.js';
import { amended, fleetHref, href, nodeHref, poolHref } from './route.js';
import { ago, badge, button, heading, link, muted, notice, pageSize, pager, panel, totals } from './widgets.js';

const shownOperations = 5;

export const status = {
  title: () => 'Status',
  async load({ params }, signal) {
    const [found, fleet, operations] = await Promise.all([
      get('dashboard/status', params, signal), get('dashboard/fleet', {}, signal), get('dashboard/operations', {}, signal),
    ]);
    return { ...found, pools: fleet.pools, latest: operations.items.slice(0, shownOperations) };
  },
  period: ({ nodes }) => (nodes > 1000 ? 5000 : 2000),
  head: () => heading('Status', isAdmin() && h('div.actions',
    button(session.frozen ? 'Lift the freeze…' : 'Freeze…', () => freeze(!session.frozen)))),
  body(s, { params }) {
    const isNote = ({ items }) => items[0].severity === 'note';
    return [
      s.ok && notice('good', h('strong', 'Nothing needs attention.')),
      findings('Needs attention', s.kinds.filter((kind) => !isNote(kind)), params),
      sums(s),
      findings('Worth knowing', s.kinds.filter(isNote), params),
      s.subclusters > 0 && h('section', { 'aria-label': 'Sub-clusters' }, poolCards(s.pools.items, {}, (c) => poolHref(c?.name))),
      s.latest.length > 0 && panel(['Latest operations', link(href('operations'), 'Show all')], operationTable(s.latest)),
    ];
  },
};

const sums = (s) => totals(
  [link(fleetHref(), 'Nodes in service'), number(s.in_service), muted(`of ${number(s.nodes)}`)],
  [link(href('jobs'), 'Tasks'), number(s.tasks), muted(`of ${counted(s.frameworks, 'framework')}`)],
  [link(href('operations'), 'Operations under way'), number(s.operations)],
  ['Master read', s.master_read ? ago(s.master_read) : 'never']);

function findings(title, kinds, params) {
  const total = kinds.reduce((sum, kind) => sum + kind.total, 0);
  return total > 0 && panel([title, muted(number(total))], kinds.map((page) => {
    const [{ kind }] = page.items;
    const rest = page.total - page.items.length;
    return h('div.kind', { key: kind },
      h('ul.findings', page.items.map(finding)),
      kind === params.kind ? pager('items', page, pageSize) : rest > 0 && link(amended({ kind, offset: 0 }), `Show ${number(rest)} more like these`));
  }));
}

// A host that waits for approval is not yet the node of its name.
const isAboutNode = (kind) => kind.startsWith('node_') && kind !== 'node_waiting';

const finding = ({ severity, kind, subject, cause, next }) => h('li', { key: `${subject} ${next}` },
  badge(severity),
  h('p', h('strong', isAboutNode(kind) ? link(nodeHref(subject), subject) : subject), ': ', prose(cause)),
  nextStep(next));
