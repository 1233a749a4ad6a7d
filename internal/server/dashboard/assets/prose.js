// The server writes its messages for a terminal. This puts them in the page's words.
import { readCommand } from './commands.js';
import { code, link, notice } from './widgets.js';

const rewordings = [
  [/: the ETag is now "[^"]*"/g, ''],
  [/^validation failed; /g, ''],
  [/\bpass --tasks /g, 'choose the task policy '],
  [/(?<!\S)--tasks /g, 'the task policy '],
  [/\bpass --static\b/g, 'tick “Static”'],
  [/(?<!\S)(--evict-after|evict_after)\b/g, '“Evict after”'],
  [/(?<!\S)(--evict-together|evict_together)\b/g, '“Evict replicas together”'],
  [/(?<!\S)(--max-unavailable|max_unavailable)\b/g, '“Nodes at once”'],
];

// What stands in double quotes is a user's own text, and is left as it is.
const pieces = /(: the ETag is now "[^"]*"|"(?:\\.|[^"\\])*"|(?:\brun )?`[^`]+`)/;

function piece(text) {
  if (text.startsWith('"')) return text;
  const [, run, quoted] = /^(run )?`([^`]+)`$/.exec(text) ?? [];
  if (!quoted) return rewordings.reduce((words, [from, to]) => words.replace(from, to), text);
  const command = readCommand(quoted);
  return command ? [run && 'use ', link(command.address, command.text)] : [run, code(quoted)];
}

// prose makes links and never buttons, since a message may hold anybody's text.
export const prose = (message) => message && message.split(pieces).map(piece);

export const warning = (message) => message && notice('warn', prose(message));
