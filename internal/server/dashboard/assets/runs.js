// The tasks of a job, or the nodes that have a file: how each ended, and its last values.
import { h } from './dom.js';
import { counted, number } from './format.js';
import { periodOf } from './period.js';
import { instant } from './precise.js';
import { texts, values } from './records.js';
import { nodeHref } from './route.js';
import { writerHref } from './statslinks.js';
import { badge, link, muted, pageSize, pager, panel, table } from './widgets.js';

// A list shows this many rows of a task, and values of a row.
export const rowsInList = 3;
const valuesInList = 6;

const tones = new Map([['TASK_FINISHED', 'succeeded'], ['TASK_KILLED', 'cancelled']]);

// words makes "executor terminated" of REASON_EXECUTOR_TERMINATED.
export const words = (constant) => constant?.replace(/^[A-Z]+_/, '').replaceAll('_', ' ').toLowerCase();

export function stateBadge({ status, run: { state } }) {
  if (status === 'ended' && state) return badge(tones.get(state) ?? 'failed', words(state));
  return status && badge(status);
}

const lastValues = ({ rows, more_rows: more }) => (rows.length === 0 ? muted('none') : [
  rows.map((row) => h('div.pairs', values(row, valuesInList), texts(row.labels))),
  more > 0 && h('small', `and ${counted(more, 'more row')}`),
]);

export function runsPanel(page, params) {
  const ofTasks = page.items.some((r) => r.task);
  const title = ofTasks ? 'Tasks' : 'Nodes';
  return page.total > 0 && panel([title, muted(`${number(page.total)} in this time`)],
    h('div.runs', table(title, [
      [ofTasks ? 'Task' : 'Node', (r) => link(writerHref(r, periodOf(params)), r.task || r.node), 'name'],
      ofTasks && ['State', (r) => [stateBadge(r), r.run.reason && h('small', words(r.run.reason))]],
      ofTasks && ['Node', (r) => link(nodeHref(r.node), r.node)],
      ['Last record', (r) => (r.last ? h('time', { datetime: r.last }, instant(r.last)) : muted('–'))],
      ['Last values', lastValues, 'long'],
    ], page.items, (r) => JSON.stringify([r.node, r.framework_id, r.task, r.task || r.file]))),
    page.partial && h('p.muted', 'There are too many tasks or series to read them all. A shorter time shows others.'),
    pager(title.toLowerCase(), page, pageSize));
}
