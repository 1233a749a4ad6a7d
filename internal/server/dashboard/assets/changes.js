// The changes that an admin can make to nodes. Each takes their names, and what to call once it has started.
import { call, get } from './api.js';
import { showError } from './dialog.js';
import { h } from './dom.js';
import { counted } from './format.js';
import { given } from './options.js';
import { propose } from './propose.js';
import { button, choice, field, input, intro, names, select } from './widgets.js';

// ofNodes proposes a patch, unless its options have a request of their own.
const ofNodes = (verb, nodes, started, { fields, patch, ...options }) => propose({
  title: `${verb} ${nodes.length === 1 ? nodes[0] : counted(nodes.length, 'node')}`,
  started,
  fields: (values) => [nodes.length > 1 && h('div.muted', names(nodes)), fields(values)],
  request: (values) => ({ path: 'operations', body: { nodes, ...patch(values) } }),
  ...options,
});

// parseAttributes reads words as `attrctl set` does. Ranges may hold spaces.
export function parseAttributes(text) {
  const patch = new Map();
  for (const word of text.match(/(?:\[[^\]]*\]|\S)+/g) ?? ['']) {
    const [, name, value = null] = /^([^=]+)=(.*)$/.exec(word) ?? /^([^=]+)-$/.exec(word) ?? [];
    if (!name) throw new Error(`“${word}” is not a change. Write KEY=VALUE to set an attribute, or KEY- to remove it.`);
    if (patch.has(name)) throw new Error(`The attribute “${name}” is given twice. Keep one.`);
    patch.set(name, value);
  }
  return Object.fromEntries(patch);
}

const retag = (nodes, started) => ofNodes('Retag', nodes, started, {
  fields: (values) => field('Attributes', input('attributes', values.attributes, { required: true, autofocus: true, placeholder: 'rack=b ssd=true old-' }),
    'KEY=VALUE sets one, and KEY- removes it.'),
  request: async (values) => ({
    path: 'operations',
    body: { nodes, attributes: parseAttributes(values.attributes) },
    // This is read ahead of the plan, so a change by someone else since then refuses ours.
    headers: { 'If-Match': await call('POST', 'dashboard/etag', { body: nodes }) },
  }),
});

// No sub-cluster can have this name.
const freePool = '/';

// advised is where the form starts out, with '' for the free pool.
export async function move(nodes, started, advised) {
  const fleet = await get('dashboard/fleet').catch((error) => showError('Could not list the sub-clusters', error.message));
  if (!fleet) return;
  const options = [['', 'Choose…'], [freePool, 'The free pool'], ...fleet.subclusters.map((name) => [name, name])];
  ofNodes('Move', nodes, started, {
    values: { to: advised === '' ? freePool : advised },
    policy: { usual: ['As defined', 'By the policy of the sub-cluster that a node leaves, or else joins, which may be to evict.'] },
    fields: (values) => field('To', select('to', values.to, options, { required: true, autofocus: true }), 'The sub-clusters’ sizes and lists change to match.'),
    request: ({ to }) => ({ path: 'moves', body: { nodes, to: to === freePool ? '' : to } }),
  });
}

export const setRole = (nodes, started, advised) => ofNodes('Set the role of', nodes, started, {
  values: advised,
  fields: (values) => [
    h('div.row',
      field('Role', input('role', values.role, { required: true, autofocus: true, placeholder: 'web' }), '* gives back what attrctl has reserved.'),
      field('Only this much', input('resources', values.resources, { placeholder: 'cpus:2;mem:1024' }), 'Memory is in MB. Empty means the whole node.')),
    choice({ type: 'checkbox', name: 'static', checked: values.static }, 'Static', 'Set it in the agent’s flags, by soft restart.'),
  ],
  patch: (values) => given({ role: values.role, resources: values.resources, static: Boolean(values.static) }),
});

const noTasks = { allowed: [] };
const emptying = { allowed: ['wait', 'move', 'evict'] };

const action = (verb, policy, text) => (nodes, started) => ofNodes(verb, nodes, started, {
  policy, fields: () => intro(text), patch: () => ({ action: verb.toLowerCase() }),
});

const cordon = action('Cordon', noTasks, 'A cordoned node gets no new tasks, through reboots and other changes. Its running tasks are left alone.');
const drain = action('Drain', emptying, 'A drain cordons a node and clears it of tasks. The node stays cordoned afterwards.');
export const uncordon = action('Uncordon', noTasks, 'This lifts the cordon, and has the agent take offers again.');

const maintain = (nodes, started) => ofNodes('Maintain', nodes, started, {
  policy: emptying,
  fields: (values) => field('Hook', input('hook', values.hook, { required: true, autofocus: true, placeholder: 'patch' }),
    'A name under hooks in nodeagent.yaml. Each node in turn is cleared, runs it, and returns to service.'),
  patch: ({ hook }) => ({ action: 'maintain', hook }),
});

export const repair = (nodes) => ofNodes('Repair', nodes, null, {
  fields: () => intro('This makes the node all that attrctl has on record for it.'),
  patch: () => ({ repair: true }),
});

const offered = { Retag: retag, Move: move, Role: setRole, Cordon: cordon, Uncordon: uncordon, Drain: drain, Maintain: maintain };

// changeButtons has a button for each change, or for those whose names pass a test.
export const changeButtons = (nodes, started, suits = () => true) => Object.entries(offered)
  .map(([name, change]) => suits(name) && button(`${name}…`, () => change(nodes, started)));

export const undo = (op) => propose({
  title: `Undo ${op.id}`,
  policy: { usual: ['As before', 'By the policy of the original, but never by eviction.'] },
  fields: () => intro('A new operation reverses ', h('strong', op.summary), '. Evicted tasks do not come back.'),
  request: () => ({ path: `operations/${op.id}/undo` }),
});
