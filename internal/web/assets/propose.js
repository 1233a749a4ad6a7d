// The way to any change: a form, then the plan from a dry run, then that very plan for real.
import { call } from './api.js';
import { closeDialog, isDialogOpen, openDialog } from './dialog.js';
import { h } from './dom.js';
import { counted } from './format.js';
import { digest, review } from './plan.js';
import { go, operationHref } from './route.js';
import { button, field, input, notice, valuesOf } from './widgets.js';

const policies = [
  ['wait', 'Wait', 'They finish by themselves. At the deadline the node is skipped.'],
  ['keep', 'Keep', 'They run on through the change, if they can.'],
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
  const draw = openDialog();
  let values = {};
  let busy = false;

  function form(error) {
    const oninput = (event) => {
      values = Object.fromEntries(new FormData(event.target.form));
      form();
    };
    draw({
      key: 'form', title, submit: plan,
      body: [h('div.fields', { oninput }, fields(values), termFields(values, usual)), error && notice('bad', error.message)],
      buttons: [button('Close', closeDialog), h('button.primary', { 'aria-disabled': String(busy) }, busy ? 'Asking the nodes…' : 'Show the plan')],
    });
  }

  async function plan(element) {
    if (busy) return;
    values = valuesOf(element);
    busy = true;
    form();
    try {
      const { path, body, headers } = await request(values);
      const change = { body: { ...body, ...termsOf(values) }, headers };
      const op = await call('POST', path, { body: change.body, query: { dry_run: true } });
      busy = false;
      confirm(op, path, change);
    } catch (error) {
      busy = false;
      form(error);
    }
  }

  function confirm(op, path, { body, headers }) {
    const sum = digest(op);
    // One key for the plan, so that confirming again after a lost answer starts nothing twice.
    const key = newKey();
    let offset = 0;
    let error;
    const possible = () => !busy && sum.failed === 0 && (!error || error.passing);
    const turn = (to) => {
      offset = to;
      show();
    };
    const show = () => draw({
      key: 'plan', title, submit,
      body: [
        error && notice('bad', error.message, ' ', error.passing ? 'It may have started. Confirm again to find out; it cannot start twice.' : 'Go back to plan it afresh.'),
        // The focus starts on the plan, so that a second Enter confirms nothing unread.
        h('div.fields', { tabindex: -1, autofocus: true, role: 'group', 'aria-label': 'The plan' }, review(op, sum, offset, turn)),
      ],
      buttons: [
        button('Back', () => busy || form()),
        h('button', { class: body.tasks === 'evict' || sum.evict > 0 ? 'danger' : 'primary', 'aria-disabled': String(!possible()) },
          sum.evict > 0 ? `Confirm, and end ${counted(sum.evict, 'task')}` : 'Confirm'),
      ],
    });
    async function submit() {
      if (!possible()) return;
      busy = true;
      show();
      try {
        const { id } = await call('POST', path, { body, query: { plan: op.digest }, headers: { ...headers, 'Idempotency-Key': key } });
        started?.();
        if (isDialogOpen()) go(operationHref(id));
      } catch (problem) {
        [busy, error] = [false, problem];
        show();
      }
    }
    show();
  }

  form();
}
