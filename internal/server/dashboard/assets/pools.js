// A card for each sub-cluster, and one for the free pool.
import { h } from './dom.js';
import { counted, cpus, memory, number, poolName } from './format.js';
import { amended, go } from './route.js';
import { badge, code, facts, meter, muted, notice, pager, stateBar } from './widgets.js';

export const nodeStates = ['ready', 'changing', 'drifted', 'unready', 'offline', 'unmanaged'];

const poolsPerPage = 8;
const mostCells = 14;

export const pools = (page, params) => page.total > 0 && h('section', { 'aria-label': 'Sub-clusters' },
  h('div.pools', page.items.map((pool) => card(pool, params))),
  pager('pools', page, poolsPerPage, (to) => go(amended({ pools: to }))));

function card({ subcluster: c, nodes, states, use }, params) {
  const chosen = c ? params.subcluster === c.name : Boolean(params.free);
  // Under a filter, a node that is not counted may still be there.
  const whole = c && !params.selector && !params.state && !params.find;
  const vacant = whole ? Math.max(c.wanted - nodes, 0) : 0;
  const address = amended({ subcluster: !chosen && c?.name, free: !chosen && !c && 1, offset: 0 });
  return h('a.pool.panel', { key: c?.name ?? '', href: address, 'aria-current': chosen && 'true', class: !c && 'free' },
    h('div.title', h('strong', poolName(c?.name)),
      c?.deleting && badge('offline', 'deleting'),
      c?.shortfall > 0 ? badge('unready', `short by ${number(c.shortfall)}`) : c?.problems && badge('unready', 'problem')),
    muted([whole ? `${number(c.ready)} of ${number(c.wanted)} in service` : counted(nodes, 'node'), counted(use.tasks, 'task'), c?.max && 'elastic'].filter(Boolean).join(' · ')),
    stateBar({ ...states, vacant }, [...nodeStates, 'vacant'], nodes + vacant <= mostCells),
    meter('CPUs', use.used_cpus, use.cpus, cpus(use)),
    meter('Memory', use.used_mem, use.mem, memory(use)));
}

function sizing(c) {
  if (c.max !== undefined) return `elastic, ${c.min ?? 0} to ${c.max}`;
  return c.size === undefined ? 'by name' : counted(c.size, 'node');
}

export function poolDetail(pool, name) {
  if (!pool) return notice('warn', `There is no sub-cluster called ${name}.`);
  const c = pool.subcluster;
  return c && [
    facts(
      ['Members', sizing(c)],
      ['From', c.from && code(c.from)],
      ['Spread over', c.spread],
      ['Role', c.role],
      ['Gives', c.attributes && code(Object.entries(c.attributes).map((pair) => pair.join('=')).join(' '))],
      ['Task policy', c.tasks],
      ['Decision', c.decision]),
    c.problems?.map((problem) => notice('warn', problem)),
  ];
}
