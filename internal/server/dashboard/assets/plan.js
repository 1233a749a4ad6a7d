// What a change does to a node, and what a dry run comes to.
import { h } from './dom.js';
import { counted, number, some } from './format.js';
import { badge, code, facts, muted, notice, pageOf, pager } from './widgets.js';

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

// planOf shows one node's part in an operation.
export const planOf = ({ plan, move }) => (plan || move) && h('ul.plan',
  h('li', plan && methods[plan.method], move && muted(plan && ' · ', move)),
  plan?.attributes?.map((d) => shift(d.name, d.old?.join(','), d.new?.join(','))),
  plan?.resources && shift('resources', plan.resources.old, plan.resources.new),
  plan?.reservations && shift('reserved', plan.reservations.old, plan.reservations.new),
  plan?.flags && h('li', 'Edits take effect in ', code(plan.flags.join(', '))),
  plan?.tasks?.map((t) => h('li', badge(t.action), ` ${t.executor ? 'executor' : 'task'} `, code(t.id), muted(` of ${t.framework} ${t.reason}`))),
  plan?.stays?.map((what) => h('li', muted('Stays: '), what)),
  plan?.warnings?.map((warning) => h('li', badge('wait', 'warning'), ' ', warning)));

// digest counts a dry run, and gathers the nodes that have the same plan. Those
// that cannot change come first, and then those that lose tasks.
export function digest({ nodes = [], request }) {
  const sum = { changed: 0, failed: 0, skipped: 0, evict: 0, wait: 0, keep: 0, move: 0, unplannedEvictions: 0 };
  const groups = new Map();
  for (const part of nodes) {
    if (part.state !== 'succeeded') sum[part.state === 'skipped' ? 'skipped' : 'failed']++;
    else if (part.plan?.method !== 'none' || part.move) sum.changed++;
    if (!part.plan && part.task_policy === 'evict') sum.unplannedEvictions++;
    const tasks = part.plan?.tasks ?? [];
    for (const task of tasks) if (!task.executor) sum[task.action]++;
    const key = JSON.stringify([part.state, part.error, part.move, part.plan]);
    if (!groups.has(key)) groups.set(key, { part, names: [], rank: part.error ? 0 : tasks.some((t) => t.action === 'evict') ? 1 : 2 });
    groups.get(key).names.push(part.node);
  }
  return { ...sum, evicts: request.tasks === 'evict' || sum.evict + sum.unplannedEvictions > 0, groups: [...groups.values()].sort((a, b) => a.rank - b.rank) };
}

// terms are the facts of how a request is to be carried out.
export const terms = ({ tasks, deadline, evict_after, max_unavailable, reason }, usual) => [
  ['Task policy', tasks ?? usual],
  ['Deadline', deadline],
  ['Evicts after', evict_after],
  ['At once', max_unavailable],
  ['Reason', reason],
];

// usual explains the task policy that applies if the request names none.
export function review(op, sum, usual, offset, turn) {
  const page = pageOf(sum.groups, offset, plansPerPage);
  return [
    h('p.chips', h('strong', `This changes ${counted(sum.changed, 'node')}${sum.skipped > 0 ? `, and perhaps ${number(sum.skipped)} more` : ''}.`),
      sum.evict > 0 && badge('evict', `ends ${counted(sum.evict, 'task')}`),
      sum.unplannedEvictions > 0 && badge('evict', `may end every task on ${counted(sum.unplannedEvictions, 'node')} that gave no plan`),
      sum.wait > 0 && badge('wait', `waits for ${counted(sum.wait, 'task')}`),
      sum.move > 0 && badge('move', `moves ${counted(sum.move, 'task')}`),
      sum.keep > 0 && badge('keep', `keeps ${counted(sum.keep, 'task')}`)),
    facts(...terms(op.request, usual)),
    sum.evicts && notice('warn', h('strong', 'This evicts. '),
      'If the change affects any task on a node when its turn comes, every task there is ended, even one that starts after this plan. Undo does not bring them back.'),
    sum.failed > 0 && notice('bad', `${counted(sum.failed, 'node')} would refuse it, which stops the operation. Change the request, or leave ${sum.failed === 1 ? 'that node' : 'them'} out.`),
    sum.skipped > 0 && notice('warn', `${counted(sum.skipped, 'node')} gave no plan. Any that is back by its turn is changed too, under the same task policy.`),
    op.definitions?.map((line) => h('p', `Sub-cluster ${line}`)),
    op.follow_ups?.map((line) => notice('warn', `Afterwards, ${line}`)),
    op.warnings?.map((warning) => notice('warn', warning)),
    h('div.review', page.items.map(({ part, names }) => h('div',
      h('strong', some(names)),
      part.error && h('p.error', part.state === 'skipped' ? 'Would be skipped: ' : 'Refused: ', part.error),
      planOf(part)))),
    pager('plans', page, plansPerPage, turn),
  ];
}
