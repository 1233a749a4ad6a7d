// The list of sub-clusters.
import { get, isAdmin } from './api.js';
import { h } from './dom.js';
import { pools } from './pools.js';
import { create } from './regroup.js';
import { href, poolHref } from './route.js';
import { button, empty, field, filters, heading, input, link } from './widgets.js';

export const subclusters = {
  title: () => 'Sub-clusters',
  load: ({ params }, signal) => get('dashboard/fleet', params, signal),
  period: (data) => (data.enrolled > 1000 ? 5000 : 2000),
  head: ({ params }) => heading('Sub-clusters',
    filters(field('Name', input('find', params.find, { placeholder: 'sub-cluster or member' }))),
    isAdmin() && button('Create…', create, { class: 'primary' })),
  body: (data, { params }) => [
    pools(data.pools, params, (c) => poolHref(c?.name)),
    data.subclusters.length === 0 ? empty('There is no sub-cluster yet.', 'A sub-cluster is a group of nodes for one team or one kind of work, chosen by name, by number or by demand.')
      : data.pools.total === 0 && h('section.panel', empty('No sub-cluster matches.', link(href('subclusters'), 'Show all'))),
  ],
};
