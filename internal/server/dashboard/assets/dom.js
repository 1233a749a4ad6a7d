// Describes elements, and brings the page into line with a description. Elements
// are changed in place, so focus, scrolling and half-typed text outlive a
// refresh. A string only ever becomes a text node or an attribute's value.

const svgTags = new Set(['svg', 'path', 'line']);
const described = new WeakMap();

// h describes an element. The tag may have classes, as in 'td.number', and props
// may be left out. Besides attributes they hold handlers (onclick), CSS
// variables (--share), and a key that tells an element from its siblings.
export function h(name, ...rest) {
  const [tag, ...classes] = name.split('.');
  const props = rest[0]?.constructor === Object && !described.has(rest[0]) ? { ...rest.shift() } : {};
  props.class = [...classes, props.class].filter(Boolean).join(' ') || null;
  const description = { tag, props, children: rest };
  described.set(description, description);
  return description;
}

// patch makes the children of parent what children describe. An empty child
// (null, undefined, false or '') holds its place, so that those after it keep theirs.
export function patch(parent, ...children) {
  const stale = new Map([...parent.childNodes].map((node) => [described.get(node)?.id ?? node, node]));
  const nodes = [...identified(children)].map(([id, child]) => {
    const node = stale.get(id) ?? create(child);
    stale.delete(id);
    update(node, id, child);
    return node;
  });
  // Those that share a key are not all in stale.
  const kept = new Set(nodes);
  for (const node of [...parent.childNodes]) if (!kept.has(node)) node.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    // To move an element is to take the focus from it, so others move round that one.
    if (node === next || node.contains(document.activeElement)) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function* identified(children, path = '') {
  for (const [i, child] of children.entries()) {
    if (Array.isArray(child)) yield* identified(child, `${path}${i}.`);
    else if (child || child === 0) yield [JSON.stringify([path, child.tag, child.props?.key ?? i]), child];
  }
}

function create({ tag }) {
  if (!tag) return document.createTextNode('');
  return svgTags.has(tag) ? document.createElementNS('http://www.w3.org/2000/svg', tag) : document.createElement(tag);
}

function update(node, id, child) {
  const before = described.get(node)?.props ?? {};
  described.set(node, { id, props: child.props });
  if (!child.tag) {
    if (node.data !== String(child)) node.data = child;
    return;
  }
  patch(node, ...child.children);
  for (const name of Object.keys({ ...before, ...child.props })) {
    const value = child.props[name];
    if (name === 'checked' || name === 'indeterminate') node[name] = Boolean(value);
    else if (value === before[name] || name === 'key') continue;
    else if (name === 'value' && child.tag !== 'option') setValue(node, value ?? '');
    else if (name.startsWith('on')) node[name] = value || null;
    else if (name.startsWith('--')) node.style.setProperty(name, value ?? '');
    else if (value === undefined || value === null || value === false) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
}

// To set a field to what it holds already would move its caret.
function setValue(field, value) {
  if (field.value !== value) field.value = value;
}

// redraw has the page drawn again, once, after the code that is running now.
export const redraw = () => dispatchEvent(new Event('redraw'));

export function onRedraw(draw) {
  let due = false;
  addEventListener('redraw', () => {
    if (due) return;
    due = true;
    queueMicrotask(() => {
      due = false;
      draw();
    });
  });
}
