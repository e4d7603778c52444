import { annotations, NodeClaim } from '../../../../crds/index.js';
import { Node, systemClock } from '../../../sdk/index.js';
import { print } from '../../output.js';
import { type ClusterOptions, withCluster } from '../../read/live-cluster.js';
import { listPools } from '../../read/pools.js';
import { nodeToReplace } from './request.js';

export function replace(name: string, options: ClusterOptions): Promise<void> {
  return withCluster(options, async (client) => {
    const pools = await listPools(client);
    const [nodes, nodeClaims] = await Promise.all([client.list(Node), client.list(NodeClaim)]);
    const node = nodeToReplace(name, { nodes, nodeClaims, pools });
    const at = node.metadata.annotations?.[annotations.replace] ?? new Date(systemClock.now()).toISOString();
    const metadata = { annotations: { [annotations.replace]: at } };
    await client.with({ fieldManager: 'poolwright-cli' }).patch(Node, node, { metadata });
    print([
      [
        `${node.metadata.name} is due to be replaced. It is drained once its pods have another place, as budgets allow.`,
      ],
      [`Follow it with \`poolwright explain node/${node.metadata.name}\`.`],
    ]);
  });
}
