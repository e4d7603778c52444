// poolwright's own use of the Git sync.
import { ClusterPolicy, defaultNamespace, GitSource, NodePool, NodeTemplate } from '../crds/index.js';
import type { Operator } from '../operator/sdk/index.js';
import { kubeletProblems, type Manifests } from './load/index.js';
import { templateOf } from './load/manifests.js';
import { ownKinds } from './load/own-kinds.js';
import { addRestoreController } from './restore/controller.js';
import { beginRestore, checkRestore, obstacleTo, type Restorable } from './restore/index.js';
import { stillGoing } from './sync/changes.js';
import { addSync, type SyncSettings } from './sync/controller.js';
import type { Rules } from './sync/rules.js';
import type { GitSourceResource } from './sync/source.js';

export const syncRequestAnnotation = ownKinds.keys.request;

/** `namespace` is where a restore keeps its record. */
export const poolRules = (namespace: string): Rules => ({
  source: {
    ...GitSource,
    kinds: [ClusterPolicy, NodeTemplate, NodePool],
    versions: [],
  } as unknown as GitSourceResource,
  optionalKinds: [ClusterPolicy.kind],
  manifests: ownKinds,
  references: templateOf,
  missingReason: 'TemplateMissing',
  check: (objects) =>
    kubeletProblems({
      templates: objects.filter(({ object }) => object.kind === NodeTemplate.kind) as Manifests['templates'],
    }),
  ownsSpec: true,
  restorer: {
    obstacleTo: (live) => (live.kind === ClusterPolicy.kind ? stillGoing : obstacleTo(live)),
    check: (client, old, wanted) => checkRestore(client, old as Restorable, wanted as Restorable),
    begin: (client, old, wanted) => beginRestore(client, namespace, old as Restorable, wanted as Restorable),
  },
});

/** Keeps the cluster's templates, pools and policy as each GitSource's repository has them. */
export function addGitSync(
  operator: Operator,
  { namespace = defaultNamespace, ...settings }: Omit<SyncSettings, 'namespace'> & { namespace?: string },
): void {
  addRestoreController(operator, namespace);
  addSync(operator, poolRules(namespace), { ...settings, namespace });
}
