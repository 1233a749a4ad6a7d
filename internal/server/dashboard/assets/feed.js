// Keeps the answer to one read fresh, for as long as somebody is looking.
import { redraw } from './dom.js';

const longestPause = 15_000;
const longestBackoff = 4000;
const overdueAfter = 10_000;

export class Feed {
  // data is the latest answer, and error what has gone wrong since.
  data = null;
  error = null;
  #load;
  #period;
  #timer;
  #running = new AbortController();
  #failures = 0;
  #notBefore = 0;
  // #began is null between reads. #took is how long the read before took.
  #began = null;
  #took = 0;

  // period gives the milliseconds between reads, from the latest answer.
  constructor(load, period, data = null) {
    this.#load = load;
    this.#period = period;
    this.data = data;
    document.addEventListener('visibilitychange', this.refresh);
    this.refresh();
  }

  get overdue() {
    return this.#began !== null && performance.now() - this.#began > overdueAfter;
  }

  stop() {
    this.#halt();
    document.removeEventListener('visibilitychange', this.refresh);
  }

  refresh = () => {
    this.#halt();
    if (!document.hidden) this.#timer = setTimeout(() => this.#read(), this.#notBefore - performance.now());
  };

  #halt() {
    clearTimeout(this.#timer);
    this.#running.abort();
    this.#began = null;
  }

  async #read() {
    const { signal } = (this.#running = new AbortController());
    this.#began = performance.now();
    const { data, error } = await this.#load(signal).then((data) => ({ data }), (error) => ({ error }));
    if (signal.aborted) return;
    this.error = error;
    this.#failures = error ? this.#failures + 1 : 0;
    // What was last known is worth showing through an outage, but not after a refusal.
    if (!error?.passing) this.data = data;
    const now = performance.now();
    this.#notBefore = now + (error?.retryAfter ?? 0);
    const took = now - this.#began;
    // A server that is slow to answer twice running is asked less often.
    const slowness = Math.min(4 * took, 4 * this.#took, longestPause);
    const pause = error ? Math.min(500 * 2 ** this.#failures, longestBackoff) - took : Math.max(this.#period(data), slowness);
    [this.#began, this.#took] = [null, error ? 0 : took];
    this.#timer = setTimeout(this.refresh, pause);
    redraw();
  }
}
