// The frame of the page. It shows the view that the address names, and keeps it fed.
//
// A view has title(route), load(route, signal), period(data) and body(data, route).
// Its head(route, data) is shown even while there is no data.
import { get, session, setToken } from './api.js';
import { closeDialog } from './dialog.js';
import { h, onRedraw, patch, redraw } from './dom.js';
import { Feed } from './feed.js';
import { fleet } from './fleet.js';
import { moment } from './format.js';
import { job } from './job.js';
import { jobs } from './jobs.js';
import { login } from './login.js';
import { node } from './node.js';
import { operation } from './operation.js';
import { operations } from './operations.js';
import { current, href } from './route.js';
import { selection } from './selection.js';
import { statsTask } from './statstask.js';
import { button, empty, focusView, heading, link, muted, notice } from './widgets.js';

const sections = [['', 'Fleet'], ['operations', 'Operations'], ['stats', 'Stats']];
const views = new Map([['', fleet], ['nodes/', node], ['operations', operations], ['operations/', operation], ['stats', jobs], ['stats/job', job], ['stats/task', statsTask]]);

const lost = {
  title: () => 'No such page',
  head: () => heading('No such page'),
  load: async () => ({}),
  period: () => 60_000,
  body: () => empty('Nothing is at this address.', link(href(''), 'Go to the fleet')),
};

let route, view, feed, status, arrived;

function navigate() {
  const next = current();
  const same = route?.section === next.section && route.id === next.id;
  route = next;
  view = (route.id ? views.get(`${route.section}/${route.id}`) ?? views.get(`${route.section}/`) : views.get(route.section)) ?? lost;
  closeDialog();
  feed?.stop();
  const { load, period } = view;
  // Under a new filter the old answer stays until the new one comes, so nothing jumps.
  // It keeps its own route, so that it is never taken for the answer to the new one.
  feed = session.token && new Feed(async (signal) => ({ route: next, answer: await load(next, signal) }), ({ answer }) => period(answer), same ? feed?.data : null);
  arrived ||= !same;
  redraw();
}

function begin() {
  status?.stop();
  status = session.token && new Feed(async (signal) => {
    session.user ??= await get('whoami', {}, signal);
    return get('freeze', {}, signal);
  }, () => 5000);
  selection.clear();
  route = null;
  navigate();
}

function refresh() {
  feed?.refresh();
  status?.refresh();
}

function banner() {
  const section = route.section === 'nodes' ? '' : route.section;
  return h('header.top',
    h('a.brand', { href: href(''), 'aria-label': 'attrctl' }, h('img', { src: 'assets/icon.svg', alt: '' }), h('span', 'attrctl')),
    h('nav', { 'aria-label': 'Sections' }, sections.map(([path, text]) => h('a', { href: href(path), 'aria-current': path === section && 'page' }, text))),
    h('div.user', session.user && muted(session.user.name, session.user.kind !== 'admin' && ' · read only'), button('Log out', () => setToken(null))));
}

function alerts() {
  const trouble = [feed.error, status.error].find((error) => error?.passing);
  const freeze = status.data;
  return h('div.alerts', { role: 'status' },
    trouble && notice('warn', h('strong', trouble.status === 429 ? 'attrctl asks for a pause. ' : 'attrctl is away. '),
      feed.data && 'What you see may be out of date. ', 'The page keeps trying. ', trouble.status > 0 && muted(`(${trouble.message}) `),
      trouble.status !== 429 && button('Try now', refresh, { class: 'inline' })),
    freeze?.frozen && notice('busy', h('strong', 'The fleet is frozen. '), 'No operation starts on further nodes. ',
      muted(`By ${freeze.by}, since ${moment(freeze.since)}: `, freeze.reason || 'no reason given')));
}

function content() {
  const refusal = [feed.error, !session.user && status.error].find((error) => error && !error.passing);
  if (refusal) return notice('bad', refusal.message);
  if (feed.data && session.user) return view.body(feed.data.answer, feed.data.route);
  return h('div.empty.loading', feed.error || status.error ? 'Waiting for attrctl…' : 'Loading…');
}

function skip(event) {
  event.preventDefault(); // the fragment is the view's address
  focusView();
}

onRedraw(() => {
  const focused = document.activeElement;
  document.title = `${session.token ? view.title(route) : 'Log in'} · attrctl`;
  patch(document.getElementById('app'), session.token ? [
    h('a.skip', { href: '#main', onclick: skip }, 'Skip to content'),
    banner(),
    alerts(),
    h('main', { id: 'main', key: `${route.section}/${route.id}` }, view.head(route, feed.data?.answer), content()),
  ] : login());
  if (arrived) scrollTo(0, 0);
  if (!session.token) {
    if (arrived) document.querySelector('input').focus();
  } else if (arrived || !focused.isConnected) {
    focusView();
  }
  arrived = false;
});

addEventListener('hashchange', navigate);
addEventListener('session', begin);
addEventListener('changed', refresh);
begin();
