import {
  freezeSchema,
  group,
  historySchema,
  memorySchema,
  recordNames,
  salvage,
  type Catalog,
  type Freeze,
  type Memory,
} from '../../crds/index.js';
import type * as k8s from '../../crds/kubernetes.js';
import {
  readDeployment,
  readHashSelectingService,
  type DeploymentRecord,
  type HashSelectingService,
} from './hand-over.js';
import { namespacedName, namespaceOf } from './metadata.js';
import { readNodeClaim, readNode, type NodeClaimRecord, type NodeRecord } from './node.js';
import { readPodBudget, type PodBudgetRecord } from './pod-budget.js';
import { PodIndex, type ReadonlyPodIndex } from './pod-index.js';
import { readPod, type PodRecord } from './pod.js';
import {
  readPool,
  readRevision,
  readTemplate,
  unreadableRevision,
  type PoolRecord,
  type Revision,
  type TemplateRecord,
  type UnreadableRevision,
} from './pool.js';
import type { Labels } from './selectors.js';
import * as storage from './storage.js';

/** All that a decision depends on. */
export interface Snapshot {
  readonly cluster: Cluster;
  readonly catalog: Catalog;
  readonly now: number;
  /** Since when an operator has watched the cluster. It cannot know what left a node before then. */
  readonly watchedSince?: number;
}

/** A cluster as the planner reads it, kept up to date one object at a time. */
export class Cluster {
  #pods = new PodIndex();
  /** Set while a clone may share `#pods`. */
  #sharesPods = false;
  readonly nodes = new Map<string, NodeRecord>();
  readonly nodeClaims = new Map<string, NodeClaimRecord>();
  readonly pools = new Map<string, PoolRecord>();
  readonly templates = new Map<string, TemplateRecord>();
  readonly revisions = new Map<string, Revision>();
  readonly unreadableRevisions = new Map<string, UnreadableRevision>();
  /** By name, our ConfigMaps that cannot be read in full. */
  readonly recordFaults = new Map<string, { readonly namespace: string; readonly fault: string }>();
  readonly daemonSets = new Map<string, k8s.DeepReadonly<k8s.DaemonSet>>();
  readonly limitRanges = new Map<string, { name: string; namespace: string } & k8s.LimitRange['spec']>();
  readonly runtimeClasses = new Map<string, k8s.RuntimeClass>();
  readonly podBudgets = new Map<string, PodBudgetRecord>();
  /** Only those that ask for a hand-over. */
  readonly deployments = new Map<string, DeploymentRecord>();
  readonly hashSelectingServices = new Map<string, HashSelectingService>();
  readonly namespaces = new Map<string, Labels>();
  readonly volumeClaims = new Map<string, storage.VolumeClaimRecord>();
  readonly volumes = new Map<string, storage.VolumeRecord>();
  readonly storageClasses = new Map<string, storage.StorageClassRecord>();
  readonly csiNodes = new Map<string, storage.CsiNodeRecord>();
  readonly csiDrivers = new Map<string, { readonly tracksCapacity: boolean }>();
  readonly capacities = new Map<string, storage.CapacityRecord>();
  readonly attachments = new Map<string, { readonly node: string; readonly volume?: string }>();
  /** When a workload pod last left each node, as far as that was seen. */
  readonly lastPodLeftAt = new Map<string, number>();
  memory: Memory = memorySchema.parse({});
  freeze: Freeze | undefined;

  static of(objects: Iterable<k8s.DeepReadonly<k8s.KubeObject>>): Cluster {
    const cluster = new Cluster();
    for (const object of objects) cluster.set(object);
    return cluster;
  }

  /** Adds or replaces an object. Kinds that the planner does not read are ignored. */
  set(object: k8s.DeepReadonly<k8s.KubeObject>, now?: number): void {
    this.#update(object, true, now);
  }

  delete(object: k8s.DeepReadonly<k8s.KubeObject>, now?: number): void {
    this.#update(object, false, now);
  }

  get pods(): ReadonlyPodIndex {
    return this.#pods;
  }

  /** The only way to change a pod. Without a record, forgets it. */
  setPod(name: string, pod: PodRecord | undefined): void {
    if (this.#sharesPods) {
      const shared = this.#pods;
      this.#pods = new PodIndex();
      this.#sharesPods = false;
      for (const each of shared.all()) this.#pods.set(each.name, each);
    }
    this.#pods.set(name, pod);
  }

  /** A copy that can be changed without touching this one. The two share their pods until either changes one. */
  clone(): Cluster {
    const copy = new Cluster();
    for (const [field, table] of Object.entries(this)) {
      if (table instanceof Map) Object.assign(copy, { [field]: new Map(table) });
    }
    copy.#pods = this.#pods;
    copy.#sharesPods = this.#sharesPods = true;
    return Object.assign(copy, { memory: this.memory, freeze: this.freeze });
  }

