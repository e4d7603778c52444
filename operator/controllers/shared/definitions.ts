// Notices that one of our CRDs is being deleted. The API server then deletes every object of that kind, and each looks
// just as if a person had deleted it, so only the CRD can tell. From then on the operator ends no machine, launches
// none and drains no node: it releases them all.
import { NodeClaim, NodePool, NodeTemplate } from '../../../crds/index.js';
import {
  type Client,
  CustomResourceDefinition,
  type Kind,
  messageOf,
  type Permission,
} from '../../sdk/index.js';

export const definedKinds: readonly Kind<unknown>[] = [NodeClaim, NodePool, NodeTemplate];

export const readsDefinitions: Permission = { kind: CustomResourceDefinition, verbs: ['get'] };

export class Definitions {
  readonly #deleted = new Set<Kind<unknown>>();
  readonly #listeners: (() => void)[] = [];

  /** Calls `listener` when the deletion of a CRD is first seen, and when the last such CRD is back. */
  onChange(listener: () => void): void {
    this.#listeners.push(listener);
  }

  /**
   * Says which CRD is terminating or gone, if any. It looks at those of `suspects`, and at those that were when last
   * seen. It asks the API server, as a watch of CRDs could be behind the watch that showed an object's deletion.
   */
  async deletion(client: Client, suspects: readonly Kind<unknown>[] = []): Promise<string | undefined> {
    for (const kind of new Set([...this.#deleted, ...suspects])) {
      const name = `${kind.plural}.${kind.group}`;
      const crd = await client.get(CustomResourceDefinition, name).catch((cause: unknown) => {
        throw new Error(`Cannot tell whether the CRD ${name} is being deleted: ${messageOf(cause)}`, {
          cause,
        });
      });
      const isDeleted = !crd || crd.metadata.deletionTimestamp !== undefined;
      this.#note(kind, isDeleted);
      if (isDeleted) return `The CRD ${name} was deleted`;
    }
    return undefined;
  }

  #note(kind: Kind<unknown>, isDeleted: boolean): void {
    const wasIntact = this.#deleted.size === 0;
    if (isDeleted) this.#deleted.add(kind);
    else this.#deleted.delete(kind);
    if (wasIntact !== (this.#deleted.size === 0)) for (const listener of this.#listeners) listener();
  }
}
