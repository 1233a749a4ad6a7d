// One sub-cluster.
import { get, isAdmin } from './api.js';
import { h } from './dom.js';
import { amounts, counted, number, pairs } from './format.js';
import { history, loadHistory } from './history.js';
import { poolBadges } from './pools.js';
import { prose, warning } from './prose.js';
import { clear, remove, resize, resume, subclusterPath } from './regroup.js';
import { fleetHref, href, nodeHref } from './route.js';
import { ago, badge, button, code, facts, heading, link, listPanel, notice } from './widgets.js';

export const subcluster = {
  title: ({ id }) => id,
  async load({ id, params }, signal) {
    const [c, past] = await Promise.all([get(subclusterPath(id), {}, signal), loadHistory(id, params, signal)]);
    return { ...c, past };
  },
  period: (c) => (c.members.length > 1000 ? 5000 : 2000),
  head: ({ id }, c) => heading(id, c && poolBadges(c), c && isAdmin() && controls(c)),
  body: (c, { params }) => [
    c.problems?.map(warning),
    c.waiting && notice('busy', h('strong', 'Work is waiting'), h('ul', c.waiting.map((work) => h('li', work)))),
    h('section.panel', definition(c)),
    history(c.past, params),
    h('div.columns', h('div', members(c), frameworks(c)), h('div', strays('Foreign tasks', c.foreign_tasks), strays('Its tasks elsewhere', c.outside_tasks), constraints(c))),
  ],
};

const isHalted = (c) => c.problems?.some((problem) => problem.includes('attrctl subcluster resume'));

const controls = ({ past, ...c }) => h('div.actions',
  !c.deleting && isHalted(c) && button('Resume…', () => resume(c)),
  !c.deleting && c.foreign_tasks && button('Clear…', () => clear(c.name)),
  !c.deleting && button('Resize…', () => resize(c.name)),
  button('Delete…', () => remove(c.name)));

function membership(c) {
  if (c.all) return 'all that match';
  if (c.max !== undefined) return `elastic, ${c.min ?? 0} to ${c.max}`;
  return c.size === undefined ? 'by name' : counted(c.size, 'node');
}

const queued = ({ nodes, ttl, ...resources }) => [amounts(resources), nodes && counted(nodes, 'node')].filter(Boolean).join(', ');

const definition = (c) => facts(
  ['In service', link(fleetHref({ subcluster: c.name }), `${number(c.ready)} of ${counted(c.wanted, 'node')}`)],
  ['Members', membership(c)],
  ['Because', prose(c.decision)],
  ['Queued', c.demand && queued(c.demand)],
  ['From', c.from && code(c.from)],
  ['Spread over', c.spread],
  ['Role', c.role && [link(href('why', { role: c.role }), c.role), c.static && ', static', c.role_only && ', with no attribute']],
  ['Gives', c.attributes && code(pairs(c.attributes))],
  ['Labels', c.labels && code(pairs(c.labels))],
  ['Guarantees', amounts(c.quota?.guarantees)],
  ['Limits', amounts(c.quota?.limits)],
  ['Weight', c.weight],
  ['Task policy', c.tasks],
  ['Capacity', amounts(c.capacity)],
  ['Used', amounts(c.used)]);

const members = (c) => listPanel('Members', 'It has none now.', [
  ['Node', (m) => link(nodeHref(m.node), m.node), 'name'],
  ['State', (m) => [badge(m.state.replace('_', ' ')), m.since && h('small', ago(m.since))]],
  ['Tasks', (m) => m.tasks, 'number'],
], c.members, (m) => m.node);

const frameworks = (c) => listPanel('Frameworks', 'None runs anything here.', [
  ['Framework', (f) => link(href('tasks', { subcluster: c.name, framework: f.name }), f.name), 'name'],
  ['Holds', (f) => amounts(f.used)],
  ['Tasks', (f) => f.tasks, 'number'],
], c.frameworks, (f) => f.name);

const strays = (title, tasks) => tasks && listPanel(title, '', [
  ['Task', (t) => t.id, 'name'],
  ['Framework', (t) => t.framework],
  ['Node', (t) => link(nodeHref(t.node), t.node)],
  ['Why', (t) => t.why],
], tasks);

const constraints = (c) => c.aim && listPanel('To run here', '', [
  ['Scheduler', (k) => [k.scheduler, h('small', k.where)], 'name'],
  ['Add', (k) => code(k.line), 'long'],
], c.aim);
