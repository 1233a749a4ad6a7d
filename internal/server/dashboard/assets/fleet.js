// The fleet: its sum, its sub-clusters and its nodes.
import { get, isAdmin } from './api.js';
import { h } from './dom.js';
import { counted, cpus, memory, number, poolName } from './format.js';
import { nodeStates, poolDetail, pools } from './pools.js';
import { amended, href, nodeHref, poolHref } from './route.js';
import { checkbox, selectionBar } from './selection.js';
import { badge, code, empty, field, filters, heading, input, link, meter, muted, notice, pageSize, pager, select, stateOptions, table } from './widgets.js';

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
      return [waiting(data.waiting), empty('No node has enrolled yet.', 'Run ', code('nodeagent run'), ' beside each Mesos agent, with this server’s ', code('join.token'), '. Nodes appear here as they join.')];
    }
    return [waiting(data.waiting), totals(data), data.enrolled + data.subclusters.length > 0 && pools(data.pools, params), nodes(data, params)];
  },
};

const waiting = ({ items, total }) => total > 0 && notice('warn', h('strong', `${counted(total, 'host')} waiting for approval`),
  h('ul', items.map((w) => h('li', `${w.name}: ${w.reason}. If it is the right host: `, code(w.next)))),
  total > items.length && [code('attrctl nodes'), ' lists the rest.']);

function totals({ nodes, enrolled, unmanaged, states, use, subclusters, shortfall }) {
  const known = enrolled + unmanaged;
  const total = (name, value, note) => h('div', h('dt', name), h('dd', h('strong', value), note));
  const percent = (used, all) => (all > 0 ? `${Math.round((100 * used) / all)}%` : '–');
  const amiss = nodeStates.filter((state) => state !== 'ready' && states?.[state]);
  return h('dl.totals.panel',
    total(nodes < known ? `Nodes, of ${number(known)}` : 'Nodes', number(nodes),
      amiss.length > 0 ? amiss.map((state) => link(amended({ state, offset: 0, pools: 0 }), badge(state, `${number(states[state])} ${state}`))) : nodes > 0 && muted('all ready')),
    total('Sub-clusters', number(subclusters.length), shortfall > 0 && badge('unready', `short by ${number(shortfall)}`)),
    total('CPUs in use', percent(use.used_cpus, use.cpus), muted(cpus(use))),
    total('Memory in use', percent(use.used_mem, use.mem), muted(memory(use))),
    total('Tasks', number(use.tasks)));
}

function attributes(node) {
  // The one that names its sub-cluster has a column of its own.
  const all = Object.entries(node.attributes ?? {}).filter(([name, value]) => value !== node.subcluster || node.layers?.[name] !== 'subcluster');
  return h('div.chips',
    all.slice(0, shownAttributes).map(([name, value]) => h('span.chip', { title: `${name}=${value}` }, muted(name, '='), value)),
    all.length > shownAttributes && muted(`+${all.length - shownAttributes}`));
}

function nodes(data, params) {
  const { rows } = data;
  const managed = (n) => n.state !== 'unmanaged';
  const narrowed = params.subcluster || params.free;
  return h('section.panel',
    h('h2', narrowed ? `Nodes in ${params.subcluster || 'the free pool'}` : 'Nodes', muted(number(rows.total)),
      narrowed && link(amended({ subcluster: '', free: '', offset: 0 }), 'Show all')),
    narrowed && poolDetail(data.chosen, params.subcluster),
    rows.total === 0 ? empty('No node matches.', link(href(''), 'Clear the filters')) : table('Nodes', [
      isAdmin() && rows.items.some(managed) && [checkbox('Select this page', rows.items.filter(managed).map((n) => n.name)), (n) => managed(n) && checkbox(`Select ${n.name}`, [n.name]), 'pick'],
      ['Node', (n) => link(nodeHref(n.name), n.name), 'name'],
      ['State', (n) => h('span.chips', { title: n.reason }, badge(n.state), n.cordon && badge('cordoned'))],
      ['Sub-cluster', (n) => (managed(n) ? h('a', { href: poolHref(n.subcluster), class: !n.subcluster && 'muted' }, poolName(n.subcluster)) : muted('–'))],
      ['Role', (n) => n.role?.name ?? muted('–'), 'minor'],
      ['Attributes', attributes, 'minor'],
      ['CPUs', (n) => meter('', n.use.used_cpus, n.use.cpus, cpus(n.use)), 'minor use'],
      ['Memory', (n) => meter('', n.use.used_mem, n.use.mem, memory(n.use)), 'minor use'],
      ['Tasks', (n) => n.tasks, 'number'],
    ], rows.items, (n) => n.name),
    pager('nodes', rows, pageSize),
    isAdmin() && selectionBar(data, params));
}
