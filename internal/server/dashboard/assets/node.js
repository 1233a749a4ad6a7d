// One node.
import { forget } from './admin.js';
import { get, isAdmin } from './api.js';
import { changeButtons, repair } from './changes.js';
import { h } from './dom.js';
import { nodeBadges } from './fleet.js';
import { cpus, memory, poolName, withUnits } from './format.js';
import { prose } from './prose.js';
import { href, operationHref, poolHref } from './route.js';
import { nodeStatsHref, taskStatsHref } from './statslinks.js';
import { ago, badge, button, code, facts, heading, link, listPanel, muted, notice } from './widgets.js';

const layers = { node: 'set on the node', subcluster: 'its sub-cluster', facts: 'a published fact' };

export const node = {
  title: ({ id }) => id,
  load: ({ id }, signal) => get(`nodes/${encodeURIComponent(id)}`, {}, signal),
  period: () => 2000,
  head: ({ id }, n) => heading(id, n && nodeBadges(n), n && isAdmin() && controls(id, n)),
  body: (n) => (n.state === 'unmanaged' ? unmanaged(n) : [
    warnings(n),
    h('section.panel', facts(
      ['Sub-cluster', link(poolHref(n.subcluster), poolName(n.subcluster))],
      ['Role', n.role ? [n.role.name, muted(n.role.static && ' static', n.role.resources && ` for ${withUnits(n.role.resources)}`)] : muted('none')],
      ['Reserved', n.role?.reserved && code(withUnits(n.role.reserved))],
      ['Still to move', n.role?.pending && code(withUnits(n.role.pending))],
      ['CPUs in use', n.use?.cpus > 0 && cpus(n.use)],
      ['Memory in use', n.use?.mem > 0 && memory(n.use)],
      ['Drift', !n.drift && muted('none')],
      ['Mesos', n.mesos_version],
      ['Agent ID', n.agent_id && code(n.agent_id)],
      ['See also', h('span.chips.names', link(href('operations', { node: n.name }), 'Its operations'), link(nodeStatsHref(n.name), 'Its stats'))])),
    h('div.columns', h('div', attributes(n), hostFacts(n)), h('div', resources(n), tasks(n), executors(n))),
  ]),
};

function controls(name, n) {
  const suits = (change) => {
    if (change === 'Cordon') return !n.cordon;
    return change === 'Uncordon' ? n.cordon || n.no_offers : n.state !== 'unmanaged';
  };
  return h('div.actions', changeButtons([name], null, suits),
    n.drift && button('Repair…', () => repair([name])),
    n.state === 'offline' && button('Forget…', () => forget(name)));
}

// The master is all that knows of such a node.
const unmanaged = (n) => [
  warnings(n),
  h('section.panel', facts(
    ['CPUs', cpus(n.use)],
    ['Memory', memory(n.use)],
    ['Mesos', n.mesos_version],
    ['Agent ID', code(n.agent_id)])),
  h('div.columns', attributes(n), tasks(n)),
];

function warnings({ grant, cordon, drift, reason, facts_problem, no_offers }) {
  return [
    grant && notice('busy', h('strong', 'Changing '), 'under ', link(operationHref(grant.operation), grant.operation), grant.step && `: ${grant.step}`, grant.detail && [', ', prose(grant.detail)]),
    reason && !grant && reason !== drift?.join('; ') && notice('warn', h('strong', 'Not ready: '), prose(reason)),
    no_offers && !grant && !cordon && notice('warn', h('strong', 'Takes no offers: '), prose(no_offers)),
    cordon && notice('warn', h('strong', 'Cordoned '), `by ${cordon.by}, `, ago(cordon.since), cordon.reason && `: ${cordon.reason}`),
    facts_problem && notice('warn', h('strong', 'The facts may be out of date: '), prose(facts_problem)),
    drift && notice('warn', h('strong', 'Drift'), h('ul', drift.map((line) => h('li', prose(line))))),
  ];
}

function attributes(n) {
  const layerOf = new Map(Object.entries(n.layers ?? {}));
  const values = new Map(Object.entries(n.attributes ?? {}));
  return listPanel('Attributes', 'The agent has none.', [
    ['Name', (name) => name, 'name'],
    ['Value', (name) => (values.has(name) ? code(values.get(name)) : muted('removed'))],
    ['Layer', (name) => (layerOf.has(name) ? h('span.chip', layers[layerOf.get(name)] ?? layerOf.get(name)) : muted('the agent’s files'))],
  ], [...new Set([...values.keys(), ...layerOf.keys()])].sort());
}

const hostFacts = (n) => listPanel('Facts', 'nodeagent has reported none.', [
  ['Name', ([name]) => name, 'name'],
  ['Value', ([, value]) => code(value)],
], Object.entries(n.facts ?? {}));

function resources(n) {
  const unit = (r) => (r.name === 'mem' || r.name === 'disk') && '\u00a0MB';
  const amount = (title, name) => [title, (r) => (r[name] ? [r[name], unit(r)] : muted('–')), 'number wraps'];
  const columns = [
    ['Role', (r) => [r.role === '*' ? muted('unreserved') : r.role ?? muted('all'), r.reserved_by && h('small', r.reserved_by), r.volume && h('small', `volume ${r.volume}`)]],
    amount('Total', 'total'), amount('Tasks', 'tasks'), amount('Executors', 'executors'), amount('Free', 'free'),
  ];
  const rows = n.resources ?? [];
  return [
    listPanel('Resources', 'The agent has not reported yet.', [['Name', (r) => r.name, 'name'], ...columns], rows.filter((r) => r.name !== 'disk')),
    listPanel('Disks', 'The agent has reported none.', [['Disk', (r) => [r.disk_root ?? 'work directory', r.disk_kind && h('small', r.disk_kind)], 'name'], ...columns], rows.filter((r) => r.name === 'disk')),
  ];
}

const tasks = (n) => listPanel('Tasks', 'None is running.', [
  ['Task', (t) => [t.id, t.name !== t.id && h('small', t.name)], 'name'],
  ['Framework', (t) => t.framework],
  ['Phase', (t) => t.phase],
  ['In a restart', (t) => (t.checkpoint ? 'runs on' : badge('wait', 'would be lost'))],
  ['Stats', (t) => h('a', { href: taskStatsHref({ framework: t.framework, task: t.id, node: n.name }), 'aria-label': `Charts of ${t.id}` }, 'Charts')],
], n.running, (t) => `${t.framework}/${t.id}`);

const executors = (n) => listPanel('Executors', 'No framework has one of its own here.', [
  ['Executor', (x) => x.id, 'name'],
  ['Framework', (x) => x.framework],
  ['State', (x) => (x.idle ? muted('idle') : 'busy')],
  ['Holds', (x) => code(withUnits(x.resources))],
], n.executors);
