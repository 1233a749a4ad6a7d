// The fleet: its sum, its sub-clusters and its nodes.
import { get, isAdmin } from './api.js';
import { h } from './dom.js';
import { counted, cpus, memory, number, poolName } from './format.js';
import { nextStep } from './next.js';
import { nodeStates, pools } from './pools.js';
import { prose, warning } from './prose.js';
import { amended, fleetHref, href, nodeHref, poolHref } from './route.js';
import { nodeCheckbox, pageCheckbox, selectionBar } from './selection.js';
import {
  badge, code, empty, few, field, filters, heading, input, link, meter, muted, notice, pageSize, pager, select, stateOptions, table, totals,
} from './widgets.js';

const shownAttributes = 5;

export const fleet = {
  title: () => 'Fleet',
  load: ({ params }, signal) => get('dashboard/fleet', params, signal),
  period: (data) => (data.enrolled + data.unmanaged > 1000 ? 5000 : 2000),
  head: ({ params }) => heading('Fleet', filters(
    field('Selector', input('selector', params.selector, { placeholder: 'os=linux,rack in (a,b)', class: 'wide' })),
    field('Name', input('find', params.find, { placeholder: 'node or sub-cluster' })),
    field('State', select('state', params.state, stateOptions(nodeStates))))),
  body(data, { params }) {
    if (data.enrolled + data.unmanaged === 0) {
      return [warning(data.doubt), waiting(data.waiting), empty('No node has enrolled yet.', 'Run ', code('nodeagent run'), ' beside each Mesos agent, with this server’s ', code('join.token'), '. Nodes appear here as they join.')];
    }
    return [
      warning(data.doubt), waiting(data.waiting), sums(data),
      data.enrolled + data.subclusters.length > 0 && pools(data.pools, params, narrowTo), nodes(data, params),
    ];
  },
};

const narrowTo = (c, chosen) => amended({ subcluster: !chosen && c?.name, free: !chosen && !c && 1, offset: 0 });

const waiting = ({ items, total }) => total > 0 && notice('warn', h('strong', `${counted(total, 'host')} waiting for approval`),
  h('ul', items.map((w) => h('li', `${w.name}: `, prose(w.reason), '. Its code is ', code(w.code), '. ', isAdmin() && nextStep(w.next)))),
  total > items.length && link(href('', { kind: 'node_waiting' }), 'Show them all'));

function sums({ nodes, enrolled, unmanaged, states, use, subclusters, shortfall }) {
  const known = enrolled + unmanaged;
  const percent = (used, all) => (all > 0 ? `${Math.round((100 * used) / all)}%` : '–');
  const amiss = nodeStates.filter((state) => state !== 'ready' && states?.[state]);
  return totals(
    [nodes < known ? `Nodes, of ${number(known)}` : 'Nodes', number(nodes),
      amiss.length > 0 ? amiss.map((state) => link(amended({ state, offset: 0, pools: 0 }), badge(state, `${number(states[state])} ${state}`))) : nodes > 0 && muted('all ready')],
    ['Sub-clusters', number(subclusters.length), shortfall > 0 && badge('unready', `short by ${number(shortfall)}`)],
    ['CPUs in use', percent(use.used_cpus, use.cpus), muted(cpus(use))],
    ['Memory in use', percent(use.used_mem, use.mem), muted(memory(use))],
    ['Tasks', number(use.tasks)]);
}

// A node that is ready for a change, but takes no tasks, is not called ready.
export function nodeBadges(n) {
  const out = n.cordon ? 'cordoned' : n.state === 'ready' && n.no_offers && 'no offers';
  return [!(out && n.state === 'ready') && badge(n.state), out && badge(out)];
}

function attributes(node) {
  // The one that names its sub-cluster has a column of its own.
  const all = Object.entries(node.attributes ?? {}).filter(([name, value]) => value !== node.subcluster || node.layers?.[name] !== 'subcluster');
  return h('div.chips', few(all, shownAttributes, ([name, value]) => h('span.chip', muted(name, '='), value)));
}

function nodes(data, params) {
  const { rows } = data;
  const managed = (n) => n.state !== 'unmanaged';
  const narrowed = params.subcluster || params.free;
  return h('section.panel',
    h('h2', narrowed ? `Nodes in ${params.subcluster || 'the free pool'}` : 'Nodes', muted(number(rows.total)),
      data.chosen?.subcluster && link(poolHref(params.subcluster), `Open ${params.subcluster}`),
      narrowed && link(amended({ subcluster: '', free: '', offset: 0 }), 'Show all')),
    narrowed && (data.chosen ? data.chosen.subcluster?.problems?.map(warning) : notice('warn', `There is no sub-cluster called ${params.subcluster}.`)),
    rows.total === 0 ? empty('No node matches.', link(fleetHref(), 'Clear the filters')) : table('Nodes', [
      isAdmin() && rows.items.some(managed) && [pageCheckbox(rows, params), (n) => managed(n) && nodeCheckbox(n.name), 'pick'],
      ['Node', (n) => link(nodeHref(n.name), n.name), 'name'],
      ['State', (n) => h('span.chips', nodeBadges(n))],
      ['Sub-cluster', (n) => (managed(n) ? h('a', { href: poolHref(n.subcluster), class: !n.subcluster && 'muted' }, poolName(n.subcluster)) : muted('–'))],
      ['Role', (n) => n.role?.name ?? muted('–')],
      ['Attributes', attributes, 'long'],
      ['CPUs', (n) => meter('', n.use.used_cpus, n.use.cpus, cpus(n.use)), 'use'],
      ['Memory', (n) => meter('', n.use.used_mem, n.use.mem, memory(n.use)), 'use'],
      ['Tasks', (n) => n.tasks, 'number'],
    ], rows.items, (n) => n.name),
    pager('nodes', rows, pageSize),
    isAdmin() && selectionBar(rows));
}
