// The changes that an admin can make from the page.
import { call, get } from './api.js';
import { showError } from './dialog.js';
import { h } from './dom.js';
import { counted, some } from './format.js';
import { propose } from './propose.js';
import { field, input } from './widgets.js';

const subject = (nodes) => (nodes.length === 1 ? nodes[0] : counted(nodes.length, 'node'));
const listed = (nodes) => nodes.length > 1 && h('p.muted', some(nodes));

// parseAttributes reads words as `attrctl set` does. Ranges may hold spaces.
function parseAttributes(text) {
  const patch = new Map();
  for (const word of text.match(/(?:\[[^\]]*\]|\S)+/g) ?? ['']) {
    const [, name, value = null] = /^([^=]+)=(.*)$/.exec(word) ?? /^([^=]+)-$/.exec(word) ?? [];
    if (!name) throw new Error(`“${word}” is not a change. Write KEY=VALUE to set an attribute, or KEY- to remove it.`);
    if (patch.has(name)) throw new Error(`The attribute “${name}” is given twice. Keep one.`);
    patch.set(name, value);
  }
  return Object.fromEntries(patch);
}

export const retag = (nodes, started) => propose({
  title: `Retag ${subject(nodes)}`,
  started,
  fields: (values) => [
    listed(nodes),
    field('Attributes', input('attributes', values.attributes, { required: true, autofocus: true, placeholder: 'rack=b ssd=true old-' }), 'KEY=VALUE sets one, and KEY- removes it.'),
  ],
  request: async (values) => ({
    path: 'operations',
    body: { nodes, attributes: parseAttributes(values.attributes) },
    // This is read ahead of the plan, so a change by someone else since then refuses ours.
    headers: { 'If-Match': await call('POST', 'dashboard/etag', { body: nodes }) },
  }),
});

// No sub-cluster can have this name.
const freePool = '/';

export async function move(nodes, started) {
  let subclusters;
  try {
    ({ subclusters } = await get('dashboard/fleet'));
  } catch (error) {
    showError('Could not list the sub-clusters', error.message);
    return;
  }
  propose({
    title: `Move ${subject(nodes)}`,
    started,
    usual: ['As defined', 'By the policy of the sub-cluster that a node leaves, or else joins, which may be to evict.'],
    fields: (values) => [
      listed(nodes),
      field('To', h('select', { name: 'to', value: values.to ?? '', required: true, autofocus: true },
        h('option', { value: '' }, 'Choose…'), h('option', { value: freePool }, 'The free pool'), subclusters.map((name) => h('option', { value: name }, name))),
      'The sub-clusters’ sizes and lists change to match.'),
    ],
    request: ({ to }) => ({ path: 'moves', body: { nodes, to: to === freePool ? '' : to } }),
  });
}

export const undo = (op) => propose({
  title: `Undo ${op.id}`,
  usual: ['As before', 'By the policy of the original, but never by eviction.'],
  fields: () => h('p', { tabindex: -1, autofocus: true }, 'A new operation reverses ', h('strong', op.summary), '. Evicted tasks do not come back.'),
  request: () => ({ path: `operations/${op.id}/undo` }),
});
