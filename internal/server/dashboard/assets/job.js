// One job's stats: a chart for each value, and what was dropped.
import { get } from './api.js';
import { chart } from './chart.js';
import { h } from './dom.js';
import { moment, number, poolName } from './format.js';
import { missingNotices, problemBadges, windowField, windowOf } from './jobs.js';
import { nodeHref } from './route.js';
import { ago, empty, field, filters, heading, input, link, muted, notice, pageOf, pageSize, pager, panel, select, table } from './widgets.js';

// A young job fills the width, but a handful of points is not stretched over it.
const fewestSteps = 30;

const nameOf = ({ params }) => params.job || params.task || params.name || params.file || 'unnamed';

export const job = {
  title: nameOf,
  async load({ params }, signal) {
    const { framework, job, task, name, file } = params;
    const [charts, { problems }] = await Promise.all([
      get('dashboard/charts', { ...params, window: windowOf(params) }, signal),
      get('stats/problems', { framework, job, task, name, file, since: windowOf(params) }, signal),
    ]);
    return { ...charts, problems };
  },
  period: ({ step }) => Math.min(step, 15_000),
  head(route, data) {
    const { params } = route;
    const labels = new Set([...(data?.labels ?? []).map((label) => `label:${label}`), params.by].filter((by) => by?.startsWith('label:')));
    return heading(nameOf(route), muted(params.framework), filters(
      field('By', select('by', params.by, [['', params.framework ? 'task' : 'node'], ['subcluster', 'sub-cluster'], ...[...labels].map((by) => [by, by.replace(':', ' ')])])),
      field('Showing', select('combine', params.combine, [['', 'the mean'], ['sum', 'the sum']])),
      windowField(params),
      field('Value', input('metric', params.metric, { placeholder: 'any', class: 'short' })),
      field('Line', input('line', params.line, { placeholder: 'any', class: 'short' }))));
  },
  body: (data, { params }) => [
    data.cut && notice('warn', `There is too much to read it all. These charts go back to ${moment(data.start)}.`),
    missingNotices(data.missing),
    data.ahead && notice('warn', `Some records are dated in the future, up to ${moment(data.ahead)}, and are not drawn until then. Check the job’s clock, or set its timezone.`),
    data.charts.length > 0 ? charts(data, params) : empty('No figures match in this time.', 'Charts go by each record’s own time. Try a longer time, or clear Value and Line.'),
    data.metrics > data.charts.length && h('p.muted', `These are ${data.charts.length} of ${number(data.metrics)} values. Type in Value to find the others.`),
    data.partial && h('p.muted', 'There is too much to read it all, so a value that is seldom written may be missing. A shorter time shows more.'),
    problems(data.problems, params),
  ],
};

function charts({ charts, start, step }, { by }) {
  const lines = charts.flatMap((c) => c.lines);
  const first = Math.min(...lines.map(({ points }) => points.findIndex((v) => v !== null)).filter((i) => i >= 0));
  const skip = Math.max(Math.min(first, lines[0].points.length - fewestSteps), 0);
  const names = [...new Set(lines.map((line) => line.name))].sort();
  const label = (name) => (by === 'subcluster' ? poolName(name) : name || 'none');
  return h('div.charts', charts.map((c) => chart({
    title: c.metric,
    note: c.file,
    footer: c.more > 0 && `and ${number(c.more)} more; type in Line to find them`,
    start: start + skip * step,
    step,
    lines: c.lines.map(({ name, points }) => ({ name: label(name), points: points.slice(skip), colour: names.indexOf(name) })),
  })));
}

function problems(all, params) {
  const counts = new Map();
  for (const { reason, count } of all) counts.set(reason, (counts.get(reason) ?? 0) + count);
  const page = pageOf(all, params.offset);
  return panel(['Dropped or in doubt', problemBadges([...counts].sort())], all.length === 0 ? h('p.muted', 'Nothing, in this time.') : table('Problems', [
    ['File', (p) => [p.file, h('small', p.task && `${p.task} on `, link(nodeHref(p.node), p.node))], 'name'],
    ['Reason', (p) => p.reason, 'minor'],
    ['Example', (p) => p.message],
    ['Count', (p) => number(p.count), 'number'],
    ['Latest', (p) => ago(p.last), 'minor number'],
  ], page.items, (p) => JSON.stringify([p.node, p.framework_id, p.task, p.file, p.reason])), pager('problems', page, pageSize));
}
