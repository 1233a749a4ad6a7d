// The way to any change: a form, then the plan from a dry run, then that very plan for real.
import { call, session } from './api.js';
import { Dialog, closeDialog, isDialogOpen, showError } from './dialog.js';
import { h } from './dom.js';
import { counted } from './format.js';
import { policyFields, reasonField, optionsOf } from './options.js';
import { digest, review } from './plan.js';
import { go, operationHref } from './route.js';
import { button, single, valuesOf } from './widgets.js';

// crypto.randomUUID is missing from a page that is served without TLS.
const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join('-');

// propose takes fields(values) for the top of the form, and request(values), which gives
// the method, path, body and headers of the change. policy is for policyFields.
export function propose({ title, fields, request, policy = {}, started, values = {} }) {
  const dialog = new Dialog();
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
      body: h('div.fields', { oninput }, fields(values), policyFields(values, policy), reasonField(values)),
      buttons: [button('Close', closeDialog), h('button.primary', { 'aria-disabled': String(Boolean(asking)) }, asking ? 'Asking the nodes…' : 'Show the plan')],
    });
  }

  async function plan(element) {
    if (asking) return;
    const { signal } = (asking = new AbortController());
    const options = optionsOf((values = valuesOf(element)));
    drawForm();
    try {
      const { method = 'POST', path, body, headers } = await request(values);
      const change = { method, path, body: { ...body, ...options }, headers };
      const op = await call(method, path, { ...change, query: { dry_run: true }, signal });
      if (!signal.aborted) confirm(op, change);
    } catch (error) {
      if (!signal.aborted) form(error);
    }
  }

  function confirm(op, { method, path, body, headers }) {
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
      body: h('div.fields', { tabindex: -1, autofocus: true, role: 'group', 'aria-label': 'The plan' }, review(op, sum, policy.usual?.[1], offset, turn)),
      buttons: [
        button('Back', () => busy || form(), { 'aria-disabled': String(busy) }),
        h('button', { class: sum.evicts || op.deletes ? 'danger' : 'primary', 'aria-disabled': String(!possible()), onclick: single() },
          !sum.evicts ? 'Confirm' : `Confirm, and end ${op.impact.tasks > 0 && op.impact.unplanned === 0 ? counted(op.impact.tasks, 'task') : 'any tasks'}`),
      ],
    });
    async function submit() {
      if (!possible()) return;
      busy = true;
      show();
      try {
        const { id } = await call(method, path, { body, query: { plan: op.digest }, headers: { ...headers, 'Idempotency-Key': key } });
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
