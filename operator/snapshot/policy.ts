import { annotations, ClusterPolicy, type PolicySpec } from '../../crds/index.js';
import type { DeepReadonly } from '../../crds/kubernetes.js';
import { describeIssues, guardOf } from './pool.js';

export interface PolicyRecord {
  readonly name: string;
  readonly generation: number;
  /** Without the fields that are invalid, so that a slip in a price lifts no limit. */
  readonly spec: PolicySpec;
  readonly invalid?: string;
  /** A GitSource applied it. */
  readonly isSynced: boolean;
  /** As a pool's. */
  readonly isGuarded?: boolean;
}

export function readPolicy({
  metadata,
  spec: written = {},
}: DeepReadonly<Pick<ClusterPolicy, 'metadata'> & { spec?: Record<string, unknown> }>): PolicyRecord {
  const { data, error } = ClusterPolicy.spec.safeParse(written);
  const sound = Object.entries(written).filter(
    ([field, value]) => !data && ClusterPolicy.spec.safeParse({ [field]: value }).success,
  );
  return {
    name: metadata.name,
    generation: metadata.generation ?? 0,
    spec: data ?? ClusterPolicy.spec.parse(Object.fromEntries(sound)),
    invalid: describeIssues(error),
    isSynced: annotations.gitSource in (metadata.annotations ?? {}),
    ...guardOf(metadata.annotations),
  };
}
