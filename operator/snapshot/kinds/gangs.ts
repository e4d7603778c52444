// What asks for several pods at once: pod groups and ProvisioningRequests. Each is served only where its project is installed.
import { z } from 'zod';
import {
  CoschedulingPodGroup,
  PodGroup,
  PodTemplate,
  ProvisioningRequest,
  VolcanoPodGroup,
  type DeepReadonly,
  type Kind,
  type KubeObject,
} from '../../../crds/kubernetes.js';
import { namespacedName } from '../metadata.js';
import {
  podGroupKey,
  readCoschedulingPodGroup,
  readPodGroup,
  readVolcanoPodGroup,
  type PodGroupRecord,
} from '../pod-groups.js';
import { podRequests } from '../pod-requests.js';
import { readRequest } from '../provisioning-request.js';
import { list, podSpecTypes, some, text, textMap } from './check.js';
import { put, snapshotKind, storeByNamespacedName, type SnapshotKind } from './descriptor.js';
import { all, podSpec } from './trim.js';

const count = z.int().min(0);

const podGroupKind = <T extends KubeObject>(
  kind: Kind<T>,
  read: (object: DeepReadonly<T>) => PodGroupRecord,
  fields: Pick<SnapshotKind, 'trim' | 'check'>,
): SnapshotKind =>
  snapshotKind({
    kind,
    optional: true,
    ...fields,
    read(cluster, { object, gone }) {
      const key = podGroupKey(kind, namespacedName((object as DeepReadonly<KubeObject>).metadata));
      put(cluster.podGroups, key, gone ? undefined : read(object));
    },
  });

export const podGroup = podGroupKind(PodGroup, readPodGroup, {
  trim: {
    spec: {
      ...all('schedulingPolicy', 'schedulingConstraints', 'disruptionMode', 'parentCompositePodGroupName'),
      resourceClaims: all('name'),
    },
  },
  check: some({
    spec: some({
      schedulingPolicy: some({ gang: some({ minCount: count }) }),
      schedulingConstraints: some({ topology: list(z.object({ key: text })) }),
    }),
  }),
});

export const coschedulingPodGroup = podGroupKind(CoschedulingPodGroup, readCoschedulingPodGroup, {
  trim: { spec: all('minMember') },
  check: some({ spec: some({ minMember: count }) }),
});

export const volcanoPodGroup = podGroupKind(VolcanoPodGroup, readVolcanoPodGroup, {
  trim: {
    spec: { ...all('minMember', 'minTaskMember'), networkTopology: all('mode'), subGroupPolicy: all('name') },
    status: all('phase', 'succeeded'),
  },
  check: some({
    spec: some({ minMember: count, minTaskMember: z.record(text, count) }),
    status: some({ succeeded: count }),
  }),
});

export const provisioningRequest = snapshotKind({
  kind: ProvisioningRequest,
  optional: true,
  trim: {
    spec: {
      ...all('provisioningClassName', 'podSets'),
      parameters: all('ValidUntilSeconds', 'noRetry', 'processorInstance'),
    },
    status: all('conditions'),
  },
  check: some({ spec: some({ podSets: list(z.object({ count })), parameters: textMap }) }),
  read: storeByNamespacedName((cluster) => cluster.provisioningRequests, readRequest),
});

export const podTemplate = snapshotKind({
  kind: PodTemplate,
  optional: true,
  trim: { template: { metadata: all('labels'), spec: podSpec } },
  check: some({ template: some({ metadata: some({ labels: textMap }), spec: podSpecTypes }) }),
  read: storeByNamespacedName(
    (cluster) => cluster.requestTemplates,
    ({ template }: DeepReadonly<PodTemplate>) => {
      if (!template?.spec) return undefined;
      // A quantity that cannot be read must fail here, where its file can be named.
      podRequests(template.spec);
      return { labels: template.metadata?.labels, spec: template.spec };
    },
  ),
});
