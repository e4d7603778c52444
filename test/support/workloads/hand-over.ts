import { annotations } from '../../../crds/index.js';
import { bound, pod } from './objects.js';

export const optedIn = (spec = {}) => ({
  apiVersion: 'apps/v1',
  kind: 'Deployment',
  metadata: { name: 'web', namespace: 'default', annotations: { [annotations.handOver]: 'true' } },
  spec,
});

/** The Ready pod of that Deployment. */
export const webPod = (node, spec = {}) =>
  bound(
    pod('web-1', 500, 100, { owner: 'web-h', labels: { app: 'web', 'pod-template-hash': 'h' }, ...spec }),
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
