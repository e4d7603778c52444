// The watches that the controllers read from. Objects are trimmed as they arrive, to what the planner reads.
import { ClusterPolicy, labels, NodeClaim, NodePool, NodeTemplate } from '../../../crds/index.js';
import { ProvisioningRequest } from '../../../crds/kubernetes.js';
import {
  type Cache,
  ConfigMap,
  ControllerRevision,
  type DeepReadonly,
  Deployment,
  Job,
  type Kind,
  type KubeObject,
  Node,
  type Operator,
  PersistentVolumeClaim,
  Pod,
  PodDisruptionBudget,
  Service,
  VolumeAttachment,
} from '../../sdk/index.js';
import { snapshotKinds, trim } from '../../snapshot/kinds/index.js';
import { isRecord } from '../../snapshot/kinds/nodes.js';
import { type PoolRecord, readPool, readTemplate, type TemplateRecord } from '../../snapshot/pool.js';

export type CachedNode = DeepReadonly<Node>;
export type CachedNodeClaim = DeepReadonly<NodeClaim>;
export type CachedPod = DeepReadonly<Pod>;
export type CachedObject = DeepReadonly<KubeObject>;

export interface Caches {
  /** One cache for each kind that a Snapshot is made of. */
  readonly all: readonly Cache<KubeObject>[];
  readonly templates: Cache<NodeTemplate>;
  readonly pools: Cache<NodePool, 'template'>;
  readonly policies: Cache<ClusterPolicy>;
  readonly nodeClaims: Cache<NodeClaim, 'pool' | 'providerID'>;
  readonly revisions: Cache<ControllerRevision, 'pool'>;
  readonly records: Cache<ConfigMap>;
  readonly nodes: Cache<Node, 'pool' | 'providerID'>;
  readonly pods: Cache<Pod, 'node' | 'replicaSet' | 'phase'>;
  /** These two hold only what bears on a hand-over. */
  readonly deployments: Cache<Deployment>;
  readonly services: Cache<Service>;
  /** Only those that ignore `DisruptionTarget`. */
  readonly jobs: Cache<Job>;
  readonly podBudgets: Cache<PodDisruptionBudget, 'namespace'>;
  readonly volumeClaims: Cache<PersistentVolumeClaim>;
  readonly attachments: Cache<VolumeAttachment, 'node'>;
  readonly provisioningRequests: Cache<ProvisioningRequest>;
  /** These two change only with the spec, so that a status write does not wake every NodeClaim. */
  readonly poolSpecs: Cache<Pick<PoolRecord, 'name' | 'spec' | 'invalid' | 'deleting'>>;
  readonly templateSpecs: Cache<Pick<TemplateRecord, 'spec'>>;
}

export function createCaches(operator: Operator, namespace: string): Caches {
  const poolOf = ({ metadata }: CachedObject): string | undefined => metadata.labels?.[labels.pool];

  const named = {
    templates: operator.cache(NodeTemplate),
    pools: operator.cache(NodePool, { indexes: { template: ({ spec }) => spec.templateRef.name } }),
    policies: operator.cache(ClusterPolicy, { optional: true }),
    nodeClaims: operator.cache(NodeClaim, {
      indexes: { pool: ({ spec }) => spec.pool, providerID: ({ status }) => status?.providerID },
    }),
    revisions: operator.cache(ControllerRevision, {
      namespace,
      labelSelector: labels.pool,
      indexes: { pool: poolOf },
    }),
    records: operator.cache(ConfigMap, {
      namespace,
      transform: (it): DeepReadonly<ConfigMap> | undefined => (isRecord(it) ? it : undefined),
    }),
    nodes: operator.cache(Node, {
      // Every annotation stays, as a pool may set any.
      transform: (node): CachedNode | undefined => {
        const kept = trim(node);
        return kept && { ...kept, metadata: { ...kept.metadata, annotations: node.metadata.annotations } };
      },
      indexes: { pool: poolOf, providerID: ({ spec }) => spec?.providerID },
    }),
    pods: operator.cache(Pod, {
      transform: trim<DeepReadonly<Pod>>,
      indexes: {
        node: ({ spec }) => spec?.nodeName,
        // Running pods are nearly all of them, and are never asked for in this way.
        phase: ({ status }) => (status?.phase === 'Running' ? undefined : status?.phase),
        replicaSet: ({ metadata }) =>
          metadata.ownerReferences?.find(({ kind, controller }) => controller && kind === 'ReplicaSet')?.uid,
      },
    }),
    deployments: operator.cache(Deployment, { transform: trim<DeepReadonly<Deployment>> }),
    services: operator.cache(Service, { transform: trim<DeepReadonly<Service>> }),
    jobs: operator.cache(Job, { transform: trim<DeepReadonly<Job>>, optional: true }),
    podBudgets: operator.cache(PodDisruptionBudget, {
      transform: trim<DeepReadonly<PodDisruptionBudget>>,
      indexes: { namespace: ({ metadata }) => metadata.namespace },
    }),
    volumeClaims: operator.cache(PersistentVolumeClaim, {
      transform: trim<DeepReadonly<PersistentVolumeClaim>>,
    }),
    provisioningRequests: operator.cache(ProvisioningRequest, {
      transform: trim<DeepReadonly<ProvisioningRequest>>,
      optional: true,
    }),
    attachments: operator.cache(VolumeAttachment, {
      transform: trim<DeepReadonly<VolumeAttachment>>,
      indexes: { node: ({ spec }) => spec.nodeName },
    }),
  };
  const all = snapshotKinds.map(
    ({ kind, own, optional }): Cache<KubeObject> =>
      Object.values(named).find((cache) => cache.kind === kind) ??
      operator.cache(kind, {
        transform: trim<DeepReadonly<KubeObject>>,
        optional,
        ...(own && { namespace, ...own }),
      }),
  );
  return {
    ...named,
    all,
    poolSpecs: cachePerGeneration(operator, NodePool, readPool),
    templateSpecs: cachePerGeneration(operator, NodeTemplate, readTemplate),
  };
}

/** A cache announces no change while its transform returns the same value. */
function cachePerGeneration<T extends KubeObject, V extends object>(
  operator: Operator,
  kind: Kind<T>,
  read: (object: DeepReadonly<T>) => V,
): Cache<V> {
  const versions = new WeakMap<object, string>();
  const cache: Cache<V> = operator.cache(kind, {
    transform(object): V {
      const { name, uid, generation, deletionTimestamp } = (object as CachedObject).metadata;
      const version = [uid, generation, deletionTimestamp].join();
      const last = cache.get(name) as V | undefined;
      if (last && versions.get(last) === version) return last;
      const value = read(object);
      versions.set(value, version);
      return value;
    },
  });
  return cache;
}
