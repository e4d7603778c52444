import { labels } from '../../../crds/index.js';
import { namespacedName, namespaceOf } from '../../snapshot/metadata.js';
import type { StorageClassRecord } from '../../snapshot/storage.js';
import { referenceTo } from '../trace/index.js';
import { controllerOf, controllerReference, type Objects, type Pod, type Stored } from './objects.js';
import { Reconciler } from './reconciler.js';
import type { Store } from './store.js';

type Claim = Objects['PersistentVolumeClaim'];

/**
 * The claims of pods, and a provisioner for every class. A class that waits for a pod makes its volume in that pod's
 * zone, for good. Any other claim gets its volume at once. Every node can mount that, and any that is ReadWriteMany.
 */
export class Volumes extends Reconciler<'PersistentVolumeClaim'> {
  readonly #changes: { readonly pod: Pod; readonly isGone: boolean }[] = [];
  /** Claims that name a volume which the trace has yet to apply. */
  readonly #waitingForVolume: Claim[] = [];
  readonly #deleted = new Map<string, Stored>();
  #serial = 0;

  constructor(store: Store) {
    super(store, 'PersistentVolumeClaim');
    store.watch('PersistentVolume', (_volume, { before }) => {
      if (!before)
        for (const { metadata } of this.#waitingForVolume.splice(0))
          this.enqueue(metadata.name, metadata.namespace);
    });
    store.watch('Pod', (pod, { before, isGone }) => {
      if (pod.spec.volumes && (isGone || !before)) this.#changes.push({ pod, isGone });
    });
  }

  override act(): void {
    for (const { pod, isGone } of this.#changes.splice(0)) {
      if (isGone) this.#deleteEphemeral(pod);
      else this.#createClaims(pod);
    }
    for (const [reference, object] of this.#deleted) {
      if (this.#isInUse(object)) continue;
      this.#deleted.delete(reference);
      this.store.delete(object);
    }
    super.act();
  }

  /** For a claim, a volume or a class of the trace. A claim or a volume that exists stays as it is, and so stays bound. */
  apply(object: Stored & { readonly provisioner?: string }): void {
    const { store } = this;
    this.#deleted.delete(referenceTo(object));
    // Volumes that were made by hand on the recorded nodes are not in the trace, so their class has to make them.
    if (object.provisioner === 'kubernetes.io/no-provisioner')
      store.create({ ...object, provisioner: 'model' });
    else if (object.kind === 'StorageClass' || !store.current(object)) store.create(object);
  }

  /** It goes once nothing uses it. A Job may run later here than when it was recorded, and must still find its claim. */
  delete(object: Stored): void {
    this.#deleted.set(referenceTo(object), object);
  }

  #isInUse({ kind, metadata }: Stored): boolean {
    const { pods, volumes, volumeClaims } = this.store.cluster;
    if (kind === 'PersistentVolumeClaim') return pods.using(namespacedName(metadata)).size > 0;
    return (
      kind === 'PersistentVolume' &&
      volumeClaims.get(volumes.get(metadata.name)?.volumeClaim ?? '')?.volumeName === metadata.name
    );
  }

  /** Call it as the pod is bound. `chosen` has the free volumes that its claims take, by claim. */
  bind(pod: Pod, node: string, chosen: Readonly<Record<string, string>> = {}): void {
    const { store } = this;
    const zone = store.cluster.nodes.get(node)!.labels[labels.zone];
    for (const { volumeClaim = '' } of store.recordOf(pod)!.volumes) {
      const claim = store.byKey('PersistentVolumeClaim', volumeClaim);
      if (claim && !claim.spec?.volumeName)
        this.#bindTo(claim, chosen[volumeClaim] ?? this.#provision(claim, zone));
    }
  }

  protected reconcile(claim: Claim): void {
    const name = claim.spec?.volumeName;
    if (claim.status?.phase === 'Bound') return;
    if (name && !this.store.get('PersistentVolume', name)) this.#waitingForVolume.push(claim);
    else if (name || !this.#classOf(claim)?.waitsForConsumer)
      this.#bindTo(claim, name || this.#provision(claim));
  }

  #createClaims(pod: Pod): void {
    const { store } = this;
    const { name } = pod.metadata;
    const namespace = namespaceOf(pod.metadata);
    const owner = controllerOf(pod);
    const set = owner?.kind === 'StatefulSet' ? store.get('StatefulSet', owner.name, namespace) : undefined;
    for (const volume of pod.spec.volumes ?? []) {
      const own = volume.ephemeral?.volumeClaimTemplate;
      const { spec } =
        own ?? set?.spec.volumeClaimTemplates?.find((it) => it.metadata.name === volume.name) ?? {};
      const claimName = volume.persistentVolumeClaim?.claimName ?? `${name}-${volume.name}`;
      if (!spec || store.get('PersistentVolumeClaim', claimName, namespace)) continue;
      const ownerReferences = own && [controllerReference(pod)];
      const metadata = { name: claimName, namespace, ownerReferences };
      store.create({ apiVersion: 'v1', kind: 'PersistentVolumeClaim', metadata, spec });
    }
  }

  #deleteEphemeral({ metadata, spec }: Pod): void {
    const { store } = this;
    for (const { name, ephemeral } of spec.volumes ?? []) {
      const claim =
        ephemeral && store.get('PersistentVolumeClaim', `${metadata.name}-${name}`, metadata.namespace);
      const volume = claim && store.get('PersistentVolume', claim.spec?.volumeName ?? '');
      for (const object of [claim, volume]) if (object) store.delete(object);
    }
  }

  #classOf({ spec }: Claim): StorageClassRecord | undefined {
    const { storageClasses } = this.store.cluster;
    const name = spec?.storageClassName;
    return name === undefined
      ? [...storageClasses.values()].findLast((it) => it.isDefault)
      : storageClasses.get(name);
  }

  /** Returns the volume's name. */
  #provision(claim: Claim, zone?: string): string {
    const name = `provisioned-${++this.#serial}`;
    const { name: storageClassName, driver } = this.#classOf(claim) ?? {};
    const isZonal = zone !== undefined && !claim.spec?.accessModes?.includes('ReadWriteMany');
    const inZone = { matchExpressions: [{ key: labels.zone, operator: 'In', values: [zone] }] };
    this.store.create({
      ...{ apiVersion: 'v1', kind: 'PersistentVolume', metadata: { name } },
      spec: {
        storageClassName,
        accessModes: claim.spec?.accessModes,
        capacity: claim.spec?.resources?.requests,
        csi: driver && { driver, volumeHandle: name },
        nodeAffinity: isZonal ? { required: { nodeSelectorTerms: [inZone] } } : undefined,
      },
    });
    return name;
  }

  #bindTo(claim: Claim, volumeName: string): void {
    const { store } = this;
    const { name, namespace } = claim.metadata;
    const status = { phase: 'Bound' };
    store.patch(store.get('PersistentVolume', volumeName)!, {
      spec: { claimRef: { name, namespace } },
      status,
    });
    store.patch(claim, { spec: { volumeName }, status });
  }
}
