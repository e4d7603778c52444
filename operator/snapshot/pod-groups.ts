// Pod groups, whose pods are scheduled all together or not at all. Kubernetes, Volcano and the coscheduling plugin each have one.
import {
  CoschedulingPodGroup,
  PodGroup,
  VolcanoPodGroup,
  type DeepReadonly,
  type Kind,
  type Pod,
} from '../../crds/kubernetes.js';
import { timeOf } from './metadata.js';

export interface PodGroupRecord {
  /** How many of its pods must have a node, besides those that have succeeded. */
  readonly minimum: number;
  /** The same for each of Volcano's tasks. */
  readonly minimumByTask?: Readonly<Record<string, number>>;
  /** The node labels that must have one value for all of its pods. */
  readonly topologyKeys: readonly string[];
  /** Its pods may only be disrupted all together, whatever its minimum. */
  readonly isDisruptedWhole?: boolean;
  /** Set while Volcano has not admitted it to its queue. Its Job then has no pods. */
  readonly unadmittedSince?: number;
  /** Names a need that the planner does not model. */
  readonly unmodelled?: string;
}

export interface Membership {
  /** See `podGroupKey`. */
  readonly key: string;
  readonly task?: string;
}

/** `name` is namespace/name. */
export const podGroupKey = ({ group }: Pick<Kind, 'group'>, name: string): string => `${name} (${group})`;

/** The API group that a `podGroupKey` was made of. */
export const apiGroupOf = (key: string): string => key.slice(key.lastIndexOf('(') + 1, -1);

const coschedulingLabel = 'scheduling.x-k8s.io/pod-group';
const volcano = {
  group: 'scheduling.k8s.io/group-name',
  olderGroup: 'scheduling.volcano.sh/group-name',
  task: 'volcano.sh/task-spec',
};
export const podGroupAnnotations: readonly string[] = Object.values(volcano);

export function membershipOf(
  { metadata: { labels, annotations }, spec }: DeepReadonly<Pod>,
  namespace: string,
): Membership | undefined {
  const native = (spec as { schedulingGroup?: { podGroupName?: string } } | undefined)?.schedulingGroup
    ?.podGroupName;
  if (native) return { key: podGroupKey(PodGroup, `${namespace}/${native}`) };
  const coscheduled = labels?.[coschedulingLabel];
  if (coscheduled) return { key: podGroupKey(CoschedulingPodGroup, `${namespace}/${coscheduled}`) };
  const name = annotations?.[volcano.group] ?? annotations?.[volcano.olderGroup];
  if (!name) return undefined;
  return {
    key: podGroupKey(VolcanoPodGroup, `${namespace}/${name}`),
    task: annotations?.[volcano.task] ?? labels?.[volcano.task],
  };
}

export const readPodGroup = ({ spec }: DeepReadonly<PodGroup>): PodGroupRecord => ({
  minimum: spec?.schedulingPolicy?.gang?.minCount ?? 1,
  topologyKeys: spec?.schedulingConstraints?.topology?.map(({ key }) => key) ?? [],
  isDisruptedWhole: spec?.disruptionMode?.all !== undefined,
  unmodelled: spec?.parentCompositePodGroupName
    ? 'a composite pod group'
    : spec?.resourceClaims?.length
      ? "a pod group's own device claims"
      : undefined,
});

export const readCoschedulingPodGroup = ({ spec }: DeepReadonly<CoschedulingPodGroup>): PodGroupRecord => ({
  minimum: spec?.minMember ?? 1,
  topologyKeys: [],
});

export function readVolcanoPodGroup({
  metadata,
  spec = {},
  status,
}: DeepReadonly<VolcanoPodGroup>): PodGroupRecord {
  const { minMember = 1, minTaskMember = {}, networkTopology, subGroupPolicy } = spec;
  const { succeeded = 0 } = status ?? {};
  const ofTasks = Object.values(minTaskMember).reduce((total, count) => total + count, 0);
  return {
    minimum: minMember - succeeded,
    // Volcano checks them only where they add up to no more than the minimum. Nothing says which tasks have succeeded.
    minimumByTask: ofTasks <= minMember && succeeded === 0 ? minTaskMember : undefined,
    topologyKeys: [],
    unadmittedSince: status?.phase === 'Pending' ? (timeOf(metadata.creationTimestamp) ?? 0) : undefined,
    unmodelled:
      networkTopology && networkTopology.mode !== 'soft'
        ? "Volcano's networkTopology"
        : subGroupPolicy?.length
          ? "Volcano's subGroupPolicy"
          : undefined,
  };
}
