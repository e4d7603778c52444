import { annotations } from '../../../crds/index.js';
import { bound, pendingPod } from '../objects/index.js';

export const optedIn = (spec = {}) => ({
  apiVersion: 'apps/v1',
  kind: 'Deployment',
  metadata: { name: 'web', namespace: 'default', annotations: { [annotations.handOver]: 'true' } },
  spec,
});

/** The Ready pod of that Deployment. */
export const webPod = (node, spec = {}) =>
  bound(
    pendingPod('web-1', {
      cpu: '500m',
      owner: 'web-h',
      labels: { app: 'web', 'pod-template-hash': 'h' },
      ...spec,
    }),
    node,
  );

export const released = ({ metadata, ...rest }, at) => ({
  ...rest,
  metadata: {
    ...metadata,
    labels: { app: 'web' },
    annotations: { [annotations.releasedFrom]: 'h', [annotations.releasedAt]: new Date(at).toISOString() },
    ownerReferences: [{ ...metadata.ownerReferences[0], controller: false }],
  },
});
