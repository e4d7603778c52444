/**
 * poolwright's own resources, for programs that write or read them. docs/library.md has more.
 *
 *     const pool = { templateRef: { name: 'default' } };
 *     NodePool.spec.parse(pool).rollout.soak; // '5m'
 *     templateHash(pool, { disks: [{ size: '30Gi' }] });
 */
import { blueprintOf, NodePool, NodeTemplate, templateHash as hashOf } from '../../crds/index.js';

export {
  catalogSchema,
  ClusterPolicy,
  GitSource,
  NodeClaim,
  NodePool,
  NodeTemplate,
  type Catalog,
} from '../../crds/index.js';

/**
 * The label `poolwright.dev/template-hash` of the nodes that these specs build. A pool rolls when it changes.
 * Throws a ZodError if either spec is not valid.
 */
export function templateHash(pool: NodePool['spec'], template: NodeTemplate['spec']): string {
  return hashOf(blueprintOf(NodePool.spec.parse(pool), NodeTemplate.spec.parse(template)));
}
