// Just enough of an API server to provoke races: its watches can lag, break and forget.
import { PassThrough, Readable } from 'node:stream';
import { z } from 'zod';
import { merged } from '../../../operator/replay/model/store.js';
import { Client, defineResource, Operator } from '../../../operator/sdk/index.js';
import { VirtualClock } from '../../../operator/testing/virtual-clock.js';

export const Widget = defineResource({
  group: 'example.com',
  version: 'v1',
  kind: 'Widget',
  plural: 'widgets',
  scope: 'Cluster',
  description: 'A widget.',
  spec: z.object({ size: z.int().optional(), colour: z.string().optional() }),
  status: z.object({ a: z.int(), b: z.int() }),
});

export const refuse = (code, reason, more = {}) => ({
  kind: 'Status',
  code,
  reason,
  message: reason,
  ...more,
});

export class FakeServer {
  server = 'https://fake.test';
  requests = [];
  pageSize = 500;
  /** While true, watch events wait for `deliver`. */
  lagging = false;
  down = false;
  /** Awaited after a request has taken effect and before it is answered. May return another answer. */
  beforeAnswer;
  #objects = new Map();
  #history = [];
  #forgotten = 0;
  #version = 0;
  #watches = new Set();
  #listings = [];

  get writes() {
    return this.requests.filter(({ method }) => method !== 'GET');
  }

  get(plural, name) {
    return this.#objects.get(`${plural}/${name}`);
  }

  all(plural) {
    return [...this.#objects].filter(([key]) => key.startsWith(`${plural}/`)).map(([, object]) => object);
  }

  /** Creates or merges, as another client would. */
  put(plural, name, patch = {}) {
    const old = this.get(plural, name);
    const resourceVersion = String(++this.#version);
    const object = merged(old ?? { metadata: { name, uid: `uid-${resourceVersion}` }, spec: {} }, patch);
    const generation = (old?.metadata.generation ?? 0) + Number(!old || 'spec' in patch);
    object.metadata = { ...object.metadata, resourceVersion, generation };
    const gone = object.metadata.deletionTimestamp && !object.metadata.finalizers?.length;
    if (gone) this.#objects.delete(`${plural}/${name}`);
    else this.#objects.set(`${plural}/${name}`, object);
    this.#history.push({ plural, type: gone ? 'DELETED' : old ? 'MODIFIED' : 'ADDED', object });
    if (!this.lagging) this.deliver();
    return object;
  }

  remove(plural, name) {
    return this.put(plural, name, { metadata: { deletionTimestamp: '2030-01-01T00:00:00Z' } });
  }

  /** Sends each watch its next events, cut in the middle of a line. */
  deliver(count = Infinity) {
    for (const watch of this.#watches) {
      const events = this.#history.slice(watch.at).filter(({ plural }) => plural === watch.plural);
      for (const { type, object } of events.slice(0, count)) {
        const line = `${JSON.stringify({ type, object })}\n`;
        watch.body.write(line.slice(0, 9));
        watch.body.write(line.slice(9));
        watch.at = Number(object.metadata.resourceVersion);
      }
    }
  }

  /** Ends every watch, after an optional last line. */
  endWatches(line = '') {
    for (const { body } of this.#watches) body.end(line);
    this.#watches.clear();
  }

  forgetHistory() {
    this.#forgotten = this.#version;
  }

  close() {}

  async send({ method, path, body, signal }) {
    const url = new URL(path, this.server);
    const query = Object.fromEntries(url.searchParams);
    const [plural, name, subresource] = url.pathname.replace(/^.*?\/v1\/(namespaces\/\w+\/)?/, '').split('/');
    const request = { method, plural, name, subresource, query, body: body && JSON.parse(body) };
    this.requests.push(request);
    if (this.down) throw new Error('connect ECONNREFUSED');
    if (query.watch) return { status: 200, body: this.#watch(plural, Number(query.resourceVersion), signal) };
    const own = this.#answer(request);
    const aborted = new Promise((_, reject) => signal.addEventListener('abort', () => reject(signal.reason)));
    const answer = (await Promise.race([this.beforeAnswer?.(request), aborted])) ?? own;
    return {
      status: answer.code ?? 200,
      retryAfter: answer.retryAfter,
      body: Readable.from([JSON.stringify(answer)]),
    };
  }

  #watch(plural, at, signal) {
    const watch = { plural, at, body: new PassThrough({ encoding: 'utf8' }) };
    if (at < this.#forgotten)
      return watch.body.end(`${JSON.stringify({ type: 'ERROR', object: refuse(410, 'Expired') })}\n`);
    this.#watches.add(watch);
    signal.addEventListener('abort', () => {
      this.#watches.delete(watch);
      watch.body.destroy(new Error('aborted'));
    });
    if (!this.lagging) this.deliver();
    return watch.body;
  }

  #answer({ method, plural, name, query, body }) {
    if (method === 'GET' && !name) {
      const { items, resourceVersion } = this.#listings[query.continue] ?? {
        items: this.all(plural),
        resourceVersion: String(this.#version),
      };
      const rest = items.slice(this.pageSize);
      const next = rest.length
        ? String(this.#listings.push({ items: rest, resourceVersion }) - 1)
        : undefined;
      return { metadata: { resourceVersion, continue: next }, items: items.slice(0, this.pageSize) };
    }
    if (method === 'POST' && !name) {
      const chosen = body.metadata.name ?? body.metadata.generateName + this.#version;
      return this.get(plural, chosen) ? refuse(409, 'AlreadyExists') : this.put(plural, chosen, body);
    }
    const object = this.get(plural, name);
    if (!object) return refuse(404, 'NotFound');
    if (method === 'DELETE') {
      const last = this.remove(plural, name);
      return this.get(plural, name) ? last : { kind: 'Status', details: { uid: last.metadata.uid } };
    }
    if (method !== 'PATCH') return object;
    const lock = body.metadata?.resourceVersion;
    return lock && lock !== object.metadata.resourceVersion
      ? refuse(409, 'Conflict')
      : this.put(plural, name, body);
  }
}

export function setUp(options = {}) {
  const clock = new VirtualClock();
  const server = new FakeServer();
  const logged = [];
  const note = (fields, message) => logged.push({ ...fields, message });
  const log = { debug() {}, info() {}, warn: note, error: note, child: () => log };
  const client = new Client(server, { clock });
  const operator = new Operator({ name: 'test', client, clock, log, ...options });
  const stopper = new AbortController();
  const state = { ended: false, error: undefined };
  const start = async () => {
    operator
      .run(stopper.signal)
      .catch((error) => (state.error = error))
      .finally(() => (state.ended = true));
    await clock.advance();
  };
  const stop = async () => {
    stopper.abort();
    await clock.advance();
  };
  return { clock, server, client, operator, logged, state, start, stop };
}
