// A CSI driver whose disks are made in the zone of their first pod, and take a moment to detach.
import { labels } from '../../crds/index.js';
import { only } from '../support/objects/index.js';
import { hasFinished } from './objects.js';

const driver = 'ebs.csi.aws.com';
const apiVersion = 'storage.k8s.io/v1';
const detachMs = 8000;
const disk = { storageClassName: 'disks', accessModes: ['ReadWriteOnce'] };

const claimsOf = ({ spec }) => (spec.volumes ?? []).map((it) => it.persistentVolumeClaim.claimName);

export class Volumes {
  /** By claim, which its volume is named after. */
  #zones = new Map();
  #detachesAt = new Map();

  constructor(private store) {}

  install() {
    const rest = { provisioner: driver, volumeBindingMode: 'WaitForFirstConsumer' };
    this.store.create({ apiVersion, kind: 'StorageClass', metadata: { name: 'disks' }, ...rest });
  }

  /** Whether a volume of the pod is in another zone than a node with these labels. */
  areElsewhere(pod, nodeLabels) {
    const zone = nodeLabels[labels.zone];
    return claimsOf(pod).some((claim) => (this.#zones.get(claim) ?? zone) !== zone);
  }

  act() {
    const { store } = this;
    if (!store.get('StorageClass', 'disks')) return;
    for (const { metadata } of store.list('Node')) this.#register(metadata.name);
    const used = new Set();
    for (const pod of store.list('Pod').filter((it) => !hasFinished(it)))
      for (const claim of claimsOf(pod)) {
        this.#claim(claim);
        const node = store.get('Node', pod.spec.nodeName);
        if (node) used.add(this.#attach(claim, node));
      }
    for (const attachment of store.list('VolumeAttachment')) {
      const { name } = attachment.metadata;
      if (used.has(name)) this.#detachesAt.delete(name);
      else if (!this.#detachesAt.has(name)) this.#detachesAt.set(name, store.now + detachMs);
      if (!used.has(name) && store.reached(this.#detachesAt.get(name))) store.delete(attachment);
    }
  }

  #ensure(object) {
    if (!this.store.get(object.kind, object.metadata.name)) this.store.create(object);
  }

  #register(name) {
    const drivers = [{ name: driver, allocatable: { count: 25 }, topologyKeys: [labels.zone] }];
    this.#ensure({ apiVersion, kind: 'CSINode', metadata: { name }, spec: { drivers } });
  }

  #claim(name) {
    this.#ensure({
      ...{ apiVersion: 'v1', kind: 'PersistentVolumeClaim', metadata: { name, namespace: 'default' } },
      spec: { ...disk, resources: { requests: { storage: '1Gi' } } },
      status: { phase: 'Pending' },
    });
  }

  #provision(name, zone) {
    const { store } = this;
    this.#zones.set(name, zone);
    store.create({
      ...{ apiVersion: 'v1', kind: 'PersistentVolume', metadata: { name } },
      spec: {
        ...disk,
        capacity: { storage: '1Gi' },
        claimRef: { namespace: 'default', name },
        csi: { driver, volumeHandle: name },
        nodeAffinity: { required: { nodeSelectorTerms: [{ matchExpressions: [only(labels.zone, zone)] }] } },
      },
      status: { phase: 'Bound' },
    });
    store.patch(store.get('PersistentVolumeClaim', name), {
      metadata: { annotations: { 'pv.kubernetes.io/bind-completed': 'yes' } },
      spec: { volumeName: name },
      status: { phase: 'Bound' },
    });
  }

  /** Returns the attachment's name. */
  #attach(claim, { metadata }) {
    if (!this.#zones.has(claim)) this.#provision(claim, metadata.labels[labels.zone]);
    const name = `${claim}-${metadata.name}`;
    const spec = { nodeName: metadata.name, source: { persistentVolumeName: claim } };
    this.#ensure({ apiVersion, kind: 'VolumeAttachment', metadata: { name }, spec });
    return name;
  }
}
