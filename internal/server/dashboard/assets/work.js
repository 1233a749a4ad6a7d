// The jobs on the cluster, with their healthy replicas.
import { get } from './api.js';
import { h } from './dom.js';
import { megabytes, number } from './format.js';
import { prose, warning } from './prose.js';
import { href } from './route.js';
import { jobStatsHref } from './statslinks.js';
import { badge, empty, field, filters, heading, input, link, muted, pageSize, pager, stateBar, table } from './widgets.js';

export const work = {
  title: () => 'Jobs',
  load: ({ params }, signal) => get('dashboard/work', params, signal),
  period: (page) => (page.total > 1000 ? 5000 : 2000),
  head: ({ params }) => heading('Jobs', link(href('why'), 'Why is work waiting?'),
    filters(field('Name', input('find', params.find, { placeholder: 'job or framework' })))),
  body: (page, { params }) => [
    warning(page.doubt),
    page.total > 0 ? list(page) : empty(params.find ? 'No job has that name.' : 'No job is running or waiting.'),
  ],
};

const list = (page) => h('section.panel', table('Jobs', [
  ['Job', (j) => [link(href('tasks', { framework: j.framework_id, job: j.name }), j.name || 'unnamed'), h('small', j.framework)], 'name'],
  ['Healthy replicas', replicas, 'use'],
  ['State', state, 'long'],
  ['Waiting', (j) => (j.waiting > 0 ? link(href('why', { framework: j.framework_id }), `${number(j.waiting)}, why?`) : muted('–')), 'number'],
  ['CPUs', (j) => number(j.cpus), 'number'],
  ['Memory', (j) => megabytes(j.mem), 'number'],
  ['Stats', (j) => h('a', { href: jobStatsHref({ framework: j.framework_id, job: j.name }), 'aria-label': `Charts of ${j.name}` }, 'Charts')],
], page.items, (j) => JSON.stringify([j.framework_id, j.name])), pager('jobs', page, pageSize));

const wanted = (j) => j.replicas ?? j.tasks + j.waiting;

function replicas(j) {
  const counts = { healthy: j.healthy, 'not healthy': j.tasks - j.healthy, vacant: Math.max(wanted(j) - j.tasks, 0) };
  return h('div.progress', stateBar(counts, Object.keys(counts)), h('span.amount', `${number(j.healthy)} / ${number(wanted(j))}`));
}

function state(j) {
  if (j.problem) return [badge(j.problem.severity, j.problem.kind.replace('job_', '')), h('small', prose(j.problem.cause))];
  if (j.healthy < wanted(j)) return badge('wait', j.waiting > 0 ? 'waiting' : 'not all healthy');
  return j.checked ? badge('healthy') : [badge('running'), ' ', muted('no health check')];
}
