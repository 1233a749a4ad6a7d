// The time that a view of stats covers. In the address it is a window that ends now, or since and until.
import { h } from './dom.js';
import { amended, go } from './route.js';
import { field, input, link, select, valuesOf } from './widgets.js';

const minute = 60_000;
const windows = [
  ['5m', 'Last 5 minutes', 5], ['15m', 'Last 15 minutes', 15], ['1h', 'Last hour', 60], ['6h', 'Last 6 hours', 360],
  ['24h', 'Last 24 hours', 1440], ['7d', 'Last 7 days', 7 * 1440], ['all', 'All that is kept', 1440],
];

export const isRange = ({ since, until }) => Date.parse(since) <= Date.parse(until);

const windowOf = ({ window }) => windows.find(([value]) => value === window) ?? windows[0];

const isAll = (params) => !isRange(params) && params.window === 'all';

// periodOf is the part of an address that a link to another view takes along.
export const periodOf = ({ window, since, until }) => ({ window, since, until });

// periodQuery is for the page's own routes. The API's take a window as since.
export function periodQuery(params) {
  if (isRange(params)) return { since: params.since, until: params.until };
  return isAll(params) ? {} : { window: windowOf(params)[0] };
}

// periodHref is this view for another period, from its first page.
const periodHref = ({ window, since, until }) => amended({ window, since, until, offset: 0, problems: 0, before: '' });

const iso = (time) => new Date(time).toISOString().replace('.000Z', 'Z');

// rangeHref takes milliseconds, and widens them to whole seconds.
export const rangeHref = (since, until) => periodHref({ since: iso(Math.floor(since / 1000) * 1000), until: iso(Math.ceil(until / 1000) * 1000) });

// periodForm starts a range from what is shown, which is a pair of times if the view knows it.
export function periodForm(params, shown = [Date.now() - windowOf(params)[2] * minute, Date.now()]) {
  const onchange = ({ target }) => {
    if (target.name === 'window') go(target.value === 'range' ? rangeHref(...shown) : periodHref({ window: target.value }));
  };
  const onsubmit = (event) => {
    event.preventDefault();
    const { since, until } = valuesOf(event.currentTarget);
    go(rangeHref(...[Date.parse(since), Date.parse(until)].sort((a, b) => a - b)));
  };
  return h('form.filters.period', { onchange, onsubmit },
    field('Time', select('window', isRange(params) ? 'range' : windowOf(params)[0], [...windows, ['range', 'From and to…']])),
    isRange(params) && range(Date.parse(params.since), Date.parse(params.until)));
}

function range(since, until) {
  const local = (time) => new Date(time - new Date(time).getTimezoneOffset() * minute).toISOString().slice(0, 19);
  const timeField = (label, name, time) => field(label, input(name, local(time), { type: 'datetime-local', step: 1, required: true, max: '9999-12-31T23:59:59' }));
  const length = until - since;
  return [
    timeField('From', 'since', since),
    timeField('To', 'until', until),
    h('div.steps', h('button', 'Show'), link(rangeHref(since - length, since), 'Earlier'), link(rangeHref(until, until + length), 'Later')),
  ];
}

// widen is advice for a view that has nothing in its period.
export const widen = (params) => !isAll(params) && link(periodHref({ window: 'all' }), 'Show all that is kept');
