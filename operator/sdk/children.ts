// The objects that a controller's objects own: applying them, and finding the owner of one that changed.
import { createHash } from 'node:crypto';
import { keyOf, type View } from './cache.js';
import type { Client } from './client.js';
import type { Kind, KubeObject, ObjectMeta } from './object.js';

type Draft = Omit<KubeObject, 'metadata'> & { metadata?: Partial<ObjectMeta> };

const isSameKind = (a: Kind<unknown>, b: Kind<unknown>): boolean =>
  a.group === b.group && a.plural === b.plural;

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

  async apply(client: Client, owner: KubeObject, kind: Kind, draft: Draft): Promise<KubeObject> {
    const view = this.views.find((each) => isSameKind(each.kind, kind));
    if (!view) throw new Error(`Controller ${this.#controller} applies a ${kind.kind}. Add it to \`owns\`.`);
    const { name = owner.metadata.name, namespace = owner.metadata.namespace } = draft.metadata ?? {};
    const { uid = '' } = owner.metadata;
    if (this.#ownerKind.namespaced && namespace !== owner.metadata.namespace)
      throw new Error(`${kind.kind} ${name} must be in the namespace of its owner. Leave its namespace out.`);
    const cached = view.get(name, namespace) as KubeObject | undefined;
    if (cached && !cached.metadata.ownerReferences?.some((reference) => reference.uid === uid))
      throw new Error(
        `${kind.kind} ${view.keyOf(name, namespace)} exists, and does not belong to this ${this.#ownerKind.kind}. Delete it, or choose another name.`,
      );

    const { apiVersion, kind: ownerKind } = this.#ownerKind;
    const reference = { apiVersion, kind: ownerKind, name: owner.metadata.name, uid, controller: true };
    const ownerReferences = [...(draft.metadata?.ownerReferences ?? []), reference];
    const child = { ...draft, metadata: { ...draft.metadata, name, namespace, ownerReferences } };
    const digest = createHash('sha1').update(JSON.stringify(child)).digest('base64');
    if (cached && this.#applied.get(cached) === digest) return cached;

    const stored = await client.apply(kind, child, { force: true });
    const now = view.isWhole ? (view.get(name, namespace) as KubeObject | undefined) : undefined;
    if (now && now.metadata.resourceVersion === stored.metadata.resourceVersion)
      this.#applied.set(now, digest);
    return stored;
  }
}
