// What the Git sync keeps although a change removes it.
import { annotations, apiVersion, isPruneDisabled, NodePool, NodeTemplate } from '../../crds/index.js';
import type { PlanWarning, Proposal } from '../planner/index.js';
import type { Cluster } from '../snapshot/cluster.js';

export interface Guarded {
  /** With the kept templates and pools, as they are. */
  readonly proposal: Proposal;
  readonly warnings: readonly PlanWarning[];
}

const guard = `${annotations.prune}: disabled`;
const ignored = `It has ${guard} in the base, but that guards it only once a GitSource has applied it. Wait for that, or use the guard of Flux or Argo CD.`;

/**
 * The guard on the live object decides, as a sync applies only the newest commit. So `cluster` must be from before the
 * base is laid over it. Where it lacks an object, the base is believed.
 */
export function keepGuarded(cluster: Cluster, proposal: Proposal, base: Proposal | undefined): Guarded {
  const warnings: PlanWarning[] = [];
  function kept<Table extends 'templates' | 'pools'>(
    table: Table,
    kind: string,
    userOf?: (name: string) => string | undefined,
  ): Proposal[Table][number][] {
    const proposed = new Set(proposal[table].map(({ metadata }) => metadata.name));
    const live = [...cluster[table].values()].map(({ name, spec }) => ({
      apiVersion,
      kind,
      metadata: { name },
      spec,
    }));
    return ((base?.[table] ?? live) as Proposal[Table][number][]).filter(
      ({ metadata: { name, annotations: notes } }) => {
        if (proposed.has(name)) return false;
        const record = cluster[table].get(name);
        const object = `${kind} ${name}`;
        const isGuarded = record
          ? record.isGuarded && !('deleting' in record && record.deleting)
          : isPruneDisabled(notes);
        const user = userOf?.(name);
        const why = isGuarded ? `it has ${guard}` : user && `NodePool ${user} uses it`;
        if (why)
          warnings.push({
            object,
            reason: 'PruneDisabled',
            message: `It leaves Git and is kept, as ${why}.`,
          });
        else if (isPruneDisabled(notes))
          warnings.push({ object, reason: 'PruneGuardIgnored', message: ignored });
        return Boolean(why);
      },
    );
  }
  const pools = kept('pools', NodePool.kind);
  const templates = kept(
    'templates',
    NodeTemplate.kind,
    (name) => pools.find(({ spec }) => spec.templateRef.name === name)?.metadata.name,
  );
  return {
    proposal: { templates: [...proposal.templates, ...templates], pools: [...proposal.pools, ...pools] },
    warnings,
  };
}
