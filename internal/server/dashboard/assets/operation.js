// One operation, node by node.
import { act, amend, cancel, skip } from './actions.js';
import { get, isAdmin } from './api.js';
import { undo } from './changes.js';
import { h } from './dom.js';
import { number, took } from './format.js';
import { nextStep } from './next.js';
import { changeStates, progress, stateBadges, underWay, undoState } from './operations.js';
import { optionFacts } from './options.js';
import { overview, planOf } from './plan.js';
import { prose, warning } from './prose.js';
import { amended, nodeHref, operationHref } from './route.js';
import { ago, badge, button, code, facts, heading, link, muted, notice, pageSize, pager, panel, single, table } from './widgets.js';

export const operation = {
  title: ({ id }) => id,
  load: ({ id, params }, signal) => get(`dashboard/operations/${encodeURIComponent(id)}`, params, signal),
  period: (op) => (op.state === 'running' ? 1000 : 3000),
  head: ({ id }, op) => heading(op?.summary ?? id, h('span.chips', { role: 'status' }, op && stateBadges(op)), op && isAdmin() && controls(op)),
  body: (op, { params }) => [
    op.message && op.message !== op.state && notice(op.state === 'failed' ? 'bad' : 'warn', prose(op.message)),
    op.undo && notice('busy', `It is ${undoState(op.undo)} by `, link(operationHref(op.undo.id), op.undo.id), '.'),
    op.warnings?.map(warning),
    h('section.panel', facts(
      ['Nodes done', progress(op)],
      ['ID', code(op.id)],
      ['Started', [ago(op.created), ` by ${op.by}`]],
      [op.finished ? 'Took' : 'So far', took(op.created, op.finished)],
      ['Undoes', op.undoes && link(operationHref(op.undoes), op.undoes)],
      ['Deletes', op.deletes?.join(', ')],
      ...optionFacts(op.request),
      ['No undo', !op.undo && prose(op.no_undo)])),
    (op.definitions || op.follow_ups) && panel('Beyond its nodes', overview(op)),
    nodes(op, params),
    op.steered && panel('Actions', table('Actions', [
      ['Action', (s) => s.verb, 'name'],
      ['By', (s) => s.by],
      ['Reason', (s) => s.reason],
      ['When', (s) => ago(s.time), 'number'],
    ], op.steered)),
  ],
};

function controls(op) {
  const [text, verb] = op.state === 'paused' ? ['Resume', 'resume'] : ['Pause', 'pause'];
  const unsettled = op.state !== 'cancelled' && op.state !== 'succeeded' && (op.counts.failed > 0 || op.counts.skipped > 0);
  const undone = op.undo && undoState(op.undo) !== 'partly undone';
  return h('div.actions',
    unsettled && [button('Retry', single(() => act(op.id, 'retry'))), button('Skip…', () => skip(op.id))],
    underWay(op) && button(text, single(() => act(op.id, verb))),
    (underWay(op) || unsettled) && button('Amend…', () => amend(op.id)),
    underWay(op) && button('Cancel…', () => cancel(op)),
    !underWay(op) && !op.no_undo && !undone && button('Undo…', () => undo(op)));
}

function nodes({ counts, parts }, params) {
  const tab = (state, text) => h('a', { key: state, href: amended({ state, offset: 0 }), 'aria-current': (params.state ?? '') === state && 'true' }, text);
  return panel(['Nodes', h('span.tabs', tab('', 'all'), changeStates.map((state) => counts[state] > 0 && tab(state, `${number(counts[state])} ${state}`)))],
    parts.total === 0 ? h('p.muted', params.state ? `None is in the state ${params.state}.` : 'It touches no node.') : h('div.parts', table('Nodes', [
      ['Node', (p) => link(nodeHref(p.node), p.node), 'name'],
      ['State', (p) => [badge(p.state), h('small', p.step ?? p.outcome?.replace('_', ' '))]],
      ['Plan', details, 'long plans'],
      ['Took', (p) => p.started && took(p.started, p.finished), 'number'],
    ], parts.items, (p) => p.node)),
    pager('nodes', parts, pageSize));
}

const details = (p) => [
  p.error && h('p.error', prose(p.error)),
  p.harmed && h('ul.plan', p.harmed.map((t) => h('li', badge('failed', 'harmed'), ' task ', code(t.task), muted(` of ${t.framework} ${t.reason}`)))),
  p.detail && h('p', h('strong', prose(p.detail))),
  planOf(p) || (p.state === 'pending' && !p.detail && muted('It is planned when its turn comes.')),
  p.old_agent_id && h('p', 'The agent’s ID is now ', code(p.agent_id)),
  p.notes?.map((note) => h('p.muted', prose(note))),
  p.hook?.output && h('pre', p.hook.output),
  p.hint && isAdmin() && h('p', nextStep(p.hint)),
];
