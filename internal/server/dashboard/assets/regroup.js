// The changes that an admin can make to sub-clusters.
import { get } from './api.js';
import { parseAttributes } from './changes.js';
import { showError } from './dialog.js';
import { h } from './dom.js';
import { given } from './options.js';
import { propose } from './propose.js';
import { choice, field, input, intro, select } from './widgets.js';

export const subclusterPath = (name) => `subclusters/${encodeURIComponent(name)}`;

const asDefined = ['As defined', 'By the sub-cluster’s own policy, which may be to evict.'];

const count = (label, name, values, props) => field(label, input(name, values[name], { type: 'number', min: 0, required: true, ...props }));

// The ways to say which nodes are members. Each has a name, its fields, and its part of a definition.
const memberships = {
  size: ['A fixed number', (values) => count('Size', 'size', values), ({ size }) => ({ size: Number(size) })],
  elastic: [
    'Elastic, by demand',
    (values) => [count('Min', 'min', values, { required: false, placeholder: '0' }), count('Max', 'max', values)],
    ({ min, max }) => ({ min: Number(min), max: Number(max) }),
  ],
  nodes: [
    'By name',
    (values) => field('Nodes', input('nodes', values.nodes, { placeholder: 'node1 node2' })),
    ({ nodes }) => ({ nodes: nodes.split(/[\s,]+/).filter(Boolean).sort() }),
  ],
  all: ['All that match', () => null, () => ({ all: true })],
};

const membershipFields = (values, kinds) => h('div.row',
  field('Members', select('membership', values.membership, kinds.map((kind) => [kind, memberships[kind][0]]), { autofocus: true })),
  memberships[values.membership][1](values));

const membershipOf = (values) => memberships[values.membership][2](values);

export const create = () => propose({
  title: 'Create a sub-cluster',
  values: { membership: 'size' },
  policy: {
    legend: 'Tasks on a node that joins or leaves, now and later',
    usual: ['Default', 'They run on when a node joins, and are waited for when one leaves.'],
    together: false,
  },
  fields: (values) => [
    field('Name', input('name', values.name, { required: true, autofocus: true, pattern: '[^.].*', placeholder: 'spark' })),
    membershipFields(values, Object.keys(memberships)),
    values.membership === 'elastic' && h('div.row',
      field('Grows past', input('target', values.target, { placeholder: '80%' })),
      field('Shrinks after', input('cooldown', values.cooldown, { placeholder: '5m' }))),
    h('div.row',
      field('From', input('from', values.from, { placeholder: 'os=linux' }), 'A selector of the nodes that may join.'),
      field('Spread over', input('spread', values.spread, { placeholder: 'rack' }), 'An attribute.')),
    h('div.row',
      field('Role', input('role', values.role), 'Members are reserved for it.'),
      field('Attributes', input('attributes', values.attributes, { placeholder: 'team=data' }), 'Members get these too.')),
    values.role && choice({ type: 'checkbox', name: 'role_only', checked: values.role_only }, 'Role only', 'Set no attribute, so that a move needs no restart.'),
  ],
  request(values) {
    const { name, from, spread, role, target, cooldown } = values;
    const attributes = values.attributes && parseAttributes(values.attributes);
    if (Object.values(attributes).includes(null)) throw new Error('A sub-cluster cannot remove an attribute. Write each as KEY=VALUE.');
    return {
      method: 'PUT', path: subclusterPath(name), headers: { 'If-None-Match': '*' },
      body: { ...membershipOf(values), ...given({ from, spread, role, target, cooldown, attributes, role_only: Boolean(values.role_only) }) },
    };
  },
});

// advised holds any of size, min and max, to start the form with in place of what the sub-cluster has.
export async function resize(name, advised = {}) {
  const c = await get(subclusterPath(name)).catch((error) => showError(`Could not read ${name}`, error.message));
  if (!c) return;
  const values = { size: c.size ?? c.wanted, min: c.min, max: c.max, ...given(advised) };
  propose({
    title: `Resize ${name}`,
    values: { ...values, membership: values.max === undefined ? 'size' : 'elastic' },
    policy: { usual: asDefined },
    fields: (now) => membershipFields(now, ['size', 'elastic']),
    request: (now) => ({ path: `${subclusterPath(name)}/resize`, body: membershipOf(now) }),
  });
}

export const remove = (name) => propose({
  title: `Delete ${name}`,
  policy: { usual: asDefined },
  fields: () => intro('Its nodes go back to the free pool, and lose the attributes and the role that it gave them.'),
  request: () => ({ method: 'DELETE', path: subclusterPath(name) }),
});

export const resume = (c) => propose({
  title: `Resume ${c.name}`,
  policy: { allowed: [], usual: asDefined },
  fields: () => intro('This asks again for its definition, after a failure or a cancel has stopped it.'),
  request: () => ({ method: 'PUT', path: subclusterPath(c.name), body: { ...c, members: [] } }),
});

export const clear = (name) => propose({
  title: `Clear ${name}`,
  policy: { allowed: ['move', 'evict'], together: false },
  fields: () => intro('This takes the foreign tasks off its members, and leaves its own. Under Evict, only a foreign task that cannot be moved is ended.'),
  request: () => ({ path: `${subclusterPath(name)}/clear` }),
});
