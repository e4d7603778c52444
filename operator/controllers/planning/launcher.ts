// Creates a NodeClaim for each of a step's launches, and only one, even when the reply to a create is lost.
import { finalizer, labels, NodeClaim } from '../../../crds/index.js';
import type { NodeClaimRequest } from '../../planner/index.js';
import { ApiError, type Client } from '../../sdk/index.js';
import type { Caches } from '../shared/caches.js';

/** Without vowels, so that a random name spells no word. */
const alphabet = 'bcdfghjklmnpqrstvwxz2456789';

function nameFor(pool: string): string {
  const suffix = Array.from({ length: 6 }, () => alphabet.charAt(Math.random() * alphabet.length)).join('');
  return `${pool.slice(0, 56).replace(/[.-]+$/, '')}-${suffix}`;
}

export class Launcher {
  readonly #nodeClaims: Caches['nodeClaims'];
  /** The pool of each NodeClaim whose create got no clear answer. */
  readonly #doubtful = new Map<string, string>();
  /** Those that turned out not to exist. Their names are used next, so a create that lands late adds nothing. */
  readonly #unused = new Map<string, string>();

  constructor({ nodeClaims }: Pick<Caches, 'nodeClaims'>) {
    this.#nodeClaims = nodeClaims;
  }

  /** Whether the cache holds every NodeClaim that was created. Until it does, a pass would launch those again. */
  async cacheHasCaughtUp(client: Client): Promise<boolean> {
    for (const [name, pool] of this.#doubtful) {
      const cached = this.#nodeClaims.get(name) !== undefined;
      if (!cached && (await client.get(NodeClaim, name))) continue;
      if (!cached) this.#unused.set(name, pool);
      this.#doubtful.delete(name);
    }
    return this.#doubtful.size === 0;
  }

  async create(client: Client, request: NodeClaimRequest): Promise<NodeClaim> {
    const { pool, templateHash, revision, reason, requests, pods, drivers, replaces } = request;
    const name = [...this.#unused].find(([, owner]) => owner === pool)?.[0] ?? nameFor(pool);
    this.#unused.delete(name);
    const offerings = request.offerings
      .slice(0, 100)
      .map(({ instanceType, zone, capacityType, price }) => ({ instanceType, zone, capacityType, price }));
    try {
      return await client.create(NodeClaim, {
        // With an owner reference, deleting the pool would cascade past every budget.
        metadata: { name, labels: { [labels.pool]: pool }, finalizers: [finalizer] },
        spec: { pool, templateHash, revision, reason, offerings, requests, pods, drivers, replaces },
      });
    } catch (error) {
      const refused =
        error instanceof ApiError && error.code >= 400 && error.code < 500 && error.code !== 409;
      if (!refused) this.#doubtful.set(name, pool);
      throw error;
    }
  }
}
