// As much of an API server as the controllers rely on: versions, locks, finalizers, subresources and evictions.
import { isDeepStrictEqual } from 'node:util';
import { GitSource } from '../../crds/index.js';
import { CustomResourceDefinition, Event, Lease } from '../../operator/sdk/index.js';
import { selects } from '../../operator/sdk/selector.js';
import { Cluster } from '../../operator/snapshot/cluster.js';
import { snapshotKinds } from '../../operator/snapshot/kinds/index.js';
import { merged, Store, timestamp } from '../support/world/store.js';

const kinds = new Map(
  [...snapshotKinds.map(({ kind }) => kind), CustomResourceDefinition, Event, GitSource, Lease].map(
    (kind) => [kind.plural, kind],
  ),
);
const isCustom = ({ apiVersion }) => apiVersion === 'poolwright.dev/v1';

export const refusal = (code, reason, message = reason) => ({ kind: 'Status', code, reason, message });

export const server = 'https://simulation';
export const replyOf = (answer) => ({ status: answer.code ?? 200, body: [JSON.stringify(answer)] });

/** The simulated scheduler and workloads read only these. */
class Workplace extends Cluster {
  set(object, now) {
    if (!isCustom(object) && object.kind !== 'ConfigMap' && object.kind !== 'ControllerRevision')
      super.set(object, now);
  }
}

/** A Store that versions its objects, and tells of each change. */
export class Database extends Store {
  cluster = new Workplace();
  /** Each change, as `{ type, before, object }`, at the index of its version less one. */
  history = [];
  listeners = new Set();

  create(object) {
    const metadata = { ...object.metadata, uid: `uid-${this.version}`, creationTimestamp: this.#stamp() };
    return super.create({
      ...(isCustom(object) && { status: { observedGeneration: -1 } }),
      ...object,
      metadata,
    });
  }

  put(object) {
    const before = this.get(object.kind, object.metadata.name);
    if (isDeepStrictEqual(before, object)) return before;
    const { deletionTimestamp, finalizers, generation } = object.metadata;
    if (deletionTimestamp && !finalizers?.length && object.kind !== 'Pod') return this.delete(object);
    const isNew = before && isCustom(object) && !isDeepStrictEqual(before.spec, object.spec);
    const metadata = {
      ...object.metadata,
      generation: isNew ? before.metadata.generation + 1 : generation,
      resourceVersion: String(this.version + 1),
    };
    return this.#tell(before ? 'MODIFIED' : 'ADDED', before, super.put({ ...object, metadata }));
  }

  delete(object) {
    const before = this.get(object.kind, object.metadata.name);
    if (!before) return undefined;
    super.delete(before);
    const metadata = { ...object.metadata, resourceVersion: String(this.version) };
    return this.#tell('DELETED', before, { ...object, metadata });
  }

  /** As a DELETE does. */
  remove(object) {
    const { deletionTimestamp, generation } = object.metadata;
    return deletionTimestamp
      ? object
      : this.patch(object, { metadata: { deletionTimestamp: this.#stamp(), generation: generation + 1 } });
  }

  /** The server's own times are in whole seconds. */
  #stamp() {
    return timestamp(this.now - (this.now % 1000));
  }

  #tell(type, before, object) {
    const change = { type, before, object };
    this.history.push(change);
    for (const listener of this.listeners) listener(change);
    return object;
  }
}

export function parseRequest({ method, path, body, contentType }) {
  const [route, search] = path.split('?');
  const [, plural, name, subresource] = route
    .replace(/^\/(api|apis\/[^/]+)\/v1(\/namespaces\/[^/]+(?=\/))?/, '')
    .split('/');
  const query = Object.fromEntries(new URLSearchParams(search));
  const isApply = contentType?.includes('apply') ?? false;
  return {
    method,
    kind: kinds.get(plural).kind,
    name,
    subresource,
    query,
    isApply,
    body: body && JSON.parse(body),
  };
}

/** Only Git applies pools and templates, so it owns all of their spec. */
const applied = (object, body) => ({ ...merged(object, body), spec: body.spec });

/** Answers any request but a watch. */
export function serve({ store, workloads }, { method, kind, name, subresource, query, isApply, body }) {
  if (kind === 'Event') return { metadata: { name: 'event' } };
  if (kind === 'CustomResourceDefinition') return { metadata: { name } };
  if (method === 'GET' && !name)
    return {
      metadata: { resourceVersion: String(store.version) },
      items: store.list(kind).filter(selects(query)),
    };
  const object = store.get(kind, name ?? body.metadata.name);
  if (!name && object) return refusal(409, 'AlreadyExists');
  if (query.dryRun) return applied(object, body);
  if (!object) return isApply || !name ? store.create(body) : refusal(404, 'NotFound');
  if (method === 'GET') return object;

  const { uid = object.metadata.uid } = (body.deleteOptions ?? body).preconditions ?? {};
  if (uid !== object.metadata.uid) return refusal(409, 'Conflict', 'The UID differs.');
  if (subresource === 'eviction')
    return object.metadata.deletionTimestamp || workloads.evict(name) ? {} : refusal(429, 'TooManyRequests');
  if (method === 'DELETE' && kind !== 'Pod') return store.remove(object);
  if (method === 'DELETE') {
    workloads.remove(object);
    return store.get(kind, name) ?? object;
  }

  const { resourceVersion = object.metadata.resourceVersion } = body.metadata ?? {};
  if (resourceVersion !== object.metadata.resourceVersion) return refusal(409, 'Conflict');
  if (isApply && isCustom(object) && !subresource) return store.put(applied(object, body));
  return store.patch(object, subresource ? { status: body.status } : { ...body, status: undefined });
}
