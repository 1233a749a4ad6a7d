// The step that the server advises, as a control that takes it.
import { act, amend, cancel, release, skip } from './actions.js';
import { approve, forget, freeze } from './admin.js';
import { isAdmin } from './api.js';
import { move, repair, setRole, uncordon } from './changes.js';
import { readCommand } from './commands.js';
import { h } from './dom.js';
import { prose } from './prose.js';
import { remove, resize } from './regroup.js';
import { button, code, link, muted, single } from './widgets.js';

// Each of these asks before it changes anything.
const dialogs = new Map(Object.entries({
  freeze: () => freeze(false),
  uncordon: (nodes) => uncordon(nodes),
  role: ([node, role]) => setRole([node], null, { role }),
  'node approve': ([name], flags) => approve(name, flags.code),
  'node forget': ([name]) => forget(name),
  'node repair': (nodes) => repair(nodes),
  'op amend': ([id], flags) => amend(id, { ...flags, max_unavailable: '' }),
  'op cancel': ([id]) => cancel({ id }),
  'op release': ([id, ...nodes]) => release(id, nodes),
  'op skip': ([id, ...nodes]) => skip(id, nodes),
  'subcluster delete': ([name]) => remove(name),
  'subcluster move': ([node, to]) => move([node], null, to ?? ''),
  'subcluster resize': ([name, size], flags) => resize(name, { size, ...flags }),
}));

const immediate = new Map([['op resume', 'resume'], ['op retry', 'retry']]);

function control(line) {
  const command = readCommand(line);
  if (!command) return [muted('In a terminal: '), code(line)];
  const { name, args, flags, text, address } = command;
  if (!isAdmin() || args.includes('NODE')) return link(address, text);
  if (immediate.has(name)) return button(text, single(() => act(args[0], immediate.get(name))), { class: 'small' });
  return dialogs.has(name) ? button(`${text}…`, () => dialogs.get(name)(args, flags), { class: 'small' }) : link(address, text);
}

// Advice is words, a command, or words and then a command. A comment may follow, with more advice.
// What stands in quotes is a user's own text, such as a job's name, and starts neither a command nor a comment.
const shape = /^([^`"]*? )??(attrctl (?:\$'(?:\\.|[^'\\])*'|'[^']*'|"(?:\\.|[^"\\])*"|[^'"])*?)(?: {2}# (.*))?$/s;

function steps(advice) {
  const [, words, line, comment] = shape.exec(advice) ?? [];
  if (!line) return [muted('Next: '), prose(advice)];
  return [words, control(line), comment?.includes('attrctl ') && [' ', steps(comment)]];
}

export const nextStep = (advice) => advice && h('span.next', steps(advice));
