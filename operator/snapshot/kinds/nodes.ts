// Nodes, what they are made from, and the operator's records of them.
import { z } from 'zod';
import {
  ClusterPolicy,
  freezeSchema,
  historySchema,
  labels,
  memorySchema,
  NodeClaim,
  NodePool,
  NodeTemplate,
  recordNames,
  redact,
  salvage,
} from '../../../crds/index.js';
import { ConfigMap, ControllerRevision, Node } from '../../../crds/kubernetes.js';
import { claimStatusSchema } from '../../../crds/node-claim.js';
import { exclusionSchema, reservationSchema } from '../../../crds/supply.js';
import { namespaceOf } from '../metadata.js';
import { readNode, readNodeClaim } from '../node.js';
import { readPolicy } from '../policy.js';
import { readPool, readRevision, readTemplate, unreadableRevision } from '../pool.js';
import { list, number, some, taintFields, text, textMap, texts } from './check.js';
import { put, snapshotKind, storeByName } from './descriptor.js';
import { putNode } from './devices.js';
import { all, conditionFields } from './trim.js';

export const node = snapshotKind({
  kind: Node,
  trim: {
    spec: all('providerID', 'taints', 'unschedulable'),
    status: {
      ...all('capacity', 'allocatable', 'declaredFeatures'),

      // Of every type, as a pool may name any.
      conditions: conditionFields,
    },
  },
  check: some({
    spec: some({ providerID: text, taints: list(taintFields.extend({ key: text })) }),
    status: some({ declaredFeatures: texts }),
  }),
  read(cluster, { object, gone }) {
    const { name } = object.metadata;
    if (gone) for (const table of [cluster.lastPodLeftAt, cluster.finishedPods]) table.delete(name);
    putNode(cluster, name, gone ? undefined : readNode(object));
  },
});

export const nodeClaim = snapshotKind<NodeClaim>({
  kind: NodeClaim,
  trim: all('spec', 'status'),
  check: some({ status: claimStatusSchema }),
  read: storeByName((cluster) => cluster.nodeClaims, readNodeClaim),
});

export const nodePool = snapshotKind<NodePool>({
  kind: NodePool,
  trim: all('spec', 'status'),
  read: storeByName((cluster) => cluster.pools, readPool),
});

export const clusterPolicy = snapshotKind<ClusterPolicy>({
  kind: ClusterPolicy,
  optional: true,
  trim: all('spec'),
  read: (cluster, { object, gone }) =>
    cluster.setPolicy(object.metadata.name, gone ? undefined : readPolicy(object)),
});

const withoutUserData = (template: { userData?: string }): unknown =>
  template.userData ? { ...template, userData: redact(template.userData) } : template;

export const nodeTemplate = snapshotKind<NodeTemplate>({
  kind: NodeTemplate,
  trim: {
    spec: withoutUserData,
    status: all('zones', 'images', 'imageHistory', 'shiftedZones', 'exclusions', 'reservations', 'warnings'),
  },
  check: some({
    status: some({
      zones: texts,
      shiftedZones: texts,
      exclusions: list(exclusionSchema),
      reservations: list(reservationSchema),
      warnings: texts,
      images: textMap,
      imageHistory: list(z.object({ source: text, images: textMap, since: text })),
    }),
  }),
  read: storeByName((cluster) => cluster.templates, readTemplate),
});

/** The rest stays whole, so that a reader finds the same unknown fields, or the same fault, as in the object. */
function revisionData(data: { blueprint?: { template?: { userData?: string } | null } | null }): unknown {
  const template = data.blueprint?.template;
  return template ? { ...data, blueprint: { ...data.blueprint, template: withoutUserData(template) } } : data;
}

export const controllerRevision = snapshotKind({
  kind: ControllerRevision,
  own: { labelSelector: labels.pool },
  trim: { revision: true, data: revisionData },
  check: some({ revision: number }),
  read(cluster, { object, gone }) {
    const { name } = object.metadata;
    const revision = gone ? undefined : readRevision(object);
    put(cluster.revisions, name, revision);
    put(cluster.unreadableRevisions, name, gone || revision ? undefined : unreadableRevision(object));
  },
});

const records: readonly string[] = [recordNames.memory, recordNames.freeze, recordNames.history];

/** By name and not by label, as a freeze that is made by hand in an emergency has none. */
export function isRecord({ metadata }: { readonly metadata: { readonly name: string } }): boolean {
  return records.includes(metadata.name);
}

export const configMap = snapshotKind({
  kind: ConfigMap,
  own: {},
  matters: isRecord,
  trim: { data: all('json') },
  read(cluster, { object: { metadata, data }, gone }) {
    const { name } = metadata;
    const json = gone ? undefined : (data?.json ?? '');
    let fault: string | undefined;
    if (name === recordNames.memory) ({ value: cluster.memory, fault } = salvage(memorySchema, json));
    if (name === recordNames.history) ({ fault } = salvage(historySchema, json));
    if (name === recordNames.freeze) {
      // A freeze holds even when it was made by hand, with no content, or cannot be read.
      if (json === undefined) cluster.freeze = undefined;
      else ({ value: cluster.freeze, fault } = salvage(freezeSchema, json));
    }
    put(
      cluster.recordFaults,
      name,
      fault === undefined ? undefined : { namespace: namespaceOf(metadata), fault },
    );
  },
});
