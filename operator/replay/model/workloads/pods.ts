import { admit } from '../../../snapshot/admission.js';
import { namespaceOf } from '../../../snapshot/metadata.js';
import type { PodRecord } from '../../../snapshot/pod.js';
import {
  controllerOf,
  controllerReference,
  timestamp,
  type AnyPodOwner,
  type Pod,
  type PodSpec,
  type Stored,
} from '../objects.js';
import type { Store } from '../store.js';

const builtInPriorities = new Map([
  ['system-cluster-critical', 2_000_000_000],
  ['system-node-critical', 2_000_001_000],
]);

/** As Kind/namespace/name: its controller, or else itself. */
export function workloadOf(object: Stored): string {
  const { kind, name } = controllerOf(object) ?? { kind: object.kind, name: object.metadata.name };
  return `${kind}/${namespaceOf(object.metadata)}/${name}`;
}

export const binding = (
  nodeName: string,
  now: number,
): { spec: Partial<PodSpec>; status: Pod['status'] } => ({
  spec: { nodeName },
  status: {
    phase: 'Pending',
    conditions: [{ type: 'PodScheduled', status: 'True', lastTransitionTime: timestamp(now) }],
  },
});

export const refusal = (since: number): Pod['status'] => ({
  phase: 'Pending',
  conditions: [
    { type: 'PodScheduled', status: 'False', reason: 'Unschedulable', lastTransitionTime: timestamp(since) },
  ],
});

/** What a controller adds to its template for one pod. */
interface Particulars {
  readonly replica: string;
  readonly spec?: Partial<PodSpec>;
  readonly status?: Pod['status'];
  readonly labels?: Readonly<Record<string, string>>;
}

/** The creation and deletion of pods, as the API server does them for any controller. */
export class Pods {
  /** Called as a pod is made to leave by anything but its own controller. */
  onDisrupted: (pod: Pod) => void = () => undefined;
  /** Called as a workload stops for good with work undone. */
  onLost: (workload: string, message: string) => void = () => undefined;
  #created = 0;

  /** `stopMs` is how long a pod takes to shut down. */
  constructor(
    private readonly store: Store,
    private readonly stopMs: number,
  ) {}

  /** Those that have not finished. */
  of({ kind, metadata }: Stored): PodRecord[] {
    return [...this.store.cluster.pods.ownedBy(`${kind}/${namespaceOf(metadata)}/${metadata.name}`)];
  }

  createFor(owner: AnyPodOwner, name: string, { replica, spec, status, labels }: Particulars): Pod {
    const { template } = owner.spec;
    const ownerReferences = [controllerReference(owner)];
    const metadata = {
      ...template.metadata,
      ...(labels && { labels: { ...template.metadata?.labels, ...labels } }),
    };
    return this.create({
      ...{ apiVersion: 'v1', kind: 'Pod', replica, behaviour: template.behaviour, status },
      workload: workloadOf(owner),
      metadata: { ...metadata, name, namespace: namespaceOf(owner.metadata), ownerReferences },
      spec: { ...template.spec, ...spec },
    });
  }

  /** A name that is taken gets a suffix, as two workloads can arrive at the same one. */
  create(pod: Pod): Pod {
    const uid = String(++this.#created);
    let { name } = pod.metadata;
    while (this.store.get('Pod', name, pod.metadata.namespace)) name = `${name}-${uid}`;
    const spec = this.admit(pod.spec, namespaceOf(pod.metadata));
    return this.store.create({ ...pod, metadata: { ...pod.metadata, name, uid }, spec });
  }

  remove(pod: Pod): void {
    if (pod.spec.nodeName) this.store.markDeleted(pod, this.stopMs);
    else this.store.delete(pod);
  }

  disrupt(pod: Pod): void {
    this.onDisrupted(pod);
    this.remove(pod);
  }

  protected admit(spec: PodSpec, namespace: string): PodSpec {
    const priority = spec.priority ?? builtInPriorities.get(spec.priorityClassName ?? '');
    return admit({ ...spec, priority }, namespace, this.store.cluster);
  }
}
