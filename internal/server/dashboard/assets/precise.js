// Numbers and times with nothing rounded away.

const grouped = new Intl.NumberFormat('en', { maximumSignificantDigits: 21 });

// exact writes a number with all of its digits.
export const exact = (n) => (String(n).includes('e') ? String(n) : grouped.format(n));

// instant writes a time to the second, or to a number of digits past it. It has the date unless that is today.
export function instant(time, digits = undefined) {
  const date = new Date(time);
  const clock = date.toLocaleTimeString([], { hour: '2-digit', minute: '2-digit', second: '2-digit', fractionalSecondDigits: digits, hourCycle: 'h23' });
  return date.toDateString() === new Date().toDateString() ? clock : `${date.toLocaleDateString([], { dateStyle: 'medium' })}, ${clock}`;
}
