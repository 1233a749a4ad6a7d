// Numbers and times as people read them.

const whole = new Intl.NumberFormat('en', { maximumFractionDigits: 1 });
const precise = new Intl.NumberFormat('en', { maximumSignificantDigits: 4 });
const compact = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 4 });
const scientific = new Intl.NumberFormat('en', { notation: 'scientific', maximumSignificantDigits: 3 });

export const number = (n) => whole.format(n);

export const counted = (n, noun) => `${number(n)} ${noun}${n === 1 ? '' : 's'}`;

export const shownNames = 12;

export const some = (names) => names.slice(0, shownNames).join(', ') + (names.length > shownNames ? ` and ${number(names.length - shownNames)} more` : '');

// figure is for a job's values, which may be of any size.
// Those on one axis are all written in the way that suits its size.
export function figure(n, size = Math.abs(n)) {
  if (n === 0) return '0';
  if (size >= 1e15 || (size > 0 && size < 1e-3)) return scientific.format(n);
  return (size >= 1e4 ? compact : precise).format(n);
}

export const cpus = (use) => `${number(use.used_cpus)} / ${number(use.cpus)}`;

export function memory(use) {
  const [unit, mb] = use.mem >= 2 ** 20 ? ['TB', 2 ** 20] : ['GB', 2 ** 10];
  return `${number(use.used_mem / mb)} / ${number(use.mem / mb)} ${unit}`;
}

export function megabytes(mb) {
  if (mb >= 2 ** 20) return `${number(mb / 2 ** 20)} TB`;
  return mb >= 2 ** 10 ? `${number(mb / 2 ** 10)} GB` : `${number(mb)} MB`;
}

const amountWriters = new Map(Object.entries({
  cpus: (n) => counted(n, 'CPU'), gpus: (n) => counted(n, 'GPU'), mem: (n) => `${megabytes(n)} memory`, disk: (n) => `${megabytes(n)} disk`,
}));

// amounts writes resources that are given by name.
export const amounts = (byName = {}) => Object.entries(byName).map(([name, n]) => amountWriters.get(name)?.(n) ?? `${number(n)} ${name}`).join(', ');

// withUnits adds them to resources as Mesos writes them, such as cpus:2; mem(web):1024.
export const withUnits = (text) => text?.replace(/(?<=^|; ?)(mem|disk)([([][^;]*)?:[\d.]+(?=[;,]|$)/g, '$& MB');

export const pairs = (values) => Object.entries(values).map((pair) => pair.join('=')).join(' ');

export function duration(ms) {
  const s = Math.max(ms, 0) / 1000;
  if (s < 60) return `${Math.floor(s)} s`;
  if (s < 3600) return `${Math.floor(s / 60)} min`;
  return s < 2 * 86400 ? `${Math.floor(s / 3600)} h` : `${Math.floor(s / 86400)} days`;
}

// took is how long something ran, or has run so far.
export function took(from, to) {
  const ms = (to ? new Date(to) : Date.now()) - new Date(from);
  return to && ms < 10_000 ? `${number(ms / 1000)} s` : duration(ms);
}

export const clock = (time) => new Date(time).toLocaleTimeString([], { hourCycle: 'h23' });

export const moment = (time) => new Date(time).toLocaleString([], { dateStyle: 'medium', timeStyle: 'short', hourCycle: 'h23' });

export const poolName = (name) => name || 'Free pool';
