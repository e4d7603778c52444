// Keeps a drain whose reply was lost from escaping the budget while the watch of nodes is behind.
import { type Client, Node } from '../../sdk/index.js';
import type { Caches } from '../shared/caches.js';
import { isDraining } from '../shared/node-changes.js';

export class DoubtfulDrains {
  readonly #nodes: Caches['nodes'];
  readonly #names = new Set<string>();

  constructor({ nodes }: Pick<Caches, 'nodes'>) {
    this.#nodes = nodes;
  }

  /** The write that starts the node's drain failed, and may have taken effect all the same. */
  add(node: string): void {
    this.#names.add(node);
  }

  /** Whether the cache shows every drain that has started. Until it does, a pass would spend their budget again. */
  async cacheHasCaughtUp(client: Client): Promise<boolean> {
    for (const name of this.#names) {
      const cached = this.#nodes.get(name);
      const live = cached && !isDraining(cached) ? await client.get(Node, name) : undefined;
      if (!live || !isDraining(live)) this.#names.delete(name);
    }
    return this.#names.size === 0;
  }
}
