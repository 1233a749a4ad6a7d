// The server's advice names commands of attrctl. This finds what does the same on the page.
import { fleetHref, href, nodeHref, operationHref, subclusterHref } from './route.js';

// Advice that is about no node in particular says NODE.
const ofNode = (verb) => ([name]) => (name && name !== 'NODE' ? [`${verb} ${name}`, nodeHref(name)] : [verb, fleetHref()]);
const ofSubcluster = (verb) => ([name]) => (name ? [`${verb} ${name}`, subclusterHref(name)] : [verb, href('subclusters')]);
const ofOperation = (verb) => ([id]) => [verb, operationHref(id)];
const operation = ([id]) => [`Operation ${id}`, operationHref(id)];

// Each gives the text and the address of a link, from the command's arguments and flags.
const places = new Map(Object.entries({
  status: () => ['Status', href('')],
  freeze: () => ['Lift the freeze', href('')],
  why: (_, flags) => ['Why it waits', href('why', flags)],
  tasks: (_, flags) => ['Its tasks', href('tasks', flags)],
  nodes: ([name]) => (name && name !== 'NODE' ? [`Node ${name}`, nodeHref(name)] : ['Fleet', fleetHref()]),
  uncordon: ofNode('Uncordon'),
  role: ofNode('Set the role of'),
  'node approve': ([name]) => [`Approve ${name}`, href('')],
  'node forget': ofNode('Forget'),
  'node repair': ofNode('Repair'),
  'op list': (_, flags) => ['Operations', href('operations', flags)],
  'op show': operation,
  'op watch': operation,
  'op amend': ofOperation('Amend'),
  'op cancel': ofOperation('Cancel'),
  'op release': ofOperation('Release'),
  'op resume': ofOperation('Resume'),
  'op retry': ofOperation('Retry'),
  'op skip': ofOperation('Skip'),
  'subcluster list': () => ['Sub-clusters', href('subclusters')],
  'subcluster show': ofSubcluster('Sub-cluster'),
  'subcluster delete': ofSubcluster('Delete'),
  'subcluster move': ofNode('Move'),
  'subcluster resize': ofSubcluster('Resize'),
  'subcluster resume': ofSubcluster('Resume'),
}));

// wordsOf undoes the shell's quotes, other than $'…'.
const wordsOf = (line) => [...line.matchAll(/'([^']*)'|"((?:\\.|[^"\\])*)"|\S+/g)]
  .map(([word, single, double]) => single ?? double?.replace(/\\(.)/g, '$1') ?? word);

// readCommand returns null for a command that only a terminal can run. A flag with no value is true.
export function readCommand(line) {
  const [program, ...words] = wordsOf(line);
  const name = [words.slice(0, 2).join(' '), words[0]].find((key) => places.has(key));
  if (program !== 'attrctl' || !name || line.includes("$'")) return null;
  const [args, flags] = [[], {}];
  for (const rest = words.slice(name.split(' ').length); rest.length > 0;) {
    const word = rest.shift();
    if (word.startsWith('--')) flags[word.slice(2).replaceAll('-', '_')] = rest.shift() ?? true;
    else args.push(word);
  }
  const [text, address] = places.get(name)(args, flags);
  return { name, args, flags, text, address };
}
