// Where a chart's axes are marked.

// valueTicks returns round values, lowest first, that cover the values and zero. Whole values get whole ticks.
export function valueTicks(values) {
  const [low, high] = [Math.min(0, ...values), Math.max(0, ...values)];
  const whole = values.every((v) => v === null || Number.isInteger(v));
  const rough = Math.max(high / 4 - low / 4, whole ? 1 : 0) || 0.25;
  const power = 10 ** Math.floor(Math.log10(rough));
  const gap = [1, 2, 5, 10].find((n) => n * power >= rough) * power || rough;
  const first = Math.floor(low / gap);
  return Array.from({ length: Math.max(Math.ceil(high / gap) - first, 1) + 1 }, (_, i) => (first + i) * gap);
}

const [second, minute, hour, day] = [1000, 60_000, 3600_000, 86400_000];
const gaps = [[second, 1, 2, 5, 10, 15, 30], [minute, 1, 2, 5, 10, 15, 30], [hour, 1, 2, 3, 6, 12]].flatMap(([unit, ...counts]) => counts.map((n) => n * unit));
const mostTicks = 5;

// timeTicks returns round local times between two others: how far along each is, and its lines of text.
// Unless all of the axis is today, the first tick of each day has the date.
export function timeTicks(from, to) {
  const rough = (to - from) / mostTicks;
  const gap = gaps.find((ms) => ms >= rough) ?? Math.ceil(rough / day) * day;
  const dayOf = (time) => new Date(time).toDateString();
  const thisYear = [from, to].every((time) => new Date(time).getFullYear() === new Date().getFullYear());
  const date = (time) => time.toLocaleDateString([], { month: 'short', day: 'numeric', year: thisYear ? undefined : 'numeric' });
  const clock = (time) => time.toLocaleTimeString([], { timeStyle: gap < minute ? 'medium' : 'short', hourCycle: 'h23' });
  const today = dayOf(from) === dayOf(Date.now()) && dayOf(to) === dayOf(from);
  return roundTimes(from, to, gap).map((time, i, all) => {
    const newDay = !today && (i === 0 || dayOf(time) !== dayOf(all[i - 1]));
    return { share: (time - from) / (to - from), texts: [gap < day && clock(time), newDay && date(time)].filter(Boolean) };
  });
}

// roundTimes counts by the clock on the wall, so that its times stay round when summer time begins or ends.
function roundTimes(from, to, gap) {
  const [start, times] = [new Date(from), []];
  const [days, ms] = gap < day ? [0, gap] : [gap / day, 0];
  const sinceMidnight = start.getHours() * hour + start.getMinutes() * minute + start.getSeconds() * second;
  for (let i = Math.floor(sinceMidnight / gap); ; i++) {
    const time = new Date(start.getFullYear(), start.getMonth(), start.getDate() + i * days, 0, 0, 0, i * ms);
    if (!(time <= to)) return times;
    if (time >= from && !(time <= times.at(-1))) times.push(time);
  }
}
