// One operation, node by node.
import { call, get, isAdmin, session } from './api.js';
import { undo } from './changes.js';
import { ask, showError } from './dialog.js';
import { h } from './dom.js';
import { number, took } from './format.js';
import { partStates, progress, underWay } from './operations.js';
import { planOf, terms } from './plan.js';
import { amended, nodeHref, operationHref } from './route.js';
import { ago, badge, button, code, facts, heading, link, muted, notice, pageSize, pager, panel, single, table } from './widgets.js';

export const operation = {
  title: ({ id }) => id,
  load: ({ id, params }, signal) => get(`dashboard/operations/${encodeURIComponent(id)}`, params, signal),
  period: (op) => (op.state === 'running' ? 1000 : 3000),
  head: ({ id }, op) => heading(op?.summary ?? id, h('span', { role: 'status' }, op && badge(op.state)), op && isAdmin() && controls(op)),
  body: (op, { params }) => [
    op.message && op.message !== op.state && notice(op.state === 'failed' ? 'bad' : 'warn', op.message),
    op.warnings?.map((warning) => notice('warn', warning)),
    h('section.panel', facts(
      ['Nodes done', progress(op)],
      ['ID', code(op.id)],
      ['Started', [ago(op.created), ` by ${op.by}`]],
      [op.finished ? 'Took' : 'So far', took(op.created, op.finished)],
      ['Undoes', op.undoes && link(operationHref(op.undoes), op.undoes)],
      ['Deletes', op.deletes?.join(', ')],
      ...terms(op.request))),
    nodes(op, params),
    op.steered && panel('Actions', table('Actions', [
      ['Verb', (s) => s.verb, 'name'],
      ['By', (s) => s.by],
      ['Reason', (s) => s.reason],
      ['When', (s) => ago(s.time), 'number'],
    ], op.steered)),
  ],
};

async function act(op, verb) {
  await call('POST', `operations/${op.id}/${verb}`, { body: {} }).catch((error) => session.token && showError(`Could not ${verb} ${op.id}`, error.message));
  dispatchEvent(new Event('changed'));
}

// A node that failed because it harmed tasks may have the change all the same.
const changedAny = ({ counts, parts }) => counts.succeeded > 0 || parts.items.some((p) => p.outcome === 'applied');

function controls(op) {
  if (!underWay(op)) return h('div.actions', changedAny(op) && button('Undo…', () => undo(op), { key: 'undo' }));
  const [text, verb] = op.state === 'paused' ? ['Resume', 'resume'] : ['Pause', 'pause'];
  return h('div.actions',
    button(text, single(() => act(op, verb))),
    button('Cancel…', () => ask(`Cancel ${op.id}?`,
      [h('strong', op.summary), ' gives up on every node whose agent has not been stopped yet. Nodes that have changed stay so, and it cannot be resumed.'],
      'Cancel the operation', () => act(op, 'cancel'))));
}

function nodes({ counts, parts }, params) {
  const tab = (state, text) => h('a', { key: state, href: amended({ state, offset: 0 }), 'aria-current': (params.state ?? '') === state && 'true' }, text);
  return panel(['Nodes', h('span.tabs', tab('', 'all'), partStates.map((state) => counts[state] > 0 && tab(state, `${number(counts[state])} ${state}`)))],
    parts.total === 0 ? h('p.muted', params.state ? `None is in the state ${params.state}.` : 'It touches no node.') : h('div.parts', table('Nodes', [
      ['Node', (p) => link(nodeHref(p.node), p.node), 'name'],
      ['State', (p) => [badge(p.state), h('small', p.step ?? p.outcome?.replace('_', ' '))]],
      ['Plan', part, 'plans'],
      ['Took', (p) => p.started && took(p.started, p.finished), 'minor number'],
    ], parts.items, (p) => p.node)),
    pager('nodes', parts, pageSize));
}

const part = (p) => [
  p.error && h('p.error', p.error),
  p.harmed && h('ul.plan', p.harmed.map((t) => h('li', badge('failed', 'harmed'), ' task ', code(t.task), muted(` of ${t.framework} ${t.reason}`)))),
  p.detail && h('p', h('strong', p.detail)),
  planOf(p) || (p.state === 'pending' && !p.detail && muted('It is planned when its turn comes.')),
  p.old_agent_id && h('p', 'The agent’s ID is now ', code(p.agent_id)),
  p.notes?.map((note) => h('p.muted', note)),
  p.hint && isAdmin() && h('p.muted', 'Try ', code(p.hint)),
];
