// What a change does to a node, and what a dry run comes to.
import { h } from './dom.js';
import { counted, withUnits } from './format.js';
import { optionFacts } from './options.js';
import { prose, warning } from './prose.js';
import { badge, code, facts, muted, names, notice, pageOf, pager } from './widgets.js';

const methods = {
  none: 'Nothing to do',
  offers: 'No restart',
  reserve: 'Reservations only, no restart',
  hook: 'Clear the node and run a hook',
  soft_restart: 'Soft restart, keeping the agent ID',
  new_id: 'Restart with a new agent ID',
};

const plansPerPage = 20;

const shift = (name, from, to) => h('li', code([name, ': ', from && h('del', from), from && to && ' → ', to && h('ins', to)]), muted(!from && ' (added)', !to && ' (removed)'));

const policyOf = ({ task_policy: tasks, evict_after: after, deadline }) => `tasks: ${tasks}${after ? ` after ${after}` : ''}${deadline ? `, deadline: ${deadline}` : ''}`;

const affected = (t) => h('li', badge(t.action), ` ${t.executor ? 'executor' : 'task'} `, code(t.id),
  muted(` of ${t.framework} `, prose(t.reason), t.note && [' (', prose(t.note), ')']));

// planOf shows what an operation does to one node.
export function planOf(change) {
  const { plan, move } = change;
  return (plan || move) && h('ul.plan',
    h('li', plan && methods[plan.method], move && muted(plan && ' · ', `${move} (${policyOf(change)})`)),
    plan?.hook && h('li', 'Hook ', code(plan.hook)),
    plan?.attributes?.map((d) => shift(d.name, d.old?.join(','), d.new?.join(','))),
    plan?.resources && shift('resources', withUnits(plan.resources.old), withUnits(plan.resources.new)),
    plan?.reservations && shift('reserved', withUnits(plan.reservations.old), withUnits(plan.reservations.new)),
    plan?.flags && h('li', 'Edits take effect in ', code(plan.flags.join(', '))),
    plan?.tasks?.map(affected),
    plan?.stays?.map((what) => h('li', muted('Stays: '), what)),
    plan?.warnings?.map((text) => h('li', badge('warning'), ' ', prose(text))));
}

// digest counts a dry run, and gathers the nodes that have the same plan. Those
// that cannot change come first, and then those that lose tasks.
export function digest({ nodes = [], request, impact }) {
  const sum = { failed: 0, skipped: 0, evict: 0, wait: 0, keep: 0, move: 0 };
  const groups = new Map();
  for (const change of nodes) {
    if (change.state !== 'succeeded') sum[change.state === 'skipped' ? 'skipped' : 'failed']++;
    const tasks = change.plan?.tasks ?? [];
    for (const task of tasks) if (!task.executor) sum[task.action]++;
    const key = JSON.stringify([change.state, change.error, change.move, policyOf(change), change.plan]);
    if (!groups.has(key)) groups.set(key, { change, nodes: [], rank: change.error ? 0 : tasks.some((t) => t.action === 'evict') ? 1 : 2 });
    groups.get(key).nodes.push(change.node);
  }
  const evicts = request.tasks === 'evict' || impact.tasks + impact.executors + impact.unplanned > 0;
  return { ...sum, evicts, groups: [...groups.values()].sort((a, b) => a.rank - b.rank) };
}

// overview is what an operation does beyond each node's plan.
export const overview = (op) => [
  op.definitions?.map((line) => h('p', `Sub-cluster ${line}`)),
  op.follow_ups?.map((line) => warning(`Afterwards, ${line}`)),
];

// usual explains the task policy that applies if the request names none.
export function review(op, sum, usual, offset, turn) {
  const page = pageOf(sum.groups, offset, plansPerPage);
  return [
    h('p.chips', h('strong', `This ${op.impact.summary}.`),
      sum.wait > 0 && badge('wait', `waits for ${counted(sum.wait, 'task')}`),
      sum.move > 0 && badge('move', `moves ${counted(sum.move, 'task')}`),
      sum.keep > 0 && badge('keep', `keeps ${counted(sum.keep, 'task')}`)),
    facts(['Request', op.summary], ['Deletes', op.deletes?.join(', ')],  ...optionFacts(op.request, usual)),
    sum.evicts && notice('warn', h('strong', 'This evicts. '),
      'If the change affects any task on a node when its turn comes, every task there may be ended, even one that starts after this plan. Undo does not bring them back.'),
    sum.failed > 0 && notice('bad', `${counted(sum.failed, 'node')} would refuse it, which stops the operation. Change the request, or leave ${sum.failed === 1 ? 'that node' : 'them'} out.`),
    sum.skipped > 0 && notice('warn', `${counted(sum.skipped, 'node')} gave no plan. Any that is back by its turn is changed too, under the same task policy.`),
    overview(op),
    op.warnings?.map(warning),
    page.total === 0 ? h('p.muted', 'No node moves.') : h('div.review', page.items.map(({ change, nodes }) => h('div',
      h('div.name', names(nodes)),
      change.error && h('p.error', change.state === 'skipped' ? 'Would be skipped: ' : 'Refused: ', prose(change.error)),
      planOf(change)))),
    pager('plans', page, plansPerPage, turn),
  ];
}
