// One node.
import { get, isAdmin } from './api.js';
import { move, retag } from './changes.js';
import { h } from './dom.js';
import { cpus, memory, number, poolName } from './format.js';
import { operationHref, poolHref } from './route.js';
import { taskStatsHref } from './statslinks.js';
import { ago, badge, button, code, facts, heading, link, muted, notice, panel, table } from './widgets.js';

const layers = { node: 'set on the node', subcluster: 'its sub-cluster', facts: 'a published fact' };

export const node = {
  title: ({ id }) => id,
  load: ({ id }, signal) => get(`nodes/${encodeURIComponent(id)}`, {}, signal),
  period: () => 2000,
  head: ({ id }, n) => heading(id, n && badge(n.state), n?.cordon && badge('cordoned'),
    n && isAdmin() && n.state !== 'unmanaged' && h('div.actions', button('Retag…', () => retag([id])), button('Move…', () => move([id])))),
  body: (n) => (n.state === 'unmanaged' ? unmanaged(n) : [
    warnings(n),
    h('section.panel', facts(
      ['Sub-cluster', link(poolHref(n.subcluster), poolName(n.subcluster))],
      ['Role', n.role ? [n.role.name, muted(n.role.static && ' static', n.role.resources && ` for ${n.role.resources}`)] : muted('none')],
      ['Reserved', n.role?.reserved && code(n.role.reserved)],
      ['Still to move', n.role?.pending && code(n.role.pending)],
      ['Drift', !n.drift && muted('none')],
      ['Mesos', n.mesos_version],
      ['Agent ID', n.agent_id && code(n.agent_id)])),
    h('div.columns', h('div', attributes(n), hostFacts(n)), h('div', resources(n), tasks(n), executors(n))),
  ]),
};

// The master is all that knows of such a node.
const unmanaged = (n) => [
  warnings(n),
  h('section.panel', facts(
    ['CPUs', cpus(n.use)],
    ['Memory', memory(n.use)],
    ['Takes no offers', n.no_offers],
    ['Mesos', n.mesos_version],
    ['Agent ID', code(n.agent_id)])),
  h('div.columns', attributes(n), tasks(n)),
];

function warnings({ grant, cordon, drift, reason, facts_problem }) {
  return [
    grant && notice('busy', h('strong', 'Changing '), 'under ', link(operationHref(grant.operation), grant.operation), grant.step && `: ${grant.step}`, grant.detail && `, ${grant.detail}`),
    reason && !grant && reason !== drift?.join('; ') && notice('warn', h('strong', 'Not ready: '), reason),
    cordon && notice('warn', h('strong', 'Cordoned '), `by ${cordon.by}, `, ago(cordon.since), cordon.reason && `: ${cordon.reason}`),
    facts_problem && notice('warn', h('strong', 'The facts may be out of date: '), facts_problem),
    drift && notice('warn', h('strong', 'Drift'), h('ul', drift.map((line) => h('li', line)))),
  ];
}

const list = (title, none, columns, rows = [], key = undefined) => panel([title, rows.length > 0 && muted(number(rows.length))],
  rows.length > 0 ? table(title, columns, rows, key) : h('p.muted', none));

function attributes(n) {
  const layerOf = new Map(Object.entries(n.layers ?? {}));
  const values = new Map(Object.entries(n.attributes ?? {}));
  return list('Attributes', 'The agent has none.', [
    ['Name', (name) => name, 'name'],
    ['Value', (name) => (values.has(name) ? code(values.get(name)) : muted('removed'))],
    ['Layer', (name) => (layerOf.has(name) ? h('span.chip', layers[layerOf.get(name)] ?? layerOf.get(name)) : muted('the agent’s files'))],
  ], [...new Set([...values.keys(), ...layerOf.keys()])].sort());
}

const hostFacts = (n) => list('Facts', 'nodeagent has reported none.', [
  ['Name', ([name]) => name, 'name'],
  ['Value', ([, value]) => code(value)],
], Object.entries(n.facts ?? {}));

function resources(n) {
  const amount = (title, name, style = '') => [title, (r) => r[name] ?? muted('–'), `number wraps ${style}`];
  const columns = [
    ['Role', (r) => [r.role === '*' ? muted('unreserved') : r.role ?? muted('all'), r.reserved_by && h('small', r.reserved_by), r.volume && h('small', `volume ${r.volume}`)]],
    amount('Total', 'total'), amount('Tasks', 'tasks', 'minor'), amount('Executors', 'executors', 'minor'), amount('Free', 'free'),
  ];
  const rows = n.resources ?? [];
  return [
    list('Resources', 'The agent has not reported yet.', [['Name', (r) => r.name, 'name'], ...columns], rows.filter((r) => r.name !== 'disk')),
    list('Disks, in MB', 'The agent has reported none.', [['Disk', (r) => [r.disk_root ?? 'work directory', r.disk_kind && h('small', r.disk_kind)], 'name'], ...columns], rows.filter((r) => r.name === 'disk')),
  ];
}

const tasks = (n) => list('Tasks', 'None is running.', [
  ['Task', (t) => [t.id, t.name !== t.id && h('small', t.name)], 'name'],
  ['Framework', (t) => t.framework],
  ['Phase', (t) => t.phase, 'minor'],
  ['In a restart', (t) => (t.checkpoint ? 'runs on' : badge('wait', 'would be lost'))],
  ['Stats', (t) => h('a', { href: taskStatsHref({ framework: t.framework, task: t.id, node: n.name }), 'aria-label': `Charts of ${t.id}` }, 'Charts')],
], n.running, (t) => `${t.framework}/${t.id}`);

const executors = (n) => list('Executors', 'No framework has one of its own here.', [
  ['Executor', (x) => x.id, 'name'],
  ['Framework', (x) => x.framework],
  ['State', (x) => (x.idle ? muted('idle') : 'busy')],
  ['Holds', (x) => code(x.resources)],
], n.executors);
