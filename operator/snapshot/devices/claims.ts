// What ResourceClaims and their templates ask for, and what the scheduler has given them.
import type {
  DeepReadonly,
  Pod,
  ResourceClaim,
  ResourceClaimSpec,
  WireDeviceRequest,
} from '../../../crds/kubernetes.js';
import { memo } from '../collections.js';
import { nodeNameField, readNodeTerms, type NodeTerms, type Toleration } from '../selectors.js';
import { expressionsOf } from './selector.js';

/** One way to meet a request. */
export interface Alternative {
  /** As constraints name it: the request, or request/subrequest. */
  readonly name: string;
  readonly className: string;
  readonly selectors: readonly string[];
  readonly count: number | 'All';
  /** It may have devices that are in use, and uses up none. */
  readonly adminAccess: boolean;
  readonly tolerations: readonly Toleration[];
}

export interface AttributeConstraint {
  /** With none, it holds for all. */
  readonly requests: readonly string[];
  readonly attribute: string;
  readonly isDistinct: boolean;
}

/** Equal specs share one object. */
export interface DeviceClaimSpec {
  /** The alternatives of each request, the preferred first. */
  readonly requests: readonly (readonly Alternative[])[];
  readonly constraints: readonly AttributeConstraint[];
  /** Names a need that the planner does not model. */
  readonly unmodelled?: string;
}

export interface DeviceClaimRecord {
  readonly spec: DeviceClaimSpec;
  readonly deleting: boolean;
  readonly allocation?: {
    /** The ids of those that it keeps from other claims. */
    readonly devices: readonly string[];
    /** Where they can be reached. Absent if that is everywhere. */
    readonly terms?: NodeTerms;
    /** Set if that is one node. */
    readonly node?: string;
  };
}

/** An entry of a pod's `resourceClaims`. */
export interface PodDeviceClaim {
  readonly name: string;
  /** As namespace/name: the claim that it names, or the one that has been made from its template. */
  readonly claim?: string;
  readonly template?: string;
}

const modes = [undefined, 'ExactCount', 'All'];

function unmodelledIn(all: readonly DeepReadonly<WireDeviceRequest>[]): string | undefined {
  if (all.length === 0) return 'a request of an unknown form';
  if (all.some(({ capacity }) => capacity)) return "a share of a device's capacity";
  // The scheduler of Kubernetes 1.34 can refuse a node on which such an alternative is met.
  if (all.slice(1).some(({ allocationMode }) => allocationMode === 'All'))
    return 'the allocationMode All in an alternative that is not the first';
  const mode = all.find(({ allocationMode }) => !modes.includes(allocationMode))?.allocationMode;
  return mode && `the allocationMode ${mode}`;
}

const specs = new Map<string, DeviceClaimSpec>();

export function readDeviceClaimSpec({ devices }: DeepReadonly<ResourceClaimSpec> = {}): DeviceClaimSpec {
  const { requests = [], constraints = [] } = devices ?? {};
  const written = requests.map(({ name, exactly, firstAvailable = [] }) =>
    exactly ? [{ ...exactly, name }] : firstAvailable.map((it) => ({ ...it, name: `${name}/${it.name}` })),
  );
  const spec: DeviceClaimSpec = {
    requests: written.map((alternatives) =>
      alternatives.map((it) => ({
        name: it.name,
        className: it.deviceClassName,
        selectors: expressionsOf(it.selectors),
        count: it.allocationMode === 'All' ? 'All' : (it.count ?? 1),
        adminAccess: it.adminAccess === true,
        tolerations: it.tolerations ?? [],
      })),
    ),
    constraints: constraints.map(({ requests = [], matchAttribute, distinctAttribute }) => ({
      requests,
      attribute: matchAttribute ?? distinctAttribute ?? '',
      isDistinct: matchAttribute === undefined,
    })),
    unmodelled: constraints.some((it) => !it.matchAttribute && !it.distinctAttribute)
      ? 'a constraint of an unknown form'
      : written.map(unmodelledIn).find(Boolean),
  };
  if (specs.size >= 5000) specs.clear();
  return memo(specs, JSON.stringify(spec), () => spec);
}

export function readDeviceClaim({ metadata, spec, status }: DeepReadonly<ResourceClaim>): DeviceClaimRecord {
  const { allocation } = status ?? {};
  const terms = allocation?.nodeSelector && readNodeTerms(allocation.nodeSelector.nodeSelectorTerms);
  return {
    spec: readDeviceClaimSpec(spec),
    deleting: metadata.deletionTimestamp !== undefined,
    allocation: allocation && {
      devices: (allocation.devices?.results ?? [])
        .filter(({ adminAccess }) => !adminAccess)
        .map(({ driver, pool, device }) => `${driver}/${pool}/${device}`),
      terms,
      node: terms?.[0]?.find(({ key, operator }) => key === nodeNameField && operator === 'In')?.values[0],
    },
  };
}

export function readPodDeviceClaims(
  { spec, status }: DeepReadonly<Pod>,
  namespace: string,
): PodDeviceClaim[] | undefined {
  if (!spec?.resourceClaims?.length) return undefined;
  const inNamespace = (name: string | undefined): string | undefined => name && `${namespace}/${name}`;
  return spec.resourceClaims.flatMap(({ name, resourceClaimName, resourceClaimTemplateName }) => {
    const made = status?.resourceClaimStatuses?.find((it) => it.name === name);
    // A status with no claim says that none is needed.
    if (made && !made.resourceClaimName) return [];
    return {
      name,
      claim: inNamespace(resourceClaimName ?? made?.resourceClaimName),
      template: inNamespace(resourceClaimTemplateName),
    };
  });
}
