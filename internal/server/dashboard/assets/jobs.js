// The jobs that have sent stats lately.
import { get } from './api.js';
import { h } from './dom.js';
import { moment, number, poolName, some } from './format.js';
import { href } from './route.js';
import { ago, badge, code, empty, field, filters, heading, input, link, muted, notice, pageSize, pager, select, table } from './widgets.js';

const windows = [['', '5 minutes'], ['15m', '15 minutes'], ['1h', 'hour'], ['6h', '6 hours'], ['24h', '24 hours'], ['7d', '7 days']];

export const windowOf = (params) => windows.find(([value]) => value === params.window)?.[0] || '5m';
export const windowField = (params) => field('The last', select('window', params.window, windows));

export const problemBadges = (counts) => h('span.chips', counts.map(([reason, n]) => badge('skipped', `${number(n)} ${reason.replace('_', ' ')}`)));

export const missingNotices = (missing = []) => missing.map(({ replica, until }) => notice('warn', `Records may be missing: the replica at ${replica}, which led until ${moment(until)}, does not answer.`));

export const jobs = {
  title: () => 'Stats',
  load: ({ params }, signal) => get('dashboard/jobs', { ...params, window: windowOf(params) }, signal),
  period: () => 3000,
  head: ({ params }) => heading('Stats', filters(field('Name', input('find', params.find, { placeholder: 'job, framework or file' })), windowField(params))),
  body: (page, { params }) => [
    missingNotices(page.missing),
    page.total > 0 ? list(page, params) : empty(params.find ? 'No job of that name has sent stats in this time.' : 'No job has sent stats in this time.',
      'A task names its file with the label ', code('stats.path'), ', or ', code('nodeagent.yaml'), ' lists files under ', code('stats:'), '.'),
  ],
};

const list = (page, params) => h('section.panel', table('Jobs', [
  ['Job', ({ framework, name, on_hosts: onHosts }) => [
    link(href('stats/job', { framework, job: name, window: params.window }), name || 'unnamed'),
    h('small', onHosts ? 'a file on the hosts' : framework),
  ], 'name'],
  ['Sub-clusters', (j) => some(j.subclusters.map(poolName)), 'minor'],
  ['Dropped or in doubt', (j) => (Object.keys(j.problems).length > 0 ? problemBadges(Object.entries(j.problems)) : muted('nothing'))],
  ['Writers', (j) => number(j.writers), 'number'],
  ['Records', (j) => number(j.records), 'minor number'],
  ['Latest', (j) => (j.last ? ago(j.last) : muted('–')), 'minor number'],
], page.items, (j) => JSON.stringify([j.framework, j.name, j.on_hosts])), pager('jobs', page, pageSize));
