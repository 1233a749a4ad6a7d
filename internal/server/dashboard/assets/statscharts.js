// A chart for each value that a job or a task wrote.
import { get } from './api.js';
import { chart } from './chart.js';
import { h } from './dom.js';
import { moment, number, poolName } from './format.js';
import { isRange, periodOf, periodQuery, rangeHref, widen } from './period.js';
import { writerHref } from './statslinks.js';
import { empty, field, filters, input, link, notice, select } from './widgets.js';

// A young job fills the width, but a handful of points is not stretched over it.
const fewestSteps = 30;

export function loadCharts(selection, params, signal) {
  const { by, combine, metric, line } = params;
  return get('dashboard/charts', { ...selection, by, combine, metric, line, ...periodQuery(params) }, signal);
}

// chartsPeriod is how often charts are worth reading again.
export const chartsPeriod = ({ step }) => Math.min(Math.max(step, 2000), 15_000);

// timesOf gives the first and the last time of charts, if there are any.
export function timesOf({ charts = [], start, step } = {}) {
  return charts.length > 0 ? [start, start + charts[0].lines[0].points.length * step] : undefined;
}

// chartFilters offers lines by the texts of each label, and by each of some [value, text].
export function chartFilters(params, data, ...groupings) {
  const labels = new Set([...(data?.labels ?? []).map((label) => `label:${label}`), params.by].filter((by) => by?.startsWith('label:')));
  return h('div.chart-filters', filters(
    field('By', select('by', params.by, [...groupings, ...[...labels].map((by) => [by, by.replace(':', ' ')])])),
    field('Showing', select('combine', params.combine, [['', 'the mean'], ['sum', 'the sum']])),
    field('Value', input('metric', params.metric, { placeholder: 'any', class: 'short' })),
    field('Line', input('line', params.line, { placeholder: 'any', class: 'short' }))));
}

export const chartsSection = (data, params) => [
  data.cut && notice('warn', `There is too much to read it all. These charts go back to ${moment(data.start)}.`),
  data.ahead && notice('warn', `Some records are dated in the future, up to ${moment(data.ahead)}. Check the job’s clock, or its setting timezone. `,
    link(rangeHref(Date.now(), data.ahead + 1), 'Show them')),
  data.charts.length > 0 ? charts(data, params) : empty('No figures match in this time.',
    'Charts go by each record’s own time. ', (params.metric || params.line) && 'Try without Value and Line. ', widen(params)),
  data.metrics > data.charts.length && h('p.muted', `These are ${data.charts.length} of ${number(data.metrics)} values. Type in Value to find the others.`),
  data.partial && h('p.muted', 'There is too much to read it all, so a value that is seldom written may be missing. A shorter time shows more.'),
];

function charts({ charts, start, step }, params) {
  const lines = charts.flatMap((c) => c.lines);
  const first = Math.min(...lines.map(({ points }) => points.findIndex((v) => v !== null)).filter((i) => i >= 0));
  const skip = isRange(params) ? 0 : Math.max(Math.min(first, lines[0].points.length - fewestSteps), 0);
  const nameOf = (line) => (params.by === 'subcluster' ? poolName(line.name) : distinctName(line, lines));
  const names = [...new Set(lines.map(nameOf))].sort();
  return h('div.charts', charts.map((c) => chart({
    title: c.metric,
    note: c.file,
    footer: c.more > 0 && `and ${number(c.more)} more; type in Line to find them`,
    start: start + skip * step,
    step,
    lines: c.lines.map((line) => ({
      name: nameOf(line),
      points: line.points.slice(skip),
      colour: names.indexOf(nameOf(line)),
      href: line.writer && writerHref(line.writer, periodOf(params)),
    })),
  })));
}

// Task IDs repeat, between frameworks of one name and when a task is started again elsewhere.
function distinctName({ name, writer }, lines) {
  const differs = (part) => lines.some((other) => other.name === name && other.writer?.[part] !== writer?.[part]);
  return [name || 'none', differs('node') && `on ${writer.node}`, differs('framework_id') && `of ${writer.framework_id}`].filter(Boolean).join(' ');
}
