// A line chart over time. The legend gives the latest values, or those under the pointer, a finger or the arrow keys.
import { timeTicks, valueTicks } from './axes.js';
import { h, redraw } from './dom.js';
import { figure } from './format.js';
import { exact, instant } from './precise.js';
import { link, muted } from './widgets.js';

const colours = 8;

// The time that is pointed at, in every chart at once.
let pointed = null;

function point(time) {
  if (time === pointed) return;
  pointed = time;
  redraw();
}

addEventListener('hashchange', () => point(null));

// chart draws lines that have a point, or null, for each step of time. start and step are in milliseconds.
//
// A line is { name, points }, and may have a colour (any whole number), an href for its name, and dashed.
// With stairs a value holds until the next one, which suits counts. note follows the title, and footer the legend.
export function chart({ title, note, start, step, lines, stairs = false, footer }) {
  const last = Math.max(1, ...lines.map(({ points }) => points.length - 1));
  const clamp = (i) => Math.max(0, Math.min(last, Math.round(i)));
  const at = pointed === null ? null : clamp((pointed - start) / step);
  const moveTo = (i) => point(start + clamp(i) * step);
  const marks = valueTicks(lines.flatMap((line) => line.points));
  const size = Math.max(-marks[0], marks.at(-1));
  const y = (v) => (100 - (100 * (v - marks[0])) / (marks.at(-1) - marks[0]) || 0).toFixed(2);
  const style = (line, i) => `c${(line.colour ?? i) % colours}${line.dashed ? ' dashed' : ''}`;
  return h('figure.chart.panel', { key: JSON.stringify([title, note]) },
    h('figcaption', h('strong', title), muted(note), h('span.when.muted', at === null ? 'latest' : instant(start + at * step))),
    h('div.plot',
      h('div.y', { 'aria-hidden': 'true' }, marks.toReversed().map((v) => h('span', figure(v, size)))),
      h('div.area', { tabindex: 0, role: 'img', 'aria-label': `Chart of ${title}. The arrow keys step through its times.`, ...handlers(at, last, moveTo) },
        h('svg', { viewBox: `0 0 ${last} 100`, preserveAspectRatio: 'none' },
          marks.map((v) => h('line', { x1: 0, x2: last, y1: y(v), y2: y(v) })),
          at !== null && h('line.cursor', { x1: at, x2: at, y1: 0, y2: 100 }),
          lines.map((line, i) => h('path', { class: style(line, i), d: outline(line.points, y, stairs) })))),
      h('div.x', { 'aria-hidden': 'true' }, timeTicks(start, start + last * step).map(({ share, texts }) => h('div', { '--share': share }, texts.map((text) => h('span', text)))))),
    h('ul.legend', lines.map((line, i) => h('li', { class: style(line, i) },
      h('span', { title: line.name }, line.href ? link(line.href, line.name) : line.name), reading(line.points, at)))),
    footer && h('small', footer));
}

function handlers(at, last, moveTo) {
  const follow = (event) => {
    const box = event.currentTarget.getBoundingClientRect();
    moveTo((last * (event.clientX - box.left)) / box.width);
  };
  return {
    onpointerdown: follow,
    onpointermove: follow,
    // A finger leaves as soon as it is lifted, so its time stays until something else is touched.
    onpointerleave: ({ pointerType }) => pointerType === 'mouse' && point(null),
    onkeydown: ({ key }) => {
      if (key === 'ArrowLeft' || key === 'ArrowRight') moveTo((at ?? last) + (key === 'ArrowLeft' ? -1 : 1));
    },
    onblur: ({ relatedTarget }) => !relatedTarget?.matches('.area') && point(null),
  };
}

addEventListener('click', ({ target }) => !target.closest('.area') && point(null));

// The h0 makes a dot of a point that has no neighbours.
const outline = (points, y, stairs) => points.map((v, i) => {
  if (v === null) return '';
  if (i === 0 || points[i - 1] === null) return `M${i} ${y(v)}h0`;
  return stairs ? `H${i}V${y(v)}` : `L${i} ${y(v)}`;
}).join('');

function reading(points, at) {
  const v = at === null ? points.findLast((p) => p !== null) : points[at];
  const ended = at === null && points.at(-1) === null;
  // A sum or a mean has rounding errors past 15 digits.
  const text = typeof v === 'number' ? exact(Number.isInteger(v) ? v : Number(v.toPrecision(15))) : '–';
  return h('strong', { class: ended && 'muted', title: ended && 'Its last value' }, text);
}
