// The tasks on the cluster, as the master shows them.
import { get } from './api.js';
import { h } from './dom.js';
import { megabytes, number } from './format.js';
import { warning } from './prose.js';
import { href, nodeHref } from './route.js';
import { taskStatsHref } from './statslinks.js';
import { ago, badge, empty, field, filters, heading, input, link, pageSize, pager, table } from './widgets.js';

const narrowers = [['Job', 'job'], ['Framework', 'framework'], ['Node', 'node'], ['Sub-cluster', 'subcluster']];

export const tasks = {
  title: () => 'Tasks',
  load: ({ params }, signal) => get('dashboard/tasks', params, signal),
  period: (page) => (page.total > 1000 ? 5000 : 2000),
  head: ({ params }) => heading('Tasks', filters(narrowers.map(([label, name]) => field(label, input(name, params[name], { class: 'short' }))))),
  body: (page) => [warning(page.doubt), page.total > 0 ? list(page) : empty('No task matches.', link(href('jobs'), 'Show all jobs'))],
};

const list = (page) => h('section.panel', table('Tasks', [
  ['Task', (t) => [t.id, h('small', `${t.job} of ${t.framework}`)], 'name'],
  ['State', (t) => h('span.chips', badge(t.state), t.health && badge(t.health))],
  ['Node', (t) => [link(nodeHref(t.node), t.node), h('small', t.subcluster)]],
  ['Role', (t) => t.role],
  ['CPUs', (t) => number(t.cpus), 'number'],
  ['Memory', (t) => megabytes(t.mem), 'number'],
  ['Started', (t) => t.started && ago(t.started), 'number'],
  ['Stats', (t) => h('a', { href: taskStatsHref({ framework: t.framework_id, task: t.id, node: t.node }), 'aria-label': `Charts of ${t.id}` }, 'Charts')],
], page.items, (t) => `${t.framework_id}/${t.id}`), pager('tasks', page, pageSize));
