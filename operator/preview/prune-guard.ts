// What the Git sync keeps although a change removes it.
import {
  annotations,
  apiVersion,
  ClusterPolicy,
  isPruneDisabled,
  NodePool,
  NodeTemplate,
} from '../../crds/index.js';
import type { PlanWarning, Proposal } from '../planner/index.js';
import type { Cluster } from '../snapshot/cluster.js';

export interface Guarded {
  /** With the kept objects, as they are. */
  readonly proposal: Required<Proposal>;
  readonly warnings: readonly PlanWarning[];
}

const guard = `${annotations.prune}: disabled`;
const notApplied = `It has ${guard} in the base, but that guards it only once a GitSource has applied it. Wait for that, or use the guard of Flux or Argo CD.`;
const dropped = `It has ${guard} in the cluster, but not in the base, so it is planned as deleted. It is kept only if the cluster still has the guard at the merge.`;

const asWritten = (cluster: Cluster, table: keyof Proposal, kind: string): unknown[] =>
  [...cluster[table].values()].map(({ name, spec }) => ({ apiVersion, kind, metadata: { name }, spec }));

/**
 * The guard on the live object decides, and a snapshot may be older or newer than the base. So an object counts as kept
 * only if all that know it agree. `cluster` must be from before the base is laid over it.
 */
export function keepGuarded(
  cluster: Cluster,
  proposal: Required<Proposal>,
  base: Required<Proposal> | undefined,
): Guarded {
  const warnings: PlanWarning[] = [];
  function kept<Table extends keyof Proposal>(
    table: Table,
    kind: string,
    userOf?: (name: string) => string | undefined,
  ): Required<Proposal>[Table][number][] {
    const proposed = new Set(proposal[table].map(({ metadata }) => metadata.name));
    const live = asWritten(cluster, table, kind);
    return ((base?.[table] ?? live) as Required<Proposal>[Table][number][]).filter(
      ({ metadata: { name, annotations: notes } }) => {
        if (proposed.has(name)) return false;
        const record = cluster[table].get(name);
        const object = `${kind} ${name}`;
        const isLiveGuarded =
          record && record.isGuarded === true && !('deleting' in record && record.deleting);
        const isBaseGuarded = base && isPruneDisabled(notes);
        const isGuarded = isLiveGuarded !== false && isBaseGuarded !== false;
        const user = userOf?.(name);
        const why = isGuarded ? `it has ${guard}` : user && `NodePool ${user} uses it`;
        if (why)
          warnings.push({
            object,
            reason: 'PruneDisabled',
            message: `It leaves Git and is kept, as ${why}.`,
          });
        else if (isBaseGuarded === true || isLiveGuarded)
          warnings.push({
            object,
            reason: 'PruneGuardIgnored',
            message: isBaseGuarded ? notApplied : dropped,
          });
        return Boolean(why);
      },
    );
  }
  const pools = kept('pools', NodePool.kind);
  const named = new Set([...proposal.pools, ...(base?.pools ?? [])].map(({ metadata }) => metadata.name));
  const users = [
    ...pools.map(({ metadata: { name }, spec }) => ({ name, spec })),
    // These left Git earlier.
    ...[...cluster.pools.values()].filter(
      ({ name, isGuarded, deleting }) => isGuarded && !deleting && !named.has(name),
    ),
  ];
  const templates = kept(
    'templates',
    NodeTemplate.kind,
    (name) => users.find(({ spec }) => spec.templateRef.name === name)?.name,
  );
  // A policy is often kept apart from the pools. It is taken to go only if the base, or else a GitSource, has had it.
  const isElsewhere = [...cluster.policies.values()].some(({ isSynced }) =>
    base ? base.policies.length === 0 : !isSynced,
  );
  const policies =
    isElsewhere && proposal.policies.length === 0
      ? (asWritten(cluster, 'policies', ClusterPolicy.kind) as ClusterPolicy[])
      : kept('policies', ClusterPolicy.kind);
  return {
    proposal: {
      templates: [...proposal.templates, ...templates],
      pools: [...proposal.pools, ...pools],
      policies: [...proposal.policies, ...policies],
    },
    warnings,
  };
}
