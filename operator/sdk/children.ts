// The objects that a controller's objects own: applying them, and finding the owner of one that changed.
import { createHash } from 'node:crypto';
import { keyOf, type View } from './cache.js';
import type { Client } from './client.js';
import type { Kind, KubeObject, ObjectMeta } from './object.js';
import { ApiError, hasCode } from './transport.js';

type Draft = Omit<KubeObject, 'metadata'> & { metadata?: Partial<ObjectMeta> };

const isSameKind = (a: Kind<unknown>, b: Kind<unknown>): boolean =>
  a.group === b.group && a.plural === b.plural;

/**
 * Makes an apply create-only. The API server ignores the resourceVersion of an apply that creates, and otherwise
 * refuses any but the stored one. No object has this one, as it is the revision of an empty etcd. A POST would do
 * too, but its fields would be managed by an Update, and a later apply that omits one would not remove it.
 */
const noStoredVersion = '1';

/** How many times one `apply` writes, while other writers keep changing the object under it. */
const attempts = 5;

function belongsTo({ metadata: { ownerReferences = [] } }: KubeObject, uid: string): boolean {
  const controller = ownerReferences.find((reference) => reference.controller);
  return controller ? controller.uid === uid : ownerReferences.some((reference) => reference.uid === uid);
}

/** What makes the server refuse an apply unless the object is still as it was seen, or still absent. */
const preconditionsFor = (seen: KubeObject | undefined): Pick<ObjectMeta, 'uid' | 'resourceVersion'> =>
  seen
    ? { uid: seen.metadata.uid, resourceVersion: seen.metadata.resourceVersion }
    : { resourceVersion: noStoredVersion };

/** Whether the author's own preconditions hold, which ours replace in the request. */
const meetsPreconditions = ({ uid, resourceVersion }: ObjectMeta, seen: KubeObject | undefined): boolean =>
  (!uid || uid === seen?.metadata.uid) &&
  (!resourceVersion || !seen || resourceVersion === seen.metadata.resourceVersion);

/**
 * The object as the server has it now. Outside the namespace of its cache, a controller may have declared only
 * `create` and `patch`. There, a dry run of an empty patch returns the object.
 */
async function readLive(client: Client, kind: Kind, child: KubeObject): Promise<KubeObject | undefined> {
  try {
    return await client.get(kind, child.metadata.name, child.metadata.namespace);
  } catch (error) {
    if (!hasCode(error, 403)) throw error;
    return client.patch(kind, child, {}, { dryRun: true }).catch((cause: unknown) => {
      if (!hasCode(cause, 404)) throw cause;
      return undefined;
    });
  }
}

export class Children {
  readonly views: readonly View[];
  readonly #controller: string;
  readonly #ownerKind: Kind<unknown>;
  /** What each cached child resulted from. Any change replaces the cached object, which ends its entry. */
  readonly #applied = new WeakMap<object, string>();

  constructor(controller: string, ownerKind: Kind<unknown>, views: readonly View[]) {
    const stray = ownerKind.namespaced && views.find(({ kind }) => !kind.namespaced);
    if (stray)
      throw new Error(
        `Controller ${controller} cannot own ${stray.kind.plural}: Kubernetes lets no namespaced object own a cluster-scoped one. Use a finalizer.`,
      );
    this.#controller = controller;
    this.#ownerKind = ownerKind;
    this.views = views;
  }

  /** Nothing, for a child that another kind controls. */
  ownerKeyOf(child: unknown): string | undefined {
    const { metadata } = (child ?? {}) as Partial<KubeObject>;
    const owner = metadata?.ownerReferences?.find(({ controller }) => controller);
    const { kind, group, namespaced } = this.#ownerKind;
    if (owner?.kind !== kind || owner.apiVersion.replace(/\/?[^/]*$/, '') !== group) return undefined;
    return keyOf(owner.name, namespaced ? metadata?.namespace : undefined);
  }

