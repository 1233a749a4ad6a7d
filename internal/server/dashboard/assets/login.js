// Asks for a token.
import { Problem, call, session, setToken } from './api.js';
import { h, redraw } from './dom.js';
import { prose } from './prose.js';
import { code, field, input, notice, valuesOf } from './widgets.js';

const patience = 15_000;

let refusal = '';

async function check(token) {
  if (!/^[!-~]+$/.test(token)) throw new Problem(400, 'That is not a token. Paste the one line of a token file.');
  const { kind } = await call('GET', 'whoami', { token, signal: AbortSignal.timeout(patience) });
  if (kind === 'join' || kind === 'node') throw new Problem(403, `That is a ${kind} token. Use an admin's or a viewer's.`);
}

async function submit(event) {
  event.preventDefault();
  const { token } = valuesOf(event.currentTarget);
  try {
    await check(token);
    refusal = '';
    setToken(token);
  } catch (error) {
    refusal = error.message;
    redraw();
  }
}

export const login = () => h('main.login', h('form.panel', { onsubmit: submit },
  h('h1.brand', h('img', { src: 'assets/icon.svg', alt: '' }), 'attrctl'),
  refusal ? notice('bad', prose(refusal)) : session.notice && notice('warn', session.notice),
  field('Token', input('token', '', { type: 'password', required: true })),
  h('button.primary', 'Log in'),
  h('p.muted', 'The server writes ', code('admin.token'), ' and ', code('viewer.token'), ' into its data directory. This tab keeps the token until you close it.')));
