// The kinds with which other projects ask for several pods at once, as far as they are read.
import { defineKind, type Kind, type KubeObject, type Pod } from '../operator/sdk/resource.js';

const podGroup = <T extends KubeObject>(group: string, version: string): Kind<T> =>
  defineKind<T>({ group, version, kind: 'PodGroup', plural: 'podgroups', namespaced: true });

/** Kubernetes' own. */
export interface PodGroup extends KubeObject {
  spec?: {
    schedulingPolicy?: { gang?: { minCount?: number } };
    schedulingConstraints?: { topology?: { key: string }[] };
    disruptionMode?: { all?: object };
    parentCompositePodGroupName?: string;
    resourceClaims?: { name: string }[];
  };
}
export const PodGroup = podGroup<PodGroup>('scheduling.k8s.io', 'v1beta1');

/** That of the coscheduling plugin. */
export interface CoschedulingPodGroup extends KubeObject {
  spec?: { minMember?: number };
}
export const CoschedulingPodGroup = podGroup<CoschedulingPodGroup>('scheduling.x-k8s.io', 'v1alpha1');

export interface VolcanoPodGroup extends KubeObject {
  spec?: {
    minMember?: number;
    minTaskMember?: Record<string, number>;
    networkTopology?: { mode?: string };
    subGroupPolicy?: { name?: string }[];
  };
  status?: { phase?: string; succeeded?: number };
}
export const VolcanoPodGroup = podGroup<VolcanoPodGroup>('scheduling.volcano.sh', 'v1beta1');

export interface PodTemplate extends KubeObject {
  template?: { metadata?: Partial<Pod['metadata']>; spec?: Pod['spec'] };
}
export const PodTemplate = defineKind<PodTemplate>({
  group: '',
  version: 'v1',
  kind: 'PodTemplate',
  plural: 'podtemplates',
  namespaced: true,
});

export interface RequestCondition {
  type: string;
  status: string;
  reason?: string;
  message?: string;
  lastTransitionTime?: string;
  observedGeneration?: number;
}

export interface ProvisioningRequest extends KubeObject {
  spec?: {
    provisioningClassName?: string;
    podSets?: { podTemplateRef: { name: string }; count: number }[];
    parameters?: Record<string, string>;
  };
  status?: { conditions?: RequestCondition[] };
}
export const ProvisioningRequest = defineKind<ProvisioningRequest>({
  group: 'autoscaling.x-k8s.io',
  version: 'v1',
  kind: 'ProvisioningRequest',
  plural: 'provisioningrequests',
  namespaced: true,
});
