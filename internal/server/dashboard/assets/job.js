// One job's stats: a chart for each value, its tasks, and what was dropped.
import { get } from './api.js';
import { onNode } from './jobs.js';
import { periodForm, periodQuery } from './period.js';
import { loadProblems, missingNotices, problemsPanel } from './problems.js';
import { rowsInList, runsPanel } from './runs.js';
import { chartFilters, chartsPeriod, chartsSection, loadCharts, timesOf } from './statscharts.js';
import { heading, muted } from './widgets.js';

const nameOf = ({ params }) => params.job || params.name || params.file || 'Stats';

export const job = {
  title: nameOf,
  async load({ params }, signal) {
    const { framework, job, name, node, file } = params;
    const selection = { framework, job, name, node, file };
    const [charts, runs, problems] = await Promise.all([
      loadCharts(selection, params, signal),
      get('dashboard/runs', { ...selection, ...periodQuery(params), offset: params.offset, rows: rowsInList }, signal),
      loadProblems(selection, params, signal),
    ]);
    return { charts, runs, problems };
  },
  period: ({ charts }) => chartsPeriod(charts),
  head: (route, data) => [
    heading(nameOf(route), muted(route.params.framework), onNode(route.params), periodForm(route.params, timesOf(data?.charts))),
    chartFilters(route.params, data?.charts, ['', route.params.framework ? 'task' : 'node'], ['subcluster', 'sub-cluster']),
  ],
  body: ({ charts, runs, problems }, { params }) => [
    missingNotices(charts, runs, problems),
    chartsSection(charts, params),
    runsPanel(runs, params),
    problemsPanel(problems, params),
  ],
};
