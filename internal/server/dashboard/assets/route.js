// The address of each view. It is all in the fragment, so the server has one page to serve.
import { queryString } from './api.js';

// current returns the parts of #/SECTION/ID?PARAMS.
export function current() {
  const [, section, id, query] = /^#?\/?([^/?]*)\/?([^?]*)\??(.*)$/s.exec(location.hash);
  return { section, id, params: Object.fromEntries(new URLSearchParams(query)) };
}

export const href = (path, params = {}) => `#/${path}${queryString(params)}`;

// The names of nodes, sub-clusters and operations need no escaping.
export const nodeHref = (name) => href(`nodes/${name}`);
export const subclusterHref = (name) => href(`subclusters/${name}`);
export const operationHref = (id) => href(`operations/${id}`);
export const fleetHref = (filter) => href('nodes', filter);
export const poolHref = (name) => (name ? subclusterHref(name) : fleetHref({ free: 1 }));

// amended returns this view's address with some of its parameters changed.
export function amended(changes) {
  const { section, id, params } = current();
  return href(id ? `${section}/${id}` : section, { ...params, ...changes });
}

export function go(address) {
  location.hash = address;
}
