// The planner's input. A Snapshot is a Cluster, a catalog of instance types, and the time. It does no I/O.
//
// A Cluster holds records, which are small, read-only and already parsed: a PodRecord, say, is a pod with its requests
// added up. `Cluster.set` reads one object into its table, so the operator pays for a change once, and not in every
// pass. The objects may come from watches, from a listing or from a file.
//
//   kinds/                                    for each kind: what to keep, how to check it, and which reader it gets
//   pod.ts, node.ts, pool.ts, storage.ts, …   the records, and their readers
//   pod-index.ts                              pods by node, owner, volume and label
//   hand-over.ts, returns.ts, protection.ts,  rules on which the planner and a drain must agree
//   completion.ts
//   workloads.ts, daemon.ts, admission.ts,    pods that do not exist yet, made from their templates
//   successor.ts
//   file.ts                                   what `poolwright snapshot` writes
import { memorySchema, policyName, type Catalog, type Freeze, type Memory } from '../../crds/index.js';
import type * as k8s from '../../crds/kubernetes.js';
import type { FinishedPod } from './completion.js';
import type { DeviceClaimRecord, DeviceClaimSpec } from './devices/claims.js';
import type { DeviceClassRecord } from './devices/classes.js';
import type { DeviceSliceRecord } from './devices/slices.js';
import type { DeploymentRecord, HashSelectingService } from './hand-over.js';
import { snapshotKindOf } from './kinds/index.js';
import type { Measurement } from './measurement.js';
import type { NodeClaimRecord, NodeRecord } from './node.js';
import type { PodBudgetRecord } from './pod-budget.js';
import { PodIndex, type ReadonlyPodIndex } from './pod-index.js';
import type { PodGroupRecord } from './pod-groups.js';
import { underMinPriority, type PodRecord } from './pod.js';
import type { PolicyRecord } from './policy.js';
import type { PoolRecord, Revision, TemplateRecord, UnreadableRevision } from './pool.js';
import type { RequestRecord } from './provisioning-request.js';
import type { Labels } from './selectors.js';
import type * as storage from './storage.js';

/** All that a decision depends on. */
export interface Snapshot {
  readonly cluster: Cluster;
  readonly catalog: Catalog;
  readonly now: number;
  /** Since when an operator has watched the cluster. It cannot know what left a node before then. */
  readonly watchedSince?: number;
  /** By pool, the time until which its search for savings is put off, to save the time of a replay or of a large cluster's operator. */
  readonly searchesFrom?: ReadonlyMap<string, number>;
  /** The nodes that a forecast has given pending pods. It shows where those start, and does not move them on. */
  readonly newlyUsed?: ReadonlySet<string>;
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
  /** Only the one that is named `default` counts. */
  readonly policies = new Map<string, PolicyRecord>();
  readonly revisions = new Map<string, Revision>();
  readonly unreadableRevisions = new Map<string, UnreadableRevision>();
  /** By name, our ConfigMaps that cannot be read in full. */
  readonly recordFaults = new Map<string, { readonly namespace: string; readonly fault: string }>();
  readonly daemonSets = new Map<string, k8s.DeepReadonly<k8s.DaemonSet>>();
  readonly limitRanges = new Map<
    string,
    { name: string; namespace: string } & k8s.DeepReadonly<k8s.LimitRange>['spec']
  >();
  readonly runtimeClasses = new Map<string, k8s.DeepReadonly<k8s.RuntimeClass>>();
  readonly priorityClasses = new Map<string, { readonly value: number; readonly isDefault: boolean }>();
  readonly podBudgets = new Map<string, PodBudgetRecord>();
  /** Only those that ask for a hand-over. */
  readonly deployments = new Map<string, DeploymentRecord>();
  readonly hashSelectingServices = new Map<string, HashSelectingService>();
  /** By ReplicaSet or StatefulSet, as Kind/namespace/name: the sizes in its pod template. */
  readonly podTemplates = new Map<string, NonNullable<k8s.DeepReadonly<k8s.Pod>['spec']>>();
  /** The Jobs that ignore `DisruptionTarget`. */
  readonly retriedJobs = new Map<string, true>();
  readonly namespaces = new Map<string, Labels>();
  readonly volumeClaims = new Map<string, storage.VolumeClaimRecord>();
  readonly volumes = new Map<string, storage.VolumeRecord>();
  readonly storageClasses = new Map<string, storage.StorageClassRecord>();
  readonly csiNodes = new Map<string, storage.CsiNodeRecord>();
  readonly csiDrivers = new Map<string, storage.CsiDriverRecord>();
  readonly capacities = new Map<string, storage.CapacityRecord>();
  readonly attachments = new Map<string, { readonly node: string; readonly volume?: string }>();
  readonly deviceClasses = new Map<string, DeviceClassRecord>();
  /** By node. The node's record already counts them. */
  readonly deviceSlices = new Map<string, readonly DeviceSliceRecord[]>();
  readonly nodeOfDeviceSlice = new Map<string, string>();
  readonly deviceClaims = new Map<string, DeviceClaimRecord>();
  readonly deviceClaimTemplates = new Map<string, DeviceClaimSpec>();
  /** By `podGroupKey`. */
  readonly podGroups = new Map<string, PodGroupRecord>();
  /** Only those that are ours to serve, and have not ended. */
  readonly provisioningRequests = new Map<string, RequestRecord>();
  /** The PodTemplates, which those refer to. */
  readonly requestTemplates = new Map<
    string,
    { readonly labels?: Labels; readonly spec: NonNullable<k8s.DeepReadonly<k8s.Pod>['spec']> }
  >();
  /** When a workload pod last left each node, as far as that was seen. */
  readonly lastPodLeftAt = new Map<string, number>();
  /** By node. */
  readonly finishedPods = new Map<string, readonly FinishedPod[]>();
  memory: Memory = memorySchema.parse({});
  freeze: Freeze | undefined;
  /** The latest answer to each query that the last step asked for. Only the operator has any. */
  measurements: readonly Measurement[] = [];

  static of(objects: Iterable<k8s.DeepReadonly<k8s.KubeObject>>): Cluster {
    const cluster = new Cluster();
    for (const object of objects) cluster.set(object);
    return cluster;
  }

  /** Adds or replaces an object. Kinds that the planner does not read are ignored. */
  set(object: k8s.DeepReadonly<k8s.KubeObject>, now?: number): void {
    snapshotKindOf(object)?.read(this, { object, gone: false, at: now });
  }

  delete(object: k8s.DeepReadonly<k8s.KubeObject>, now?: number): void {
    snapshotKindOf(object)?.read(this, { object, gone: true, at: now });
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
    this.#pods.set(name, pod && underMinPriority(pod, this.minPodPriority));
  }

  get minPodPriority(): number | undefined {
    return this.policies.get(policyName)?.spec.minPodPriority;
  }

  /** The only way to change a policy, as that can change the roles of pods. Without a record, forgets it. */
  setPolicy(name: string, policy: PolicyRecord | undefined): void {
    const before = this.minPodPriority;
    if (policy) this.policies.set(name, policy);
    else this.policies.delete(name);
    if (this.minPodPriority === before) return;
    for (const pod of [...this.#pods.all()])
      if (underMinPriority(pod, this.minPodPriority) !== pod) this.setPod(pod.name, pod);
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
}
