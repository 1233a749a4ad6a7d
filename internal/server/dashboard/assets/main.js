// The frame of the page. It shows the view that the address names, and keeps it fed.
//
// A view has title(route), load(route, signal), period(data) and body(data, route).
// Its head(route, data) is shown even while there is no data.
import { get, session, setToken } from './api.js';
import { closeDialog } from './dialog.js';
import { h, onRedraw, patch, redraw } from './dom.js';
import { Feed } from './feed.js';
import { fleet } from './fleet.js';
import { clock, moment } from './format.js';
import { job } from './job.js';
import { jobs } from './jobs.js';
import { login } from './login.js';
import { node } from './node.js';
import { operation } from './operation.js';
import { operations } from './operations.js';
import { prose } from './prose.js';
import { current, href } from './route.js';
import { selection } from './selection.js';
import { statsTask } from './statstask.js';
import { status } from './status.js';
import { subcluster } from './subcluster.js';
import { subclusters } from './subclusters.js';
import { tasks } from './tasks.js';
import { why } from './why.js';
import { button, empty, focusView, heading, link, muted, notice } from './widgets.js';
import { work } from './work.js';

// Each tab has an address, a name, and any other sections that come under it.
const tabs = [['', 'Status'], ['nodes', 'Fleet'], ['subclusters', 'Sub-clusters'], ['jobs', 'Jobs', 'tasks', 'why'], ['operations', 'Operations'], ['stats', 'Stats']];
const views = new Map([
  ['', status], ['nodes', fleet], ['nodes/', node], ['subclusters', subclusters], ['subclusters/', subcluster],
  ['jobs', work], ['tasks', tasks], ['why', why], ['operations', operations], ['operations/', operation],
  ['stats', jobs], ['stats/job', job], ['stats/task', statsTask],
]);

const lost = {
  title: () => 'No such page',
  head: () => heading('No such page'),
  load: async () => ({}),
  period: () => 60_000,
  body: () => empty('Nothing is at this address.', link(href(''), 'Go to the status')),
};

let route, view, feed, heartbeat, arrived;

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
  feed = session.token && new Feed(async (signal) => ({ route: next, answer: await load(next, signal), time: Date.now() }), ({ answer }) => period(answer), same ? feed?.data : null);
  arrived ||= !same;
  redraw();
}

// beat is a cheap read with little patience. It finds a server that hangs, which a view's own read cannot
// tell from one that has much to do, and it finds the moment at which the server is back.
async function beat(signal) {
  const promptly = AbortSignal.any([signal, AbortSignal.timeout(5000)]);
  session.user ??= await get('whoami', {}, promptly);
  const freeze = await get('freeze', {}, promptly);
  session.frozen = freeze.frozen;
  if (heartbeat.error) feed.refresh();
  return freeze;
}

function begin() {
  heartbeat?.stop();
  heartbeat = session.token && new Feed(beat, () => 2000);
  selection.clear();
  route = null;
  navigate();
}

function refresh() {
  feed?.refresh();
  heartbeat?.refresh();
}

function banner() {
  const tab = ([path, text, ...others]) => h('a', { href: href(path), 'aria-current': [path, ...others].includes(route.section) && 'page' }, text);
  return h('header.top',
    h('a.brand', { href: href(''), 'aria-label': 'attrctl' }, h('img', { src: 'assets/icon.svg', alt: '' }), h('span', 'attrctl')),
    h('nav', { 'aria-label': 'Sections' }, tabs.map(tab)),
    h('div.user', session.user && muted(session.user.name, session.user.kind !== 'admin' && ' · read only'), button('Log out', () => setToken(null))));
}

const outage = () => [feed.error, heartbeat.error].find((error) => error?.passing);

function alerts() {
  const trouble = outage();
  const age = feed.data && `What you see is from ${clock(feed.data.time)}, and may be out of date. `;
  const freeze = heartbeat.data;
  return h('div.alerts', { role: 'status' },
    trouble && notice('warn', h('strong', trouble.status === 429 ? 'attrctl asks for a pause. ' : 'attrctl is away. '),
      age, 'The page keeps trying. ', trouble.status > 0 && muted('(', prose(trouble.message), ') '),
      trouble.status !== 429 && button('Try now', refresh, { class: 'inline' })),
    !trouble && feed.overdue && notice('warn', h('strong', 'attrctl is slow to answer. '), age),
    freeze?.frozen && notice('busy', h('strong', 'The fleet is frozen. '), 'No operation starts on further nodes. ',
      muted(`By ${freeze.by}, since ${moment(freeze.since)}: `, freeze.reason || 'no reason given')));
}

function content() {
  const refusal = [feed.error, !session.user && heartbeat.error].find((error) => error && !error.passing);
  if (refusal) return notice('bad', prose(refusal.message));
  if (feed.data && session.user) return view.body(feed.data.answer, feed.data.route);
  return h('div.empty.loading', feed.error || heartbeat.error ? 'Waiting for attrctl…' : 'Loading…');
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
    h('main', { id: 'main', key: `${route.section}/${route.id}`, class: outage() && 'stale' }, view.head(route, feed.data?.answer), content()),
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
