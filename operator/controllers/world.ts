// What the controllers share: the caches, the cloud, and the planner's latest word.
import { type Catalog, labels, NodeClaim, NodePool, NodeTemplate } from '../../crds/index.js';
import type { Cloud } from '../cloud/cloud.js';
import type { PoolReport } from '../planner/index.js';
import {
  type Cache,
  ConfigMap,
  ControllerRevision,
  type DeepReadonly,
  Deployment,
  type Kind,
  type KubeObject,
  Node,
  type Operator,
  PersistentVolumeClaim,
  Pod,
  PodDisruptionBudget,
  Service,
  VolumeAttachment,
} from '../sdk/index.js';
import { snapshotKinds } from '../snapshot/kinds.js';
import { type PoolRecord, readPool, readTemplate, type TemplateRecord } from '../snapshot/pool.js';
import { trim } from '../snapshot/trim.js';

export type CachedNode = DeepReadonly<Node>;
export type CachedClaim = DeepReadonly<NodeClaim>;

/** All of it is worked out again after a restart. */
export interface Latest {
  catalog?: Catalog;
  /** Why no pass can be made. */
  trouble?: string;
  /** When this leader first listed the cloud for strays. */
  firstSweptAt?: number;
  /** What each gated node waits for, by claim. */
  gates: Readonly<Record<string, string>>;
  /** By pool, with the highest revision number that the planner had been shown. */
  reports: ReadonlyMap<string, { readonly report: PoolReport; readonly target: number }>;
}

export interface World {
  readonly cloud: Cloud;
  readonly namespace: string;
  readonly latest: Latest;
  /** One cache for each kind that a Snapshot is made of. */
  readonly all: readonly Cache<KubeObject>[];
  readonly templates: Cache<NodeTemplate>;
  readonly pools: Cache<NodePool, 'template'>;
  readonly claims: Cache<NodeClaim, 'pool' | 'providerID'>;
  readonly revisions: Cache<ControllerRevision, 'pool'>;
  readonly records: Cache<ConfigMap>;
  readonly nodes: Cache<Node, 'pool' | 'providerID'>;
  readonly pods: Cache<Pod, 'node' | 'replicaSet'>;
  /** These two hold only what bears on a hand-over. */
  readonly deployments: Cache<Deployment>;
  readonly services: Cache<Service>;
  readonly podBudgets: Cache<PodDisruptionBudget, 'namespace'>;
  readonly volumeClaims: Cache<PersistentVolumeClaim>;
  readonly attachments: Cache<VolumeAttachment, 'node'>;
  /** These two change only with the spec, so that a status write does not wake every claim. */
  readonly poolSpecs: Cache<Pick<PoolRecord, 'name' | 'spec' | 'invalid' | 'deleting'>>;
  readonly templateSpecs: Cache<Pick<TemplateRecord, 'spec'>>;
}

/** The readers of snapshot/ take plain objects, and change nothing. */
export const plain = <T>(object: DeepReadonly<T>): T => object as T;

export function watchWorld(operator: Operator, cloud: Cloud, namespace: string): World {
  const trimmed = <T extends KubeObject>(object: DeepReadonly<T>): T | undefined => trim(plain<T>(object));
  const poolOf = ({ metadata }: DeepReadonly<KubeObject>): string | undefined =>
    metadata.labels?.[labels.pool];

  const named = {
    templates: operator.cache(NodeTemplate),
    pools: operator.cache(NodePool, { indexes: { template: ({ spec }) => spec.templateRef.name } }),
    claims: operator.cache(NodeClaim, {
      indexes: { pool: ({ spec }) => spec.pool, providerID: ({ status }) => status?.providerID },
    }),
    revisions: operator.cache(ControllerRevision, {
      namespace,
      labelSelector: labels.pool,
      indexes: { pool: poolOf },
    }),
    records: operator.cache(ConfigMap, { namespace, labelSelector: labels.record }),
    nodes: operator.cache(Node, {
      // Every annotation stays, as a pool may set any.
      transform: (node): Node | undefined => {
        const kept = trimmed<Node>(node);
        if (kept) kept.metadata.annotations = node.metadata.annotations;
        return kept;
      },
      indexes: { pool: poolOf, providerID: ({ spec }) => spec?.providerID },
    }),
    pods: operator.cache(Pod, {
      transform: trimmed<Pod>,
      indexes: {
        node: ({ spec }) => spec?.nodeName,
        replicaSet: ({ metadata }) =>
          metadata.ownerReferences?.find(({ kind, controller }) => controller && kind === 'ReplicaSet')?.uid,
      },
    }),
    deployments: operator.cache(Deployment, { transform: trimmed<Deployment> }),
    services: operator.cache(Service, { transform: trimmed<Service> }),
    podBudgets: operator.cache(PodDisruptionBudget, {
      transform: trimmed<PodDisruptionBudget>,
      indexes: { namespace: ({ metadata }) => metadata.namespace },
    }),
    volumeClaims: operator.cache(PersistentVolumeClaim, { transform: trimmed<PersistentVolumeClaim> }),
    attachments: operator.cache(VolumeAttachment, {
      transform: trimmed<VolumeAttachment>,
      indexes: { node: ({ spec }) => spec.nodeName },
    }),
  };
  const all = snapshotKinds.map(
    ({ kind, ownLabel }): Cache<KubeObject> =>
      Object.values(named).find((cache) => cache.kind === kind) ??
      operator.cache(kind, {
        transform: trimmed<KubeObject>,
        ...(ownLabel && { namespace, labelSelector: ownLabel }),
      }),
  );
  return {
    ...named,
    all,
    cloud,
    namespace,
    latest: { gates: {}, reports: new Map() },
    poolSpecs: cachePerGeneration(operator, NodePool, readPool),
    templateSpecs: cachePerGeneration(operator, NodeTemplate, readTemplate),
  };
}

/** A cache announces no change while its transform returns the same value. */
function cachePerGeneration<T extends KubeObject, V extends object>(
  operator: Operator,
  kind: Kind<T>,
  read: (object: T) => V,
): Cache<V> {
  const versions = new WeakMap<object, string>();
  const cache: Cache<V> = operator.cache(kind, {
    transform(cached): V {
      const object = plain<T>(cached);
      const { name, uid, generation, deletionTimestamp } = object.metadata;
      const version = [uid, generation, deletionTimestamp].join();
      const last = plain<V | undefined>(cache.get(name));
      if (last && versions.get(last) === version) return last;
      const value = read(object);
      versions.set(value, version);
      return value;
    },
  });
  return cache;
}
