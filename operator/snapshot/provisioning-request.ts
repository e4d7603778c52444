// ProvisioningRequests, with which Kueue asks for room for a workload before it creates any of its pods.
import type { DeepReadonly, ProvisioningRequest, RequestCondition } from '../../crds/kubernetes.js';
import { namespacedName, namespaceOf, timeOf } from './metadata.js';

/** On a pod, the name of the request whose room it takes. */
export const consumesAnnotation = 'autoscaling.x-k8s.io/consume-provisioning-request';

const classes = new Map<string | undefined, RequestRecord['mode']>([
  ['check-capacity.autoscaling.x-k8s.io', 'check'],
  ['best-effort-atomic-scale-up.autoscaling.x-k8s.io', 'order'],
]);

export interface RequestRecord {
  /** As namespace/name. */
  readonly name: string;
  readonly namespace: string;
  readonly uid: string;
  /** `check` asks only whether there is room. `order` has nodes launched. */
  readonly mode: 'check' | 'order';
  readonly podSets: readonly { readonly template: string; readonly count: number }[];
  readonly createdAt: number;
  readonly validForMs?: number;
  readonly noRetry: boolean;
  readonly provisionedAt?: number;
  readonly conditions: readonly DeepReadonly<RequestCondition>[];
}

const endings = ['Failed', 'BookingExpired', 'CapacityRevoked'];

/** Nothing, for a request that has ended, or that is meant for another autoscaler. */
export function readRequest({
  metadata,
  spec = {},
  status,
}: DeepReadonly<ProvisioningRequest>): RequestRecord | undefined {
  const { conditions = [] } = status ?? {};
  const { processorInstance, ValidUntilSeconds = '', noRetry } = spec.parameters ?? {};
  const holding = conditions.filter((it) => it.status === 'True');
  const mode = classes.get(spec.provisioningClassName);
  if (
    !mode ||
    processorInstance ||
    metadata.deletionTimestamp ||
    holding.some(({ type }) => endings.includes(type))
  )
    return undefined;
  const namespace = namespaceOf(metadata);
  const provisioned = holding.find(({ type }) => type === 'Provisioned');
  return {
    name: namespacedName(metadata),
    namespace,
    uid: metadata.uid ?? '',
    mode,
    podSets: (spec.podSets ?? []).map(({ podTemplateRef, count }) => ({
      template: `${namespace}/${podTemplateRef.name}`,
      count,
    })),
    createdAt: timeOf(metadata.creationTimestamp) ?? 0,
    validForMs: /^\d+$/.test(ValidUntilSeconds) ? Number(ValidUntilSeconds) * 1000 : undefined,
    noRetry: noRetry === 'true',
    provisionedAt: provisioned && (timeOf(provisioned.lastTransitionTime) ?? 0),
    conditions,
  };
}
