// Pod groups and ProvisioningRequests.
import { podTemplate } from './pods.js';

const object = (apiVersion, kind, name, rest) => ({
  ...{ apiVersion, kind, metadata: { name, namespace: 'default' } },
  ...rest,
});

/** For each project, its pod group, and the options that make a pod a member. */
export const gangs = {
  kubernetes: {
    group: (name, minCount, spec = {}) =>
      object('scheduling.k8s.io/v1beta1', 'PodGroup', name, {
        spec: { schedulingPolicy: { gang: { minCount } }, ...spec },
      }),
    member: (podGroupName) => ({ schedulingGroup: { podGroupName } }),
  },
  coscheduling: {
    group: (name, minMember) =>
      object('scheduling.x-k8s.io/v1alpha1', 'PodGroup', name, { spec: { minMember } }),
    member: (name) => ({ labels: { app: name, 'scheduling.x-k8s.io/pod-group': name } }),
  },
  volcano: {
    group: (name, minMember, spec = {}) =>
      object('scheduling.volcano.sh/v1beta1', 'PodGroup', name, { spec: { minMember, ...spec } }),
    member: (name, task?) => ({
      annotations: { 'scheduling.k8s.io/group-name': name, ...(task && { 'volcano.sh/task-spec': task }) },
    }),
  },
};

export const requestClasses = {
  check: 'check-capacity.autoscaling.x-k8s.io',
  order: 'best-effort-atomic-scale-up.autoscaling.x-k8s.io',
};

/** The template and the request. Other options are those of `podTemplate`. */
export const provisioningRequest = (name, mode, count, { parameters, ...options } = {}) => [
  object('v1', 'PodTemplate', name, { template: podTemplate(name, options) }),
  object('autoscaling.x-k8s.io/v1', 'ProvisioningRequest', name, {
    spec: {
      provisioningClassName: requestClasses[mode] ?? mode,
      podSets: [{ podTemplateRef: { name }, count }],
      parameters,
    },
  }),
];

/** Options for a pod. */
export const consuming = (name) => ({
  annotations: { 'autoscaling.x-k8s.io/consume-provisioning-request': name },
});
