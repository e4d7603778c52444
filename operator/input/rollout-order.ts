// A `rollout.after` that no roll could ever get past.
import { cycleThrough } from '../../crds/index.js';
import { nearest, type Manifests, type Problem } from '../../gitops/load/index.js';
import { valueAt } from '../../gitops/load/issues.js';
import { quote } from '../../gitops/load/problem.js';

const path = ['spec', 'rollout', 'after'];

/** Pools may be faulty otherwise; their faults are not repeated. */
export function orderProblems({ pools }: Manifests): Problem[] {
  const lists = new Map(pools.map(({ object }) => [object.metadata.name, valueAt(object, path)]));
  const afterOf = (pool: string): string[] => {
    const list = lists.get(pool);
    return Array.isArray(list) ? list.map(String) : [];
  };
  const following = pools.filter(
    ({ object }) => valueAt(object, ['spec', 'rollout', 'followImage']) === true,
  );
  const follows = (pool: string): boolean => following.some(({ object }) => object.metadata.name === pool);
  return pools.flatMap((pool) => {
    const { name } = pool.object.metadata;
    const wrong = afterOf(name).flatMap((other, index) => {
      if (lists.has(other))
        return follows(name) && !follows(other)
          ? {
              ...pool.placeOf([...path, index]),
              cause: `NodePool ${quote(name)} follows its image, and NodePool ${quote(other)} would never prove a newer one`,
              fix: 'set rollout.followImage there too',
            }
          : [];
      const meant = nearest(other, lists.keys());
      return {
        ...pool.placeOf([...path, index]),
        cause: `NodePool ${quote(name)} rolls after NodePool ${quote(other)}, which is missing`,
        fix: meant ? `did you mean ${quote(meant)}?` : 'add the pool or correct the name',
      };
    });
    const cycle = cycleThrough(name, afterOf);
    if (!cycle) return wrong;
    const cause = `rollout.after forms a cycle, so none of its pools could go first: ${cycle.join(' after ')}`;
    return [...wrong, { ...pool.placeOf(path), cause, fix: 'remove one of those entries' }];
  });
}
