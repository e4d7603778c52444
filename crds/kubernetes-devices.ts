// The kinds of dynamic resource allocation (DRA), as far as they are read.
import { defineKind, type KubeObject } from '../operator/sdk/resource.js';
import type { DeviceAttribute } from './devices.js';

const api = { group: 'resource.k8s.io', version: 'v1' };

type Selectors = { cel?: { expression: string } }[];

export interface DeviceClass extends KubeObject {
  spec?: { extendedResourceName?: string; selectors?: Selectors };
}
export const DeviceClass = defineKind<DeviceClass>({
  ...api,
  kind: 'DeviceClass',
  plural: 'deviceclasses',
  namespaced: false,
});

export interface SliceDevice {
  name?: string;
  attributes?: Record<string, DeviceAttribute>;
  capacity?: Record<string, { value: string | number }>;
  taints?: { key?: string; value?: string; effect: string }[];
  nodeName?: string;
  consumesCounters?: unknown[];
  allowMultipleAllocations?: boolean;
  bindingConditions?: string[];
}

export interface ResourceSlice extends KubeObject {
  spec: {
    driver: string;
    nodeName?: string;
    pool: { name: string; generation?: number; resourceSliceCount?: number };
    devices?: SliceDevice[];
  };
}
export const ResourceSlice = defineKind<ResourceSlice>({
  ...api,
  kind: 'ResourceSlice',
  plural: 'resourceslices',
  namespaced: false,
});

export interface WireDeviceRequest {
  deviceClassName: string;
  selectors?: Selectors;
  allocationMode?: string;
  count?: number;
  adminAccess?: boolean;
  tolerations?: { key?: string; operator?: string; value?: string; effect?: string }[];
  capacity?: unknown;
}

export interface ResourceClaimSpec {
  devices?: {
    requests?: {
      name: string;
      exactly?: WireDeviceRequest;
      firstAvailable?: (WireDeviceRequest & { name: string })[];
    }[];
    constraints?: { requests?: string[]; matchAttribute?: string; distinctAttribute?: string }[];
  };
}

type Requirements = { key: string; operator: string; values?: string[] }[];

export interface ResourceClaim extends KubeObject {
  spec?: ResourceClaimSpec;
  status?: {
    allocation?: {
      devices?: { results?: { driver: string; pool: string; device: string; adminAccess?: boolean }[] };
      nodeSelector?: { nodeSelectorTerms: { matchExpressions?: Requirements; matchFields?: Requirements }[] };
    };
  };
}
export const ResourceClaim = defineKind<ResourceClaim>({
  ...api,
  kind: 'ResourceClaim',
  plural: 'resourceclaims',
  namespaced: true,
});

export interface ResourceClaimTemplate extends KubeObject {
  spec?: { spec?: ResourceClaimSpec };
}
export const ResourceClaimTemplate = defineKind<ResourceClaimTemplate>({
  ...api,
  kind: 'ResourceClaimTemplate',
  plural: 'resourceclaimtemplates',
  namespaced: true,
});
