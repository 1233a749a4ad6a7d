// The jobs that have sent stats.
import { get } from './api.js';
import { h } from './dom.js';
import { number, poolName, some } from './format.js';
import { periodForm, periodOf, periodQuery, widen } from './period.js';
import { missingNotices, problemBadges } from './problems.js';
import { amended, nodeHref } from './route.js';
import { jobStatsHref } from './statslinks.js';
import { ago, code, empty, field, filters, heading, input, link, muted, pageSize, pager, table } from './widgets.js';

// onNode says that a view has only one node's stats.
export const onNode = ({ node }) => node && muted('on ', link(nodeHref(node), node), ' · ', link(amended({ node: '', offset: 0 }), 'all nodes'));

export const jobs = {
  title: () => 'Stats',
  load: ({ params }, signal) => get('dashboard/jobs', { find: params.find, node: params.node, offset: params.offset, ...periodQuery(params) }, signal),
  period: () => 3000,
  head: ({ params }) => heading('Stats', onNode(params),
    filters(field('Name', input('find', params.find, { placeholder: 'job, framework or file' }))), periodForm(params)),
  body: (page, { params }) => [missingNotices(page), page.total > 0 ? list(page, params) : none(params)],
};

const none = (params) => empty(params.find ? 'No job of that name has sent stats in this time.' : 'No job has sent stats in this time.',
  'A task names its file with the label ', code('stats.path'), ', or ', code('nodeagent.yaml'), ' lists files under ', code('stats:'), '. ', widen(params));

const list = (page, params) => h('section.panel', table('Jobs', [
  ['Job', ({ framework, name, on_hosts: onHosts }) => [
    link(jobStatsHref({ framework, job: name, node: params.node }, periodOf(params)), name),
    h('small', onHosts ? 'a file on the hosts' : framework),
  ], 'name'],
  ['Sub-clusters', (j) => some(j.subclusters.map(poolName))],
  ['Dropped or in doubt', (j) => (Object.keys(j.problems).length > 0 ? problemBadges(Object.entries(j.problems)) : muted('nothing'))],
  ['Writers', (j) => number(j.writers), 'number'],
  ['Records', (j) => number(j.records), 'number'],
  ['Latest', (j) => (j.last ? ago(j.last) : muted('–')), 'number'],
], page.items, (j) => JSON.stringify([j.framework, j.name, j.on_hosts])), pager('jobs', page, pageSize));
