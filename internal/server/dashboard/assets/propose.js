// The way to any change: a form, then the plan from a dry run, then that very plan for real.
import { call, session } from './api.js';
import { Dialog, closeDialog, isDialogOpen, showError } from './dialog.js';
import { h } from './dom.js';
import { counted } from './format.js';
import { digest, review } from './plan.js';
import { go, operationHref } from './route.js';
import { button, field, input, single, valuesOf } from './widgets.js';

const policies = [
  ['wait', 'Wait', 'They finish by themselves. At the deadline the node is skipped.'],
  ['keep', 'Keep', 'They run on through the change, if they can.'],
  ['move', 'Move', 'Their framework moves them, with no loss of capacity. Those that it cannot move are waited for.'],
  ['evict', 'Evict', 'They are ended, and so is every other task on their node.'],
];

// crypto.randomUUID is missing from a page that is served without TLS.
const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join('-');

function termFields(values, usual) {
  return [
    h('fieldset', h('legend', 'Tasks that the change affects'),
      [usual && ['', ...usual], ...policies].filter(Boolean).map(([value, name, text], i) => h('label.choice',
        h('input', { type: 'radio', name: 'tasks', value, checked: values.tasks === undefined ? i === 0 : values.tasks === value }),
        h('strong', name), h('span.muted', text)))),
    h('div.row',
      field('Deadline', input('deadline', values.deadline, { placeholder: '30m' })),
      values.tasks === 'evict' && field('Evict after', input('evict_after', values.evict_after, { placeholder: '0s' })),
      field('Nodes at once', input('max_unavailable', values.max_unavailable, { placeholder: 'the default' }))),
    field('Reason', input('reason', values.reason, { maxlength: 1024, placeholder: 'for the record' })),
  ];
}

function termsOf({ tasks, deadline, evict_after, max_unavailable, reason }) {
  return Object.fromEntries(Object.entries({ tasks, deadline, evict_after, max_unavailable, reason }).filter(([, value]) => value));
}

// propose takes fields(values) for the top of the form, and request(values),
// which gives the path, body and headers of a POST. usual names and explains the
// task policy that applies if none is chosen.
export function propose({ title, fields, request, usual, started }) {
  const dialog = new Dialog();
  let values = {};
  // asking calls off the dry run that is under way, if one is.
  let asking = null;

  function form(error) {
    asking?.abort();
    asking = null;
    drawForm(error);
  }

  function drawForm(error) {
    // An edit calls off the dry run, whose plan would be for what the form said before.
    const oninput = (event) => {
      values = Object.fromEntries(new FormData(event.target.form));
      form();
    };
    dialog.draw({
      key: 'form', title, submit: plan, trouble: error?.message,
      body: h('div.fields', { oninput }, fields(values), termFields(values, usual)),
      buttons: [button('Close', closeDialog), h('button.primary', { 'aria-disabled': String(Boolean(asking)) }, asking ? 'Asking the nodes…' : 'Show the plan')],
    });
  }

  async function plan(element) {
    if (asking) return;
    const { signal } = (asking = new AbortController());
    const terms = termsOf((values = valuesOf(element)));
    drawForm();
    try {
      const { path, body, headers } = await request(values);
      const change = { path, body: { ...body, ...terms }, headers };
      const op = await call('POST', path, { ...change, query: { dry_run: true }, signal });
      if (!signal.aborted) confirm(op, change);
    } catch (error) {
      if (!signal.aborted) form(error);
    }
  }

  function confirm(op, { path, body, headers }) {
    const sum = digest(op);
    // One key for the plan, so that confirming again after a lost answer starts nothing twice.
    const key = newKey();
    let offset = 0;
    let busy = false;
    let error;
    const possible = () => !busy && sum.failed === 0 && (!error || error.passing);
    const turn = (to) => {
      offset = to;
      show();
    };
    const show = () => dialog.draw({
      key: 'plan', title, submit, trouble: error && `${sentence(error)} ${advice(error)}`,
      // The focus starts on the plan, so that a second Enter confirms nothing unread.
      body: h('div.fields', { tabindex: -1, autofocus: true, role: 'group', 'aria-label': 'The plan' }, review(op, sum, usual?.[1], offset, turn)),
      buttons: [
        button('Back', () => busy || form(), { 'aria-disabled': String(busy) }),
        h('button', { class: sum.evicts ? 'danger' : 'primary', 'aria-disabled': String(!possible()), onclick: single() },
          !sum.evicts ? 'Confirm' : `Confirm, and end ${sum.evict > 0 && sum.unplannedEvictions === 0 ? counted(sum.evict, 'task') : 'any tasks'}`),
      ],
    });
    async function submit() {
      if (!possible()) return;
      busy = true;
      show();
      try {
        const { id } = await call('POST', path, { body, query: { plan: op.digest }, headers: { ...headers, 'Idempotency-Key': key } });
        started?.();
        // Escape does not take a confirmation back, so its outcome is shown all the same.
        if (dialog.open || !isDialogOpen()) go(operationHref(id));
      } catch (problem) {
        [busy, error] = [false, problem];
        if (dialog.open) show();
        else if (session.token) showError(title, `${sentence(problem)} ${unsure(problem) ? 'It may have started. Look under Operations.' : 'Nothing was started.'}`);
      }
    }
    show();
  }

  form();
}

const sentence = ({ message }) => message.replace(/\.?$/, '.');

// A request that was turned away for coming too fast has started nothing.
const unsure = (problem) => problem.passing && problem.status !== 429;

function advice(problem) {
  if (unsure(problem)) return 'It may have started. Confirm again to find out; it cannot start twice.';
  return problem.passing ? 'Confirm again in a while.' : 'Go back to plan it afresh.';
}
