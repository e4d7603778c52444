import { NodeTemplate, type Offering } from '../../crds/index.js';
import type { LaunchRequest } from '../../operator/cloud/cloud.js';

export const offering = (
  instanceType = 'general.large',
  zone = 'local-a',
  capacityType = 'on-demand',
): Offering => ({
  instanceType,
  zone,
  capacityType,
  price: 0.4,
});

export const templateSpec = (spec: object = {}) => NodeTemplate.spec.parse(spec);

export function launchRequest(claim: string, overrides: Partial<LaunchRequest> = {}): LaunchRequest {
  return {
    claim,
    token: `token of ${claim}`,
    offerings: [offering()],
    template: templateSpec(),
    images: { amd64: 'image-1' },
    labels: {},
    taints: [],
    ...overrides,
  };
}
