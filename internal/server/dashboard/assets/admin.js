// What an admin can do that starts no operation.
import { call } from './api.js';
import { ask } from './ask.js';
import { h } from './dom.js';
import { reasonField } from './options.js';
import { current, fleetHref, go } from './route.js';
import { code } from './widgets.js';

export const freeze = (frozen) => ask({
  title: frozen ? 'Freeze the fleet?' : 'Lift the freeze?',
  body: (values) => (frozen
    ? [h('p', 'No operation starts on a further node until the freeze is lifted. Changes that are under way run to their end.'), reasonField(values, { autofocus: true })]
    : h('p', 'Every operation that the freeze holds carries on.')),
  yes: frozen ? 'Freeze it' : 'Lift it',
  danger: () => false,
  send: ({ reason }) => call('PUT', 'freeze', { body: { frozen, reason } }),
});

export const approve = (name, hostCode) => ask({
  title: `Approve ${name}?`,
  body: () => h('p', 'Approve it only if nodeagent’s log on the right host shows the code ', code(hostCode), '.'),
  yes: 'Approve it',
  danger: () => false,
  send: () => call('POST', `nodes/${encodeURIComponent(name)}/approve`, { body: { code: hostCode } }),
});

export const forget = (name) => ask({
  title: `Forget ${name}?`,
  body: () => h('p', 'attrctl drops all that it has on record for this node, and frees its name. Do it only if the host is gone for good.'),
  yes: 'Forget it',
  async send() {
    await call('DELETE', `nodes/${encodeURIComponent(name)}`);
    if (current().section === 'nodes') go(fleetHref());
  },
});
