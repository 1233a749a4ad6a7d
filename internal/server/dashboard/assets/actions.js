// What an admin can do to an operation.
import { call, session } from './api.js';
import { announceChange, ask } from './ask.js';
import { showError } from './dialog.js';
import { h } from './dom.js';
import { some } from './format.js';
import { policyFields, reasonField, optionsOf } from './options.js';
import { digest, review } from './plan.js';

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

async function confirmEviction(id, options) {
  const plan = await call('POST', `${operationPath(id)}/amend`, { query: { dry_run: true }, body: options });
  let offset = 0;
  ask({
    title: `Let ${id} evict?`,
    body: (_, redraw) => review(plan, digest(plan), undefined, offset, (to) => {
      offset = to;
      redraw();
    }),
    yes: 'Evict them',
    send: () => post(id, 'amend', options),
  });
}
