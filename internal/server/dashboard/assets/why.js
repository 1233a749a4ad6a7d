// Why a framework's work is not placed.
import { get } from './api.js';
import { h } from './dom.js';
import { counted, withUnits } from './format.js';
import { nextStep } from './next.js';
import { prose, warning } from './prose.js';
import { amended, nodeHref } from './route.js';
import { badge, empty, few, field, filters, heading, input, link, panel } from './widgets.js';

const shownNodes = 8;

const amount = (label, name, params) => field(label, input(name, params[name], { type: 'number', min: 0, step: 'any', class: 'tiny' }));

export const why = {
  title: () => 'Why work waits',
  load({ params: { framework, role, cpus, mem, gpus } }, signal) {
    return framework || role ? get('why', { framework, role, cpus, mem, gpus }, signal) : get('dashboard/work', {}, signal);
  },
  period: () => 5000,
  head: ({ params }) => heading('Why work waits', filters(
    field('Framework', input('framework', params.framework)),
    field('Role', input('role', params.role, { class: 'short' })),
    amount('CPUs', 'cpus', params), amount('Memory, MB', 'mem', params), amount('GPUs', 'gpus', params))),
  body: (answer, { params }) => [warning(answer.doubt), params.framework || params.role ? answer.work?.map(explanation) : choices(answer)],
};

const choices = ({ frameworks = [] }) => empty('Choose a framework, or give a role.',
  'Marathon and Spark are asked what they are waiting for. For another framework, give the size of the task.',
  h('span.chips.choices', few(frameworks.map((name) => link(amended({ framework: name }), name)), 24)));

const explanation = ({ framework, role, fits, task, reasons }) => panel(framework ? `${framework} in role ${role}` : `Role ${role}`,
  h('p', 'There is room for ', h('strong', counted(fits, 'task')), ` of ${withUnits(task)}.`),
  h('ul.findings', reasons?.map(({ check, message, nodes, next }) => h('li',
    badge(check),
    h('div', h('p', prose(message)), nodes && h('div.chips.names', few(nodes, shownNodes, (name) => link(nodeHref(name), name)))),
    nextStep(next)))));
