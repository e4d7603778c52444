import { amountOf, type InstanceType, type TemplateSpec } from '../../../crds/index.js';

/** How many pods a kubelet with these settings takes. */
export function podLimitOf(
  { capacity }: Pick<InstanceType, 'capacity'>,
  { maxPods, podsPerCore }: TemplateSpec['kubelet'],
): number {
  const most = maxPods ?? amountOf('pods', capacity.pods ?? 110);
  const cores = Math.ceil(amountOf('cpu', capacity.cpu ?? 1) / 1000);
  return podsPerCore ? Math.min(most, podsPerCore * cores) : most;
}