  /** Whether a change to this child would reach one of the caches. */
  isWatched(kind: Kind, { metadata: { name, namespace } }: KubeObject): boolean {
    return this.views.some(
      (view) => isSameKind(view.kind, kind) && view.at(view.keyOf(name, namespace)) !== undefined,
    );
  }

  /**
   * Every write is conditional on a version that was seen to belong to `owner`, or on there being no object. So the
   * cache can only save a read: if it is wrong or late, the server refuses the write.
   */
  async apply(client: Client, owner: KubeObject, kind: Kind, draft: Draft): Promise<KubeObject> {
    const view = this.views.find((each) => isSameKind(each.kind, kind));
    if (!view) throw new Error(`Controller ${this.#controller} applies a ${kind.kind}. Add it to \`owns\`.`);
    const { uid = '' } = owner.metadata;
    const { generateName } = draft.metadata ?? {};
    // A random name would make a new child at each run.
    const fallback = generateName
      ? generateName + createHash('sha1').update(uid).digest('hex').slice(0, 8)
      : owner.metadata.name;
    const { name = fallback, namespace = owner.metadata.namespace } = draft.metadata ?? {};
    if (this.#ownerKind.namespaced && namespace !== owner.metadata.namespace)
      throw new Error(`${kind.kind} ${name} must be in the namespace of its owner. Leave its namespace out.`);

    const { apiVersion, kind: ownerKind } = this.#ownerKind;
    const reference = { apiVersion, kind: ownerKind, name: owner.metadata.name, uid, controller: true };
    const ownerReferences = [...(draft.metadata?.ownerReferences ?? []), reference];
    const child = { ...draft, metadata: { ...draft.metadata, name, namespace, ownerReferences } };
    const digest = createHash('sha1').update(JSON.stringify(child)).digest('base64');
    const key = view.keyOf(name, namespace);
    const cached = view.at(key) as KubeObject | undefined;
    if (cached && this.#applied.get(cached) === digest) return cached;

    const isTelling =
      !view.isTransformed &&
      (cached ? belongsTo(cached, uid) : !view.isFiltered) &&
      meetsPreconditions(child.metadata, cached);
    const seen = isTelling ? cached : await readLive(client, kind, child);
    const stored = await this.#write(client, kind, child, uid, seen);
    const now = view.isWhole ? (view.at(key) as KubeObject | undefined) : undefined;
    if (now && now.metadata.resourceVersion === stored.metadata.resourceVersion)
      this.#applied.set(now, digest);
    return stored;
  }

  /** Applies onto `first`. If the object has changed since, it checks the owner of the new version and tries again. */
  async #write(
    client: Client,
    kind: Kind,
    child: KubeObject,
    ownerUid: string,
    first: KubeObject | undefined,
  ): Promise<KubeObject> {
    const { name, namespace } = child.metadata;
    const title = `${kind.kind} ${keyOf(name, kind.namespaced ? namespace : undefined)}`;
    for (let seen = first, attempt = 1; ; attempt++) {
      if (seen && !belongsTo(seen, ownerUid))
        throw new Error(
          `${title} exists, and does not belong to this ${this.#ownerKind.kind}. Choose another name, or delete it if nobody needs it.`,
        );
      if (!meetsPreconditions(child.metadata, seen)) {
        const message = `${title} has been modified, and no longer has the uid or resourceVersion that was given.`;
        throw new ApiError({ code: 409, reason: 'Conflict', message });
      }
      try {
        const metadata = { ...child.metadata, ...preconditionsFor(seen) };
        return await client.apply(kind, { ...child, metadata }, { force: true });
      } catch (error) {
        if (!hasCode(error, 409) || attempt === attempts) throw error;
        const live = await readLive(client, kind, child);
        // The preconditions held, so the conflict has another cause.
        if (live?.metadata.resourceVersion === seen?.metadata.resourceVersion) throw error;
        seen = live;
      }
    }
  }
}
