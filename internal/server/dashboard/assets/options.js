// The options of a change: what becomes of tasks, how fast it goes, and why.
import { h } from './dom.js';
import { choice, field, input } from './widgets.js';

const policies = {
  wait: ['Wait', 'They finish by themselves. At the deadline the node is skipped.'],
  keep: ['Keep', 'They run on through the change, if they can.'],
  move: ['Move', 'Marathon starts a replacement first, and Spark hands the work over. Those that cannot be moved are waited for.'],
  evict: ['Evict', 'They are ended, and so is every other task on their node.'],
};

export const reasonField = (values, props) => field('Reason', input('reason', values.reason, { maxlength: 1024, placeholder: 'for the record', ...props }));

// allowed are the task policies on offer. usual names and explains the one that applies if none is chosen.
export function policyFields(values, { allowed = Object.keys(policies), usual, together = true, legend = 'Tasks that the change affects' }) {
  if (allowed.length === 0) return null;
  const options = [usual && ['', ...usual], ...allowed.map((value) => [value, ...policies[value]])].filter(Boolean);
  const chosen = values.tasks ?? options[0][0];
  return [
    h('fieldset', h('legend', legend),
      options.map(([value, name, text]) => choice({ type: 'radio', name: 'tasks', value, checked: value === chosen }, name, text))),
    h('div.row',
      field('Deadline', input('deadline', values.deadline, { placeholder: '30m' })),
      chosen === 'evict' && field('Evict after', input('evict_after', values.evict_after, { placeholder: '0s' })),
      field('Nodes at once', input('max_unavailable', values.max_unavailable, { placeholder: 'the default' }))),
    together && (chosen === 'evict' || chosen === 'move' || values.evict_together)
      && choice({ type: 'checkbox', name: 'evict_together', checked: values.evict_together }, 'Evict replicas together', 'A job may lose its last healthy replica.'),
  ];
}

// given leaves out what a form left empty.
export const given = (fields) => Object.fromEntries(Object.entries(fields).filter(([, value]) => value || value === 0));

export const optionsOf = ({ tasks, deadline, evict_after, max_unavailable, evict_together, reason }) => given({
  tasks, deadline, evict_after, max_unavailable, evict_together: Boolean(evict_together), reason,
});

export const optionFacts = ({ tasks, deadline, evict_after, max_unavailable, evict_together, reason }, usual) => [
  ['Task policy', tasks ?? usual],
  ['Deadline', deadline],
  ['Evicts after', evict_after],
  ['At once', max_unavailable],
  ['Replicas', evict_together && 'may be evicted together'],
  ['Reason', reason],
];
