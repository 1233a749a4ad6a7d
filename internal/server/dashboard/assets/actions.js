// What an admin can do to an operation.
import { call, get, session } from './api.js';
import { announceChange, ask } from './ask.js';
import { showError } from './dialog.js';
import { h } from './dom.js';
import { counted, some } from './format.js';
import { policyFields, reasonField, optionsOf } from './options.js';
import { warning } from './prose.js';
import { names, notice } from './widgets.js';

const operationPath = (id) => `operations/${encodeURIComponent(id)}`;

const post = (id, verb, body = {}) => call('POST', `${operationPath(id)}/${verb}`, { body });

export async function act(id, verb) {
  await post(id, verb).catch((error) => session.token && showError(`Could not ${verb} ${id}`, error.message));
  announceChange();
}

export const cancel = ({ id, summary = id }) => ask({
  title: `Cancel ${id}?`,
  body: () => h('p', h('strong', summary), ' gives up on every node whose agent has not been stopped yet. Nodes that have changed stay so, and it cannot be resumed.'),
  yes: 'Cancel the operation',
  send: () => post(id, 'cancel'),
});

export const skip = (id, nodes = []) => ask({
  title: `Skip nodes of ${id}?`,
  body: () => h('p', `The operation carries on without ${some(nodes) || 'the nodes that failed or were skipped'}.`),
  yes: 'Skip them',
  send: () => post(id, 'skip', { nodes }),
});

export const release = (id, nodes) => ask({
  title: `Release ${some(nodes)}?`,
  body: () => h('p', `This takes back its permission to change under ${id}, and frees its place in the budget. Do it only if the host is gone.`),
  yes: 'Release it',
  send: () => post(id, 'release', { nodes }),
});

export const amend = (id, values = {}) => ask({
  title: `Amend ${id}`,
  values,
  body: (now) => [policyFields(now, { usual: ['As it is', 'The task policy does not change.'] }), reasonField(now)],
  yes: 'Amend it',
  danger: (now) => now.evict_together,
  send: (now) => (now.tasks === 'evict' ? confirmEviction(id, optionsOf(now)) : post(id, 'amend', optionsOf(now))),
});

// An amendment has no dry run, so its impact is taken from that of a drain of the nodes that are left.
async function confirmEviction(id, options) {
  const op = await get(operationPath(id));
  const nodes = (op.nodes ?? []).filter((n) => n.outcome !== 'applied' && n.outcome !== 'unchanged').map((n) => n.node);
  const drain = { nodes, action: 'drain', tasks: 'evict', evict_together: options.evict_together || op.request.evict_together };
  const plan = nodes.length > 0 ? await call('POST', 'operations', { query: { dry_run: true }, body: drain }).catch(() => null) : { nodes };
  ask({
    title: `Let ${id} evict?`,
    body: () => [
      notice('warn', h('strong', 'This evicts. '), `It may end every task on ${counted(nodes.length, 'node')}`, lostJobs(plan), '.'),
      plan?.warnings?.map(warning),
      h('div.muted', names(nodes)),
    ],
    yes: 'Evict them',
    send: () => post(id, 'amend', options),
  });
}

// lostJobs gives the end of a sentence.
function lostJobs(plan) {
  if (!plan) return ', perhaps with every replica of a job';
  const jobs = new Set(plan.nodes.flatMap((n) => n.lost_jobs ?? []).map((job) => `“${job.name}”`));
  return jobs.size > 0 && `, with every replica of ${some([...jobs].sort())}`;
}
