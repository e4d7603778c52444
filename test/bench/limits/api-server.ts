// An API server for more objects than a real one can hold on a small machine. It lists in pages, watches, creates, merges and
// deletes. It checks and defaults nothing. test/integration/bench-server.test.ts holds it against the real one.
import { randomUUID } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { merged } from '../../../operator/replay/model/store.js';
import { selects } from '../../../operator/sdk/selector.js';

export const collectionOf = ({ group, apiVersion, plural }) =>
  `${group ? '/apis' : '/api'}/${apiVersion}/${plural}`;
const keyOf = ({ name, namespace = '' }) => `${namespace}/${name}`;
const route = /^(\/api\/v1|\/apis\/[^/]+\/[^/]+)(?:\/namespaces\/([^/]+)(?=\/))?(\/[^/]+)(?:\/([^/]+))?/;
const refusal = (code, reason) => [code, JSON.stringify({ kind: 'Status', code, reason, message: reason })];

/** Emits each change under the name of its collection, with the object and the type of the change. */
export class ApiServer extends EventEmitter {
  /** By collection, then by key. Objects are kept as text, so that a listing costs little of the machine. */
  #collections = new Map();
  #history = [];
  #listings = new Map();
  #version = 0;

  /** Any other kind is answered as one whose CRD is missing. */
  constructor(kinds) {
    super();
    this.setMaxListeners(0);
    for (const kind of kinds) this.#collections.set(collectionOf(kind), new Map());
  }

  get(collection, metadata) {
    const stored = this.#collections.get(collection).get(keyOf(metadata));
    return stored && JSON.parse(stored.json);
  }

  put(collection, object) {
    const { deletionTimestamp, finalizers } = object.metadata;
    if (deletionTimestamp && !finalizers?.length) return this.remove(collection, object);
    const objects = this.#collections.get(collection);
    const key = keyOf(object.metadata);
    const change = this.#note(collection, objects.has(key) ? 'MODIFIED' : 'ADDED', object);
    objects.set(key, change);
    return this.#tell(change, object);
  }

  remove(collection, object) {
    this.#collections.get(collection).delete(keyOf(object.metadata));
    return this.#tell(this.#note(collection, 'DELETED', object), object);
  }

  #note(collection, type, object) {
    object.metadata.resourceVersion = String(++this.#version);
    const { namespace, labels } = object.metadata;
    const change = { collection, type, metadata: { namespace, labels }, json: JSON.stringify(object) };
    this.#history.push(change);
    return change;
  }

  #tell(change, object) {
    this.emit('change', change);
    this.emit(change.collection, object, change.type);
    return change.json;
  }

  /** Writes a kubeconfig for itself into the folder. */
  async listen(dir) {
    const server = createServer(async (request, response) => {
      const { pathname, searchParams } = new URL(request.url, 'http://localhost');
      const [, api, namespace, plural, name] = route.exec(pathname) ?? [];
      const [collection, query] = [`${api}${plural}`, Object.fromEntries(searchParams)];
      const body = await text(request).catch(() => undefined);
      if (body === undefined) return;
      const isSelected = selects({ namespace, labelSelector: query.labelSelector });
      const send = ([code, json]) => response.writeHead(code).end(json);
      if (!this.#collections.has(collection)) send(refusal(404, 'NotFound'));
      else if (query.watch) this.#watch(collection, isSelected, query, response);
      else if (request.method === 'POST') send(this.#create(collection, namespace, JSON.parse(body)));
      else if (!name) send(this.#list(collection, isSelected, query));
      else send(this.#change(collection, request.method, { name, namespace }, body));
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const close = () => (server.closeAllConnections(), void server.close());
    const [name, kubeconfig] = ['stand-in', join(dir, 'kubeconfig')];
    const clusters = [{ name, cluster: { server: `http://127.0.0.1:${server.address().port}` } }];
    const contexts = [{ name, context: { cluster: name } }];
    writeFileSync(kubeconfig, JSON.stringify({ 'current-context': name, contexts, clusters }));
    return { kubeconfig, close };
  }

  #watch(collection, isSelected, { resourceVersion, timeoutSeconds }, response) {
    const send = (change) => {
      if (change.collection === collection && isSelected(change))
        response.write(`{"type":"${change.type}","object":${change.json}}\n`);
    };
    response.writeHead(200).flushHeaders();
    this.#history.slice(Number(resourceVersion)).forEach(send);
    this.on('change', send);
    const end = () => (this.off('change', send), clearTimeout(timer), response.end());
    const timer = setTimeout(end, 1000 * timeoutSeconds);
    response.on('close', end);
  }

  #list(collection, isSelected, query) {
    const { items, resourceVersion } = this.#listings.get(query.continue) ?? {
      items: [...this.#collections.get(collection)]
        .filter(([, stored]) => isSelected(stored))
        .sort(([a], [b]) => (a < b ? -1 : 1)),
      resourceVersion: String(this.#version),
    };
    this.#listings.delete(query.continue);
    const page = items.splice(0, query.limit ?? Infinity).map(([, { json }]) => json);
    const next = items.length > 0 ? randomUUID() : undefined;
    if (next) this.#listings.set(next, { items, resourceVersion });
    return [200, `{"metadata":${JSON.stringify({ resourceVersion, continue: next })},"items":[${page}]}`];
  }

  #create(collection, namespace, object) {
    const uid = randomUUID();
    const { generateName, name = `${generateName}${uid.slice(0, 5)}` } = object.metadata;
    Object.assign(object.metadata, { name, namespace, uid, generation: 1, creationTimestamp: timestamp() });
    if (this.get(collection, object.metadata)) return refusal(409, 'AlreadyExists');
    return [201, this.put(collection, object)];
  }

  #change(collection, method, metadata, body) {
    const object = this.get(collection, metadata);
    if (!object) return refusal(404, 'NotFound');
    if (method === 'GET') return [200, JSON.stringify(object)];
    const patch = method === 'DELETE' ? { metadata: { deletionTimestamp: timestamp() } } : JSON.parse(body);
    const lock = patch.metadata?.resourceVersion;
    if (lock && lock !== object.metadata.resourceVersion) return refusal(409, 'Conflict');
    const [before, after] = [JSON.stringify(object), merged(object, patch)];
    return [200, JSON.stringify(after) === before ? before : this.put(collection, after)];
  }
}

export const timestamp = () => new Date().toISOString().replace(/\.\d+/, '');
