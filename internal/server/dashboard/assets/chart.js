// A line chart. The legend gives the latest values, or those under the pointer or the arrow keys.
import { h, redraw } from './dom.js';
import { clock, figure, moment, number } from './format.js';
import { muted } from './widgets.js';

const longestWithoutDates = 12 * 3600_000;

// The time that is pointed at, in every chart at once.
let pointed = null;

function point(time) {
  if (time === pointed) return;
  pointed = time;
  redraw();
}

addEventListener('hashchange', () => point(null));

// ticks returns round values, lowest first, that cover the lines and zero.
function ticks(lines) {
  const values = lines.flatMap((line) => line.points);
  const [low, high] = [Math.min(0, ...values), Math.max(0, ...values)];
  const rough = high / 4 - low / 4 || 0.25;
  const power = 10 ** Math.floor(Math.log10(rough));
  const gap = [1, 2, 2.5, 5, 10].find((n) => n * power >= rough) * power || rough;
  const first = Math.floor(low / gap);
  return Array.from({ length: Math.max(Math.ceil(high / gap) - first, 1) + 1 }, (_, i) => (first + i) * gap);
}

// The h0 makes a dot of a point that has no neighbours.
const outline = (points, y) => points.map((v, i) => {
  if (v === null) return '';
  return i > 0 && points[i - 1] !== null ? `L${i} ${y(v)}` : `M${i} ${y(v)}h0`;
}).join('');

export function chart({ metric, file, lines, more, start, step }) {
  const last = lines[0].points.length - 1;
  const marks = ticks(lines);
  const when = (i) => (last * step > longestWithoutDates ? moment : clock)(start + i * step);
  const y = (v) => (100 - (100 * (v - marks[0])) / (marks.at(-1) - marks[0]) || 0).toFixed(2);
  const clamp = (i) => Math.max(0, Math.min(last, Math.round(i)));
  const at = pointed === null ? null : clamp((pointed - start) / step);
  const moveTo = (i) => point(start + clamp(i) * step);
  const onpointermove = (event) => {
    const box = event.currentTarget.getBoundingClientRect();
    moveTo((last * (event.clientX - box.left)) / box.width);
  };
  const onkeydown = ({ key }) => {
    if (key === 'ArrowLeft' || key === 'ArrowRight') moveTo((at ?? last) + (key === 'ArrowLeft' ? -1 : 1));
  };
  const leave = () => point(null);
  const reading = (points) => {
    const v = at === null ? points.findLast((p) => p !== null) : points[at];
    const ended = at === null && points[last] === null;
    return h('strong', { class: ended && 'muted', title: ended && 'Its last value' }, typeof v === 'number' ? figure(v) : '–');
  };
  return h('figure.chart.panel', { key: `${file}/${metric}` },
    h('figcaption', h('strong', metric), muted(file), h('span.when.muted', at === null ? 'latest' : when(at))),
    h('div.plot',
      h('div.y', { 'aria-hidden': 'true' }, marks.toReversed().map((v) => h('span', figure(v, Math.max(-marks[0], marks.at(-1)))))),
      h('div.area', { tabindex: 0, role: 'img', 'aria-label': `Chart of ${metric}. The arrow keys step through its times.`, onpointermove, onpointerleave: leave, onkeydown, onblur: leave },
        h('svg', { viewBox: `0 0 ${last || 1} 100`, preserveAspectRatio: 'none' },
          marks.map((v) => h('line', { x1: 0, x2: last || 1, y1: y(v), y2: y(v) })),
          at !== null && h('line.cursor', { x1: at, x2: at, y1: 0, y2: 100 }),
          lines.map((line) => h('path', { class: `c${line.colour}`, d: outline(line.points, y) })))),
      h('div.x', { 'aria-hidden': 'true' }, [0, last / 2, last].map((i) => h('span', when(i))))),
    h('ul.legend',
      lines.map((line) => h('li', { class: `c${line.colour}` }, h('span', { title: line.name }, line.name), reading(line.points))),
      more > 0 && h('li.more.muted', `and ${number(more)} more; type in Line to find them`)));
}