  #update(object: k8s.DeepReadonly<k8s.KubeObject>, present: boolean, now: number | undefined): void {
    const { name } = object.metadata;
    const put = <Record>(
      table: Map<string, Record>,
      key: string,
      read: (object: never) => Record | undefined,
    ): void => {
      const record = present ? read(object as never) : undefined;
      if (record === undefined) table.delete(key);
      else table.set(key, record);
    };
    // Karpenter has a NodePool and a NodeClaim too.
    switch (object.apiVersion?.startsWith(`${group}/`) ? `our ${object.kind ?? ''}` : object.kind) {
      case 'Pod':
        return this.#updatePod(object, present, now);
      case 'Node':
        if (!present) this.lastPodLeftAt.delete(name);
        return put(this.nodes, name, readNode);
      case 'our NodeClaim':
        return put(this.nodeClaims, name, readNodeClaim);
      case 'our NodePool':
        return put(this.pools, name, readPool);
      case 'our NodeTemplate':
        return put(this.templates, name, readTemplate);
      case 'ControllerRevision':
        put(this.revisions, name, readRevision);
        return put(
          this.unreadableRevisions,
          name,
          this.revisions.has(name) ? () => undefined : unreadableRevision,
        );
      case 'DaemonSet':
        return put(
          this.daemonSets,
          namespacedName(object.metadata),
          (set: k8s.DeepReadonly<k8s.DaemonSet>) => set,
        );
      case 'LimitRange':
        return put(
          this.limitRanges,
          namespacedName(object.metadata),
          ({ metadata, spec }: k8s.LimitRange) => ({ ...spec, name, namespace: namespaceOf(metadata) }),
        );
      case 'RuntimeClass':
        return put(this.runtimeClasses, name, (runtime: k8s.RuntimeClass) => runtime);
      case 'PodDisruptionBudget':
        return put(this.podBudgets, namespacedName(object.metadata), readPodBudget);
      case 'Deployment':
        return put(this.deployments, namespacedName(object.metadata), readDeployment);
      case 'Service':
        return put(this.hashSelectingServices, namespacedName(object.metadata), readHashSelectingService);
      case 'Namespace':
        return put(this.namespaces, name, () => ({
          ...object.metadata.labels,
          'kubernetes.io/metadata.name': name,
        }));
      case 'PersistentVolumeClaim':
        return put(this.volumeClaims, namespacedName(object.metadata), storage.readVolumeClaim);
      case 'PersistentVolume':
        return put(this.volumes, name, storage.readVolume);
      case 'StorageClass':
        return put(this.storageClasses, name, storage.readStorageClass);
      case 'CSINode':
        return put(this.csiNodes, name, storage.readCsiNode);
      case 'CSIDriver':
        return put(this.csiDrivers, name, ({ spec }: Partial<k8s.CSIDriver>) => ({
          tracksCapacity: spec?.storageCapacity === true,
        }));
      case 'CSIStorageCapacity':
        return put(this.capacities, namespacedName(object.metadata), storage.readCapacity);
      case 'VolumeAttachment':
        return put(this.attachments, name, ({ spec }: k8s.VolumeAttachment) => ({
          node: spec.nodeName,
          volume: spec.source.persistentVolumeName,
        }));
      case 'ConfigMap':
        return this.#updateRecord(
          object.metadata,
          present ? ((object as k8s.ConfigMap).data?.json ?? '') : undefined,
        );
      default:
    }
  }

  #updatePod(object: k8s.DeepReadonly<k8s.Pod>, present: boolean, now: number | undefined): void {
    const pod = present ? readPod(object) : undefined;
    const name = pod?.name ?? namespacedName(object.metadata);
    const old = now === undefined ? undefined : this.pods.get(name);
    if (
      now !== undefined &&
      old?.node &&
      old.role === 'workload' &&
      old.node !== pod?.node &&
      this.nodes.has(old.node)
    ) {
      this.lastPodLeftAt.set(old.node, now);
    }
    this.setPod(name, pod);
  }

  #updateRecord(metadata: k8s.DeepReadonly<k8s.KubeObject>['metadata'], json: string | undefined): void {
    const { name } = metadata;
    let fault: string | undefined;
    if (name === recordNames.memory) ({ value: this.memory, fault } = salvage(memorySchema, json));
    if (name === recordNames.history) ({ fault } = salvage(historySchema, json));
    if (name === recordNames.freeze) {
      // A freeze holds even when it was made by hand, with no content, or cannot be read.
      if (json === undefined) this.freeze = undefined;
      else ({ value: this.freeze, fault } = salvage(freezeSchema, json));
    }
    if (fault === undefined) this.recordFaults.delete(name);
    else this.recordFaults.set(name, { namespace: namespaceOf(metadata), fault });
  }
}
