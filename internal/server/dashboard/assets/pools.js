// A card for each sub-cluster, and one for the free pool.
import { h } from './dom.js';
import { counted, cpus, memory, number, poolName } from './format.js';
import { amended, go } from './route.js';
import { badge, meter, muted, pager, stateBar } from './widgets.js';

export const nodeStates = ['ready', 'changing', 'cordoned', 'no offers', 'drifted', 'unready', 'offline', 'unmanaged'];

const poolsPerPage = 8;
const mostCells = 14;

// addressOf gives a card's link from its sub-cluster, and from whether the filter has chosen it.
export const poolCards = (items, params, addressOf) => h('div.pools', items.map((pool) => card(pool, params, addressOf)));

export const pools = (page, params, addressOf) => page.total > 0 && h('section', { 'aria-label': 'Sub-clusters' },
  poolCards(page.items, params, addressOf),
  pager('pools', page, poolsPerPage, (to) => go(amended({ pools: to }))));

export const poolBadges = (c) => [
  c.deleting && badge('offline', 'deleting'),
  c.shortfall > 0 ? badge('unready', `short by ${number(c.shortfall)}`) : c.problems && badge('unready', 'problem'),
];

function card({ subcluster: c, nodes, states, use }, params, addressOf) {
  const chosen = c ? params.subcluster === c.name : Boolean(params.free);
  // Under a filter, a node that is not counted may still be there.
  const whole = c && !params.selector && !params.state && !params.find;
  const vacant = whole ? Math.max(c.wanted - nodes, 0) : 0;
  return h('a.pool.panel', { key: c?.name ?? '', href: addressOf(c, chosen), 'aria-current': chosen && 'true', class: !c && 'free' },
    h('div.title', h('strong', poolName(c?.name)), c && poolBadges(c)),
    muted([whole ? `${number(c.ready)} of ${number(c.wanted)} in service` : counted(nodes, 'node'), counted(use.tasks, 'task'), c?.max && 'elastic'].filter(Boolean).join(' · ')),
    stateBar({ ...states, vacant }, [...nodeStates, 'vacant'], nodes + vacant <= mostCells),
    meter('CPUs', use.used_cpus, use.cpus, cpus(use)),
    meter('Memory', use.used_mem, use.mem, memory(use)));
}
