// `poolwright release`: removes the finalizers, marks and NodeClaims of an operator that has been stopped. It ends no
// machine, and evicts no pod.
import { finalizer, NodeClaim, NodePool, NodeTemplate } from '../../crds/index.js';
import type { Cloud, Machine } from '../cloud/cloud.js';
import { type Client, type Kind, type KubeObject, Node, hasCode } from '../sdk/index.js';
import * as change from './shared/node-changes.js';
import { retryOnConflict, changeNode } from './shared/retry.js';

export interface Holdings {
  readonly machines: readonly Machine[];
  readonly nodes: readonly Node[];
  readonly claims: readonly NodeClaim[];
  readonly pools: readonly NodePool[];
  readonly templates: readonly NodeTemplate[];
  /** Names of Ready nodes that have a claim, and so must have a machine. */
  readonly serving: readonly string[];
}

/** All but the first are for foreign nodes that a pool was replacing. */
const nodeChanges = [
  change.disown,
  change.cancelDrain,
  change.markOutdated(undefined),
  change.syncDrainingTaints,
  change.forgetReturns,
  change.dropFinalizer,
];

const isHeld = ({ metadata }: KubeObject): boolean => metadata.finalizers?.includes(finalizer) ?? false;

export async function findHoldings(
  client: Client,
  cloud: Cloud | undefined,
  signal: AbortSignal,
): Promise<Holdings> {
  // The CRDs may have been deleted already.
  const list = <T extends KubeObject>(kind: Kind<T>): Promise<T[]> =>
    client.list(kind).catch((error: unknown) => {
      if (hasCode(error, 404)) return [];
      throw error;
    });
  const [machines = [], nodes, nodeClaims, pools, templates] = await Promise.all([
    cloud?.list(signal),
    client.list(Node),
    list(NodeClaim),
    list(NodePool),
    list(NodeTemplate),
  ]);
  const claimed = new Set(nodeClaims.flatMap(({ status }) => status?.providerID ?? []));
  return {
    machines,
    nodes: nodes.filter((node) => nodeChanges.some((each) => each(node))),
    claims: nodeClaims,
    pools: pools.filter(isHeld),
    templates: templates.filter(isHeld),
    serving: nodes
      .filter((node) => claimed.has(node.spec?.providerID ?? '') && change.readinessOf(node) === 'True')
      .map(({ metadata }) => metadata.name),
  };
}

/** What will cost money after a release, and serve nothing. */
export function looseEnds({ machines, nodes }: Holdings): string[] {
  const registered = new Set(nodes.map(({ spec }) => spec?.providerID));
  return [
    ...machines
      .filter(
        ({ providerID, state }) => state !== 'terminating' && !(providerID && registered.has(providerID)),
      )
      .map(({ claim, providerID = claim }) => `Machine ${providerID} has no Node.`),
    ...nodes.filter(change.isOurs).flatMap((node) => {
      const { name, deletionTimestamp } = node.metadata;
      if (deletionTimestamp)
        return `Node ${name} was being deleted, so it goes, while ${node.spec?.providerID ?? 'its machine'} may run on.`;
      return change.hasOpened(node) ? [] : `Node ${name} never opened, and stays closed to pods.`;
    }),
  ];
}

/** Machines come first: once a Node is not ours, only its machine's marks could still get it swept. */
export async function letGo(
  { machines, nodes, claims: nodeClaims, pools, templates }: Holdings,
  client: Client,
  cloud: Cloud | undefined,
  signal: AbortSignal,
): Promise<void> {
  const unhold = (kind: Kind, object: KubeObject): Promise<boolean> =>
    retryOnConflict(client, kind, object, (current, lock) => {
      const finalizers = current.metadata.finalizers?.filter((name) => name !== finalizer);
      return client.patch(kind, current, { metadata: { finalizers } }, lock);
    });

  for (const machine of machines) await cloud?.release(machine, signal);
  for (const nodeClaim of nodeClaims) {
    // Deleted with its finalizer, it would tell an operator that returns to drain the node.
    await unhold(NodeClaim, nodeClaim);
    await client.delete(NodeClaim, nodeClaim);
  }
  for (const { metadata } of nodes) {
    for (const each of nodeChanges) {
      const node = await client.get(Node, metadata.name);
      if (node) await changeNode(client, node, each);
    }
  }
  for (const pool of pools) await unhold(NodePool, pool);
  for (const template of templates) await unhold(NodeTemplate, template);
}
