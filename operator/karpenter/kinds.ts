// Karpenter's kinds, and the three generations of its API.
import type { Fields } from './field.js';

export type Era = 'alpha' | 'beta' | 'v1';

const eras = new Map<unknown, Readonly<Record<string, Era>>>([
  ['NodePool', { 'karpenter.sh/v1': 'v1', 'karpenter.sh/v1beta1': 'beta' }],
  ['EC2NodeClass', { 'karpenter.k8s.aws/v1': 'v1', 'karpenter.k8s.aws/v1beta1': 'beta' }],
  ['NodeOverlay', { 'karpenter.sh/v1alpha1': 'v1' }],
  ['Provisioner', { 'karpenter.sh/v1alpha5': 'alpha' }],
  ['AWSNodeTemplate', { 'karpenter.k8s.aws/v1alpha1': 'alpha' }],
]);

export const convertibleKinds = [...eras.keys()].map(String);

/** Whether an object is meant as one that converts, even if its apiVersion is wrong or missing. */
export function isConvertible({ kind, apiVersion }: Fields): boolean {
  const isForeign = typeof apiVersion === 'string' && /^(?!karpenter)[^/]*\./.test(apiVersion);
  return eras.has(kind) && !isForeign;
}

export const erasOf = ({ kind }: Fields): Readonly<Record<string, Era>> => eras.get(kind) ?? {};

export const isPool = ({ kind }: Fields): boolean => kind === 'NodePool' || kind === 'Provisioner';

export const isOverlay = ({ kind }: Fields): boolean => kind === 'NodeOverlay';
