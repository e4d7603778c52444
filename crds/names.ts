export const group = 'poolwright.dev';
export const apiVersion = `${group}/v1`;
export const defaultNamespace = 'poolwright';

export const labels = {
  pool: 'poolwright.dev/pool',
  templateHash: 'poolwright.dev/template-hash',
  /** On an instance type that has an image of its own. A revision is proved on each value apart, as on an architecture. */
  imageVariant: 'poolwright.dev/image-variant',
  /** On a Node that may join before its claim knows its provider id. */
  claim: 'poolwright.dev/claim',
  capacityType: 'poolwright.dev/capacity-type',
  category: 'poolwright.dev/instance-category',
  family: 'poolwright.dev/instance-family',
  cpu: 'poolwright.dev/instance-cpu',
  hypervisor: 'poolwright.dev/instance-hypervisor',
  size: 'poolwright.dev/instance-size',
  /** In MiB. */
  memory: 'poolwright.dev/instance-memory',
  /** In GB. */
  localNvme: 'poolwright.dev/instance-local-nvme',
  /** It follows from the template, and so is in no catalog. */
  tenancy: 'poolwright.dev/instance-tenancy',
  /** On the ConfigMaps in which the operator keeps its records. */
  record: 'poolwright.dev/record',
  /** On the record of a deletion that is being taken back. Its value is the kind of the object. */
  restore: 'poolwright.dev/restore',
  arch: 'kubernetes.io/arch',
  os: 'kubernetes.io/os',
  hostname: 'kubernetes.io/hostname',
  instanceType: 'node.kubernetes.io/instance-type',
  zone: 'topology.kubernetes.io/zone',
  region: 'topology.kubernetes.io/region',
  legacyZone: 'failure-domain.beta.kubernetes.io/zone',
  legacyRegion: 'failure-domain.beta.kubernetes.io/region',
  ebsZone: 'topology.ebs.csi.aws.com/zone',
  zoneId: 'topology.k8s.aws/zone-id',
  podTemplateHash: 'pod-template-hash',
  outOfLoadBalancers: 'node.kubernetes.io/exclude-from-external-load-balancers',
} as const;

/** What a catalog may say of an instance type, each under `poolwright.dev/instance-FACT`. */
export const instanceFacts: readonly string[] = [
  ...['category', 'family', 'generation', 'size', 'hypervisor', 'capability-flex', 'memory', 'local-nvme'],
  ...['cpu', 'cpu-manufacturer', 'cpu-sustained-clock-speed-mhz'],
  ...['gpu-count', 'gpu-name', 'gpu-manufacturer', 'gpu-memory'],
  ...['accelerator-count', 'accelerator-name', 'accelerator-manufacturer'],
  ...['ebs-bandwidth', 'network-bandwidth', 'encryption-in-transit-supported'],
];

export const capacityTypes: readonly string[] = ['on-demand', 'spot', 'reserved'];

export const annotations = {
  commit: 'poolwright.dev/commit',
  /** On a revision: the images of instance types that its template has gained since, as JSON. */
  addedImages: 'poolwright.dev/added-images',
  // On templates and pools.
  /** The GitSource that applied it. */
  gitSource: 'poolwright.dev/git-source',
  prune: 'poolwright.dev/prune',
  /** On a pool: Argo CD is to wait for its rolls. */
  waitForRollout: 'poolwright.dev/wait-for-rollout',
  // On pods and nodes.
  doNotDisrupt: 'poolwright.dev/do-not-disrupt',
  /** On a Deployment or its pod template. */
  handOver: 'poolwright.dev/hand-over',
  // On a pod that is being handed over.
  /** The `pod-template-hash` that it had. */
  releasedFrom: 'poolwright.dev/released-from',
  releasedAt: 'poolwright.dev/released-at',
  // On nodes.
  revision: 'poolwright.dev/revision',
  gated: 'poolwright.dev/gated',
  openedAt: 'poolwright.dev/opened-at',
  draining: 'poolwright.dev/draining',
  drainingSince: 'poolwright.dev/draining-since',
  drainingMessage: 'poolwright.dev/draining-message',
  /** Someone had cordoned the node before its drain, so sparing it leaves the cordon. */
  cordonedBefore: 'poolwright.dev/cordoned-before',
  /** The successors that came back during the node's latest drain, by workload. */
  returns: 'poolwright.dev/returns',
  /** `poolwright node replace` has asked for the node to be replaced. */
  replace: 'poolwright.dev/replace',
  /** The keys that were copied from the pool, so that one which the pool drops can be removed. */
  poolAnnotations: 'poolwright.dev/pool-annotations',
  // On pools: overrides, which Git does not own.
  paused: 'poolwright.dev/paused',
  retryAt: 'poolwright.dev/retry-at',
  undo: 'poolwright.dev/undo',
  /** Nodes that were created before this time are outdated. `poolwright rollout restart` sets it. */
  replaceBefore: 'poolwright.dev/replace-before',
  /** A sleep that began before this time is over. `poolwright wake` sets it. */
  wokenAt: 'poolwright.dev/woken-at',
  // On revisions.
  activatedAt: 'poolwright.dev/activated-at',
  verdict: 'poolwright.dev/verdict',
  /** The text of a verdict that could not be read, once that has been replaced. */
  unreadableVerdict: 'poolwright.dev/unreadable-verdict',
  /** When an opened node of it last vanished with no notice, before it had passed. */
  nodeLostAt: 'poolwright.dev/node-lost-at',
  /** The revision that it took over from. Numbers cannot tell, as a revision that returns gets a new one. */
  previousRevision: 'poolwright.dev/previous-revision',
  // On volume claims.
  selectedNode: 'volume.kubernetes.io/selected-node',
} as const;

/** The annotations of a pool that belong to one cluster at one time, and never to Git. */
export const poolOverrides: readonly string[] = [
  annotations.paused,
  annotations.retryAt,
  annotations.undo,
  annotations.replaceBefore,
  annotations.wokenAt,
];

/** Whether the Git sync must keep the object when it leaves Git. A misspelt value errs towards keeping it. */
export const isPruneDisabled = (
  given: Readonly<Record<string, string>> | undefined,
  key: string = annotations.prune,
): boolean => (given?.[key] ?? 'enabled') !== 'enabled';

/** The ControllerRevision that exists while the deletion of that template or pool is being taken back. */
export const restoreRecordName = (kind: string, name: string): string =>
  `restore.${kind.toLowerCase()}.${name}`;

export const taints = {
  unregistered: 'poolwright.dev/unregistered',
  outdated: 'poolwright.dev/outdated',
  /** On a node that its pool could do without. */
  surplus: 'poolwright.dev/surplus',
  draining: 'poolwright.dev/draining',
  cordon: 'node.kubernetes.io/unschedulable',
} as const;

export const finalizer = 'poolwright.dev/release';

export const hasAccelerators = (own: Readonly<Record<string, string>>): boolean =>
  'poolwright.dev/instance-gpu-count' in own || 'poolwright.dev/instance-accelerator-count' in own;
