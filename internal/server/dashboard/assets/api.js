// Calls attrctl, and keeps the token. That goes in a header and is never a
// cookie, so no other site can have the browser send it. It lasts as long as the tab.

const tokenKey = 'attrctl.token';
// A dry run may take the server 30 s.
const patience = 60_000;

export const session = { token: sessionStorage.getItem(tokenKey), user: null, frozen: false, notice: '' };

export const isAdmin = () => session.user?.kind === 'admin';

export function setToken(token, notice = '') {
  if (token) sessionStorage.setItem(tokenKey, token);
  else sessionStorage.removeItem(tokenKey);
  Object.assign(session, { token, notice, user: null });
  dispatchEvent(new Event('session'));
}

// A Problem has the status 0 if no answer came. retryAfter is in milliseconds.
export class Problem extends Error {
  constructor(status, message, retryAfter = 0) {
    super(message);
    Object.assign(this, { status, retryAfter });
  }

  // A passing problem is not the fault of the request.
  get passing() {
    return this.status === 0 || this.status === 429 || this.status >= 500;
  }
}

export function queryString(params) {
  const text = String(new URLSearchParams(Object.entries(params).filter(([, value]) => value)));
  return text && `?${text}`;
}

export async function call(method, path, { query = {}, body, headers, signal, token = session.token } = {}) {
  let response, text;
  try {
    // The path is relative, so that a proxy may serve attrctl under a prefix.
    response = await fetch(`v1/${path}${queryString(query)}`, {
      method,
      headers: { Authorization: `Bearer ${token}`, 'Content-Type': 'application/json', ...headers },
      body: JSON.stringify(body),
      credentials: 'omit',
      cache: 'no-store',
      redirect: 'error',
      signal: AbortSignal.any([AbortSignal.timeout(patience), signal].filter(Boolean)),
    });
    text = await response.text();
    if (response.ok) return response.status === 204 ? null : JSON.parse(text);
  } catch {
    throw new Problem(0, 'attrctl does not answer.');
  }
  if (response.status === 401 && token === session.token) {
    setToken(null, 'Your token has expired or was revoked. Log in with another to carry on where you were.');
  }
  throw new Problem(response.status, explain(response, text), 1000 * Number(response.headers.get('Retry-After')) || 0);
}

export const get = (path, query, signal) => call('GET', path, { query, signal });

function explain(response, text) {
  try {
    const { title, detail, errors = [] } = JSON.parse(text);
    return [detail || title, ...errors.map((e) => `${e.location?.replace(/^(body|query|path)\./, '')}: ${e.message}`)].join('; ');
  } catch {
    return `The answer was ${response.status} ${response.statusText}.`; // from a proxy
  }
}
