import type { Permissions } from '../provider.js';
import { group } from './kinds.js';

/** It may write no MachineDeployment, change or delete no template, and read no Secret. */
export const permissions = {
  cluster: [
    { apiGroups: ['apiextensions.k8s.io'], resources: ['customresourcedefinitions'], verbs: ['get'] },
  ],
  namespace: [],
  machines: [
    { apiGroups: [group], resources: ['clusters'], verbs: ['get'] },
    { apiGroups: [group], resources: ['machinedeployments'], verbs: ['list'] },
    { apiGroups: [group], resources: ['machines'], verbs: ['create', 'delete', 'get', 'list', 'patch'] },
    { apiGroups: [`controlplane.${group}`], resources: ['*'], verbs: ['get'] },
    {
      apiGroups: [`bootstrap.${group}`, `infrastructure.${group}`, `vmware.infrastructure.${group}`],
      resources: ['*'],
      verbs: ['create', 'get', 'list'],
    },
    { apiGroups: [''], resources: ['configmaps'], verbs: ['create', 'delete', 'get', 'list'] },
  ],
} satisfies Permissions;
