// What stats lack: lines that were dropped, and replicas that do not answer.
import { get } from './api.js';
import { h } from './dom.js';
import { moment, number } from './format.js';
import { periodOf, periodQuery } from './period.js';
import { amended, go, nodeHref } from './route.js';
import { writerHref } from './statslinks.js';
import { ago, badge, link, notice, pageOf, pageSize, pager, panel, table } from './widgets.js';

export const problemBadges = (counts) => h('span.chips', counts.map(([reason, n]) => badge('skipped', `${number(n)} ${reason.replace('_', ' ')}`)));

// missingNotices names each replica that any of some answers lacks.
export function missingNotices(...answers) {
  const byReplica = new Map(answers.flatMap(({ missing = [] }) => missing.map((m) => [m.replica, m])));
  return [...byReplica.values()].map(({ replica, until, error }) => (
    notice('warn', `Records may be missing: the replica at ${replica}, which led until ${moment(until)}, could not be read (${error}).`)));
}

export function loadProblems(selection, params, signal) {
  const { window, since = window, until } = periodQuery(params);
  return get('stats/problems', { ...selection, since, until }, signal);
}

export function problemsPanel({ problems }, params) {
  const counts = new Map();
  for (const { reason, count } of problems) counts.set(reason, (counts.get(reason) ?? 0) + count);
  const page = pageOf(problems, params.problems);
  return panel(['Dropped or in doubt', problemBadges([...counts].sort())], problems.length === 0 ? h('p.muted', 'Nothing, in this time.') : table('Problems', [
    ['File', (p) => [p.file, h('small', p.task && [link(writerHref(p, periodOf(params)), p.task), ' on '], link(nodeHref(p.node), p.node))], 'name'],
    ['Reason', (p) => p.reason.replace('_', ' ')],
    ['Example', (p) => p.message, 'long'],
    ['Count', (p) => number(p.count), 'number'],
    ['Latest', (p) => ago(p.last), 'number'],
  ], page.items, (p) => JSON.stringify([p.node, p.framework_id, p.task, p.file, p.reason])),
  pager('problems', page, pageSize, (to) => go(amended({ problems: to }))));
}
