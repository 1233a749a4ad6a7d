// The stats of one task, or of one file on one host: how it ended, its charts and its records.
import { get } from './api.js';
import { h } from './dom.js';
import { poolName, took } from './format.js';
import { periodForm, periodOf, periodQuery } from './period.js';
import { instant } from './precise.js';
import { loadProblems, missingNotices, problemsPanel } from './problems.js';
import { recordsPanel, recordsTable, texts } from './records.js';
import { amended, go, nodeHref } from './route.js';
import { stateBadge, words } from './runs.js';
import { chartFilters, chartsPeriod, chartsSection, loadCharts, timesOf } from './statscharts.js';
import { jobStatsHref } from './statslinks.js';
import { code, empty, facts, heading, link, muted, notice, pageOf, pager, panel } from './widgets.js';

const rowsPerPage = 10;

const nameOf = ({ params }) => (params.task ? `Task ${params.task}` : params.job ?? 'Stats');

// A task is shown from its start to its end, unless the address has a period.
const whole = (params) => ({ window: 'all', ...params });

export const statsTask = {
  title: nameOf,
  async load(route, signal) {
    const params = whole(route.params);
    const asked = { framework: params.framework, job: params.job, task: params.task, node: params.node };
    const runs = await get('dashboard/runs', asked, signal);
    // An ID may have been used before. The task that runs, or else the last to end, is the one that is meant.
    const [run] = runs.items;
    const selection = run ? { ...asked, framework: run.framework_id, task: run.task, node: run.node } : asked;
    const [charts, records, problems] = await Promise.all([
      loadCharts(selection, params, signal),
      get('dashboard/records', { ...selection, ...periodQuery(params), before: params.before }, signal),
      loadProblems(selection, params, signal),
    ]);
    return { runs, run, charts, records, problems };
  },
  period: ({ charts }) => chartsPeriod(charts),
  head: (route, data) => heading(nameOf(route), data?.run ? stateBadge(data.run) : muted(route.params.framework), periodForm(whole(route.params), timesOf(data?.charts))),
  body({ runs, run, charts, records, problems }, route) {
    const params = whole(route.params);
    const lastValues = run?.rows.length > 0 && lastValuesPanel(run, runs.cut, params);
    return [
      missingNotices(runs, charts, records, problems),
      run ? [ending(run), about(run, route.params)] : silent(params),
      lastValues && [lastValues, chartFilters(params, charts, ['', run.task ? 'task' : 'node']), chartsSection(charts, params)],
      (run || problems.problems.length > 0) && problemsPanel(problems, params),
      lastValues && recordsPanel(records, params),
    ];
  },
};

const silent = ({ node }) => empty('No stats of this task are kept.',
  'A task names its file with the label ', code('stats.path'), '. ', node && link(nodeHref(node), `Back to ${node}`));

function ending({ status, run: { state, reason, message } }) {
  if (status === 'unknown') return notice('warn', 'This task is not known to run, and its node has not said how it ended.');
  if (status === 'ended' && !state) return notice('warn', 'This task has ended, and its agent no longer knew how.');
  const tone = { TASK_FINISHED: 'good', TASK_KILLED: 'warn' }[state] ?? 'bad';
  return (reason || message) && notice(tone, h('strong', state), reason && ` (${words(reason)})`, message && `: ${message}`);
}

function about({ task, job, framework, framework_id: id, node, subcluster, status, run: { started, ended, labels } }, params) {
  // The job's last minutes would not have a task that ended earlier.
  const period = { ...periodOf(params), window: params.window ?? (status === 'running' ? '' : 'all') };
  return h('section.panel', facts(
    [task ? 'Job' : 'File', link(jobStatsHref({ framework: framework || id, job }, period), job)],
    ['Node', link(nodeHref(node), node)],
    ['Sub-cluster', poolName(subcluster)],
    ['Framework', task && [framework, ' ', muted(id)]],
    ['Started', started && instant(started)],
    ['Ended', ended && [instant(ended), started && muted(` after ${took(started, ended)}`)]],
    ['Labels', texts(labels)]));
}

function lastValuesPanel({ rows }, cut, params) {
  const page = pageOf(rows, params.rows, rowsPerPage);
  return panel('Last values', recordsTable('Last values', page.items),
    cut && h('p.muted', 'These come from the latest records, so a value that was written only before them is missing.'),
    pager('rows', page, rowsPerPage, (to) => go(amended({ rows: to }))));
}
