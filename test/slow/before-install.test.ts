import assert from 'node:assert/strict';
import { join } from 'node:path';
import { readObjects } from '../../gitops/load/index.js';
import { connect, Node, Pod } from '../../operator/sdk/index.js';
import { runCli, useFolders } from '../support/cli.js';
import { eventually, useControlPlane } from '../support/control-plane.js';

describe('a cluster with none of our resources and no namespace of ours', function () {
  this.timeout(120_000);
  const plane = useControlPlane({ scheduler: false, controllerManager: false });
  const folder = useFolders();
  const catalog = ['--catalog', 'examples/karpenter/catalog.json'];
  const live = () => ['--kubeconfig', plane().kubeconfig];
  const plan = async (...args: string[]) => {
    const { code, stdout, stderr } = await runCli(['plan', 'examples/pools', '-o', 'json', ...args]);
    assert.deepEqual([code, stderr], [0, '']);
    return JSON.parse(stdout);
  };

  before(async () => {
    const client = await connect({ kubeconfig: plane().kubeconfig });
    const nodeName = 'ip-10-0-2-34.ec2.internal';
    const nodes = (await readObjects('examples/karpenter/cluster.yaml')).filter(
      ({ kind }) => kind === 'Node',
    );
    const containers = [{ name: 'app', image: 'app', resources: { requests: { cpu: '1' } } }];
    try {
      await client.create(
        Node,
        nodes.find(({ metadata }) => (metadata as { name: string }).name === nodeName) as never,
      );
      // The API server makes the namespace a moment after it is ready.
      await eventually(() =>
        client.create(Pod, {
          metadata: { name: 'app', namespace: 'default' },
          spec: { nodeName, containers },
        }),
      );
    } finally {
      client.close();
    }
  });

  it('gives the same comparison live and from its snapshot', async () => {
    const file = join(folder(), 'snapshot.json');
    assert.equal((await runCli(['snapshot', ...live(), ...catalog, '--file', file])).code, 0);
    const [{ comparison }, saved] = await Promise.all([
      plan(...live(), ...catalog),
      plan('--snapshot', file),
    ]);
    assert.deepEqual([comparison.pods, comparison.before.cost, comparison.after.cost], [1, 0.4, 0.08]);
    assert.deepEqual(saved.comparison, comparison);
  });

  it("says what to give when no catalog knows the nodes' types", async () => {
    const { comparison, warnings } = await plan(...live());
    assert.equal(comparison, undefined);
    assert.match(
      warnings.find(({ reason }) => reason === 'NodesNotPriced').message,
      /no instance type m6i\.2xlarge\. Give --catalog/,
    );
  });
});
