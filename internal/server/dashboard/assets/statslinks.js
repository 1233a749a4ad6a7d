// The addresses of stats. A framework is a name or an ID. Each takes a period too, as period.js keeps it.
import { href } from './route.js';

export const taskStatsHref = ({ framework, task, node }, period) => href('stats/task', { framework, task, node, ...period });

export const jobStatsHref = ({ framework, job, node }, period) => href('stats/job', { framework, job, node, ...period });

export const nodeStatsHref = (node, period) => href('stats', { node, ...period });

// A writer, as the server names one, is a task or else a file on a host.
export const writerHref = ({ framework_id: framework, task, node, file }, period) => (
  task ? taskStatsHref({ framework, task, node }, period) : href('stats/task', { job: file, node, ...period }));
