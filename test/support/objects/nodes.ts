/** A Ready node of no pool. Options other than these two are allocatable resources. */
export const node = (name: string, { labels = {}, taints = [], ...allocatable } = {}) => ({
  apiVersion: 'v1',
  kind: 'Node',
  metadata: { name, labels: { 'kubernetes.io/hostname': name, ...labels } },
  spec: { taints },
  status: {
    allocatable: { cpu: '4', memory: '16Gi', pods: '110', ...allocatable },
    conditions: [{ type: 'Ready', status: 'True' }],
  },
});
